"""Vibration snapshots of six bearings that were run to failure, without labels."""

from functools import partial
from pathlib import Path

from motordiag.datasets.public.files import fetch_files, read_samples
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/wkzs111/phm-ieee-2012-data-challenge-dataset/"
    "577c77f1d8d284e2eadc8e17fe49d58907d7ad01/Learning_set/"
)
ORDERS = {"bpfo": 5.611, "bpfi": 7.389}
RPM = {"Bearing1": 1800, "Bearing2": 1650, "Bearing3": 1500}  # by operating condition
SNAPSHOT_INTERVAL_S = 10  # between consecutive file numbers
DESCRIPTION = DatasetDescription(
    name="pronostia",
    origin="public",
    credit="FEMTO-ST Institute, PRONOSTIA (Nectoux et al., 2012)",
    layout=SignalLayout(
        channels=tuple(
            Channel(name=name, sensor="vibration", unit="g") for name in ("horizontal", "vertical")
        ),
        sample_rate=25_600,
    ),
    healthy=None,
    notes=("A snapshot lasts three revolutions, and no fault type or onset is labelled.",),
)


def load() -> Dataset:
    """Return 757 recordings of shape (2, 2,560) in g, in chronological order per specimen."""
    return DESCRIPTION, [_describe_file(path) for path in sorted(fetch_files("pronostia", URL))]


def _describe_file(path: Path) -> Recording:
    bearing = path.parent.name
    rpm = RPM[bearing.partition("_")[0]]
    return Recording(
        name=f"{bearing}/{path.stem}",
        label="",
        specimen=bearing,
        condition=f"{rpm} rpm",
        path=f"{bearing}/{path.name}",
        facts=Facts(rpm=rpm, **ORDERS),
        elapsed_s=SNAPSHOT_INTERVAL_S * (int(path.stem.removeprefix("acc_")) - 1),
        load=partial(read_samples, path),
    )

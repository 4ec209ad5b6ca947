"""Current and vibration of four like motors: healthy, broken bar, bearing and stator short."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import numpy as np

from motordiag.datasets.inputs import DiagnosisInput, parse_options
from motordiag.datasets.joining import SensorSignal
from motordiag.datasets.public.files import fetch_files
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, Facts, Sensor, SignalLayout
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.spans import load_samples

URL = (
    "https://raw.githubusercontent.com/xndrleib/Motor-Fault-Detection/"
    "376cc9fefb4fee8a36253ab803df225d3b5a91bf/dataset/engine_2/experiment_1/"
)
LABELS = {"1st": "broken_bar", "2nd": "healthy", "3rd": "bearing", "4th": "stator_short"}
LAYOUTS = {
    "current": SignalLayout(
        channels=tuple(Channel(name=f"I{phase}", sensor="current") for phase in "123"),
        sample_rate=4096,
    ),
    "vibration": SignalLayout(
        channels=(Channel(name="vibration", sensor="vibration"),), sample_rate=20_480
    ),
}


def list_rows() -> list[ManifestRow]:
    """Return a manifest row per file, with its absolute path and the motor's nameplate.

    A recording has three current files of 4 s, and the vibration file of 0.4 s that was taken
    a few seconds apart.
    """
    series = defaultdict(list)  # the files of one channel at one operating point
    for path, entry in sorted(fetch_files("liman", URL).items()):
        series[tuple(entry["name"].split("/")[:-1])].append(path)
    rows = []
    for (directory, operating_point, *phase), paths in series.items():
        sensor: Sensor = "current" if directory == "current" else "vibration"
        motor, _, load_percent = operating_point.split("_")
        rows += [
            ManifestRow(
                str(path),
                label=LABELS[motor],
                recording=f"{operating_point}-{number}",
                specimen=f"{motor} motor",
                condition=f"{load_percent}% load",
                sample_rate=LAYOUTS[sensor].sample_rate,
                channel_names=(f"I{phase[0]}" if phase else "vibration",),
                sensor=sensor,
                facts=Facts(supply_hz=50),
                time=datetime.fromtimestamp(int(path.stem), UTC),
                poles=4,
                rated_rpm=1390,
                power_kw=1.5,
            )
            for number, path in enumerate(paths, start=1)
        ]
    return rows


def load(sensors: Sequence[str]) -> Dataset:
    """Return 81 recordings of current (3, 16,384), the default, or of vibration (1, 8,192)."""
    sensor, *others = sensors or ["current"]
    if others or sensor not in LAYOUTS:
        raise MotordiagError(
            f"preprocess.sensors is {'+'.join(sensors)}, but liman has 4 s of current and 0.4 s of "
            "vibration, which are not simultaneous. Set it, and preprocess.signature_sensors, to "
            "current or to vibration."
        )
    description = DatasetDescription(
        name="liman",
        origin="public",
        credit="xndrleib, Motor-Fault-Detection",
        layout=LAYOUTS[sensor],
        healthy="healthy",
        notes=("Each class is one motor, so a model may learn the motor instead of the fault.",),
        protocol="condition",
    )
    groups = defaultdict(list)
    for row in list_rows():
        if row.sensor == sensor:
            groups[row.recording].append(row)
    return description, [
        Recording(
            name=name,
            label=rows[0].label,
            specimen=rows[0].specimen,
            condition=rows[0].condition,
            path=f"{sensor}/{name.partition('-')[0]}",
            facts=rows[0].facts,
            load=partial(_read_rows, rows),
        )
        for name, rows in groups.items()
    ]


def _read_rows(rows: list[ManifestRow]) -> np.ndarray:
    (signal,) = DiagnosisInput(tuple(rows), parse_options({})[1]).read_sensors()
    assert isinstance(signal, SensorSignal)
    return load_samples(signal.samples)

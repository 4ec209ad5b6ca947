"""Vibration of a healthy bearing and three faulty ones, each at four speeds."""

from functools import partial

from motordiag.datasets.public.files import fetch_files, read_samples
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/ChangLiu2024/UESTC-Bearing-Dataset/"
    "782c6ddddcd63e0ef97019dbfeec9887e36bca1e/Data/"
)
# Measured from the envelope spectra, as the bearing's geometry is not published.
ORDERS = {"bpfo": 3.05, "bpfi": 4.95}
DESCRIPTION = DatasetDescription(
    name="uestc",
    origin="public",
    credit="Liu et al., the UESTC bearing data set, doi:10.1109/JSEN.2025.3635217",
    layout=SignalLayout(
        channels=(Channel(name="vibration", sensor="vibration"),), sample_rate=20_000
    ),
    healthy="healthy",
    notes=("Each class is one bearing, and RMS alone separates them, so scores are optimistic.",),
    protocol="condition",
)


def load() -> Dataset:
    """Return 16 recordings of shape (1, 262,144). Their `rpm` is nominal, to within 7%."""
    return DESCRIPTION, [
        Recording(
            name=path.stem,
            label=entry["label"],
            specimen=f"{entry['label']} bearing",
            condition=f"{entry['rpm']} rpm",
            path=path.name,
            facts=Facts(rpm=float(entry["rpm"]), **ORDERS),
            load=partial(read_samples, path),
        )
        for path, entry in fetch_files("uestc", URL).items()
    ]

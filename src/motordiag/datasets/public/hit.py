"""Vibration of healthy bearings and of race defects in three sizes, on two rigs."""

from functools import partial

from motordiag.datasets.public.cwru import ORDERS
from motordiag.datasets.public.files import fetch_files, read_samples
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/hitwzc/Bearing-datasets/"
    "12e46cd1b4a40f396c2bd6e245be5bafe18b1989/"
)
DESCRIPTION = DatasetDescription(
    name="hit",
    origin="public",
    credit="HIT-SM bearing data sets, Harbin Institute of Technology",
    layout=SignalLayout(
        channels=(Channel(name="vibration", sensor="vibration"),), sample_rate=51_200
    ),
    healthy="healthy",
    notes=("All faults were recorded at 900 rpm, and the healthy bearings also at 600 and 1200.",),
    protocol="specimen",
)


def load() -> Dataset:
    """Return 18 recordings of shape (1, 262,144). The specimen is the rig."""
    return DESCRIPTION, [
        Recording(
            name=entry["name"].removesuffix(".mat"),
            label=entry["label"],
            specimen=path.parent.name,
            condition=f"{entry['rpm']} rpm",
            path=entry["name"],
            facts=Facts(rpm=float(entry["rpm"]), **ORDERS["DE"]),  # a 6205 bearing
            load=partial(read_samples, path),
        )
        for path, entry in fetch_files("hit", URL).items()
    ]

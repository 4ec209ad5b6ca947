"""Bearing vibration at both ends of a motor, under the protocol of arXiv:2509.22267."""

from functools import partial
from pathlib import Path

import numpy as np

from motordiag.datasets.public.files import (
    CATALOGUE_DIRECTORY,
    CatalogueEntry,
    fetch_files,
    read_signal,
)
from motordiag.datasets.store import DatasetDescription, FixedFold
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/s-whynot/CWRU-dataset/"
    "0d07cb1caf0a5a68a955c2f43cfc21b9a208406a/"
)
CREDIT = "Case Western Reserve University Bearing Data Center"
CHANNELS = (Channel(name="vibration", sensor="vibration"),)
SAMPLE_RATE = 12_000
HEALTHY_SAMPLE_RATE = 48_000  # which the files do not state
DURATION_S = 10  # the files are slightly longer, by varying amounts
ORDERS = {  # at the drive end and at the fan end
    "DE": {"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 4.7135, "ftf": 0.39828},
    "FE": {"bpfo": 3.0530, "bpfi": 4.9469, "bsf": 3.9874, "ftf": 0.38170},
}


def load() -> Dataset:
    """Return one recording of shape (1, 120,000) per file and motor end, and 100 fixed folds."""
    files = fetch_files("cwru", URL)
    recordings = [
        _describe_end(path, entry, end) for path, entry in files.items() for end in ORDERS
    ]
    test_sets = (CATALOGUE_DIRECTORY / "cwru-test-bearings.txt").read_text("utf-8").splitlines()
    description = DatasetDescription(
        name="cwru",
        origin="public",
        credit=CREDIT,
        layout=SignalLayout(channels=CHANNELS, sample_rate=SAMPLE_RATE),
        healthy="healthy",
        notes=("'healthy' is the intact end of a faulty motor: a poor test of false alarms.",),
        protocol="specimen",
        folds=tuple(
            _make_fold(recordings, test.split(), end) for test in test_sets for end in ORDERS
        ),
    )
    return description, recordings


def load_healthy_motor() -> Dataset:
    """Return the set `cwru-normal`: each end at each of four loads, as (1, samples) at 48 kHz."""
    description = DatasetDescription(
        name="cwru-normal",
        origin="public",
        credit=CREDIT,
        layout=SignalLayout(channels=CHANNELS, sample_rate=HEALTHY_SAMPLE_RATE),
        healthy="healthy",
        notes=("The set has one healthy motor and no fault, so it measures only false alarms.",),
    )
    return description, [
        Recording(
            name=f"{path.stem}_{end}",
            label="healthy",
            specimen="healthy motor",
            condition=f"{entry['load_hp']} hp",
            path=path.name,
            facts=Facts(rpm=float(entry["rpm"]), **ORDERS[end]),
            load=partial(_read_end, path, f"{path.stem}_{end}", None),
        )
        for path, entry in fetch_files("cwru-normal", URL).items()
        for end in ORDERS
    ]


def _describe_end(path: Path, entry: CatalogueEntry, end: str) -> Recording:
    faulty_end, fault, _size = entry["bearing"].split("_")
    return Recording(
        name=f"{path.stem}_{end}",
        label=fault if end == faulty_end else "healthy",
        specimen=entry["bearing"],
        condition=f"{entry['load_hp']} hp",
        path=path.name,
        facts=Facts(rpm=float(entry["rpm"]), **ORDERS[end]),
        load=partial(_read_end, path, f"_{end}", DURATION_S * SAMPLE_RATE),
    )


def _read_end(path: Path, suffix: str, length: int | None) -> np.ndarray:
    """Return the variable `*<suffix>_time`. `99.mat` also holds the variables of `98.mat`."""
    signal = read_signal(path)
    is_selected = [name.endswith(f"{suffix}_time") for name in signal.names]
    return signal.samples[is_selected, :length]


def _make_fold(recordings: list[Recording], test_bearings: list[str], train_end: str) -> FixedFold:
    """Take healthy signals from the sensor at `train_end` to train, and from the other to test."""
    train, test = [], []
    for recording in recordings:
        is_faulty, at_train_end = recording.label != "healthy", recording.name.endswith(train_end)
        if recording.specimen in test_bearings:
            if is_faulty or not at_train_end:
                test.append(recording.name)
        elif is_faulty or at_train_end:
            train.append(recording.name)
    return FixedFold(train=tuple(train), test=tuple(test))

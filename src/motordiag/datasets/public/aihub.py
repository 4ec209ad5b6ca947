"""The Gramian paper's own set: the current of 2.2 kW motors. Users download it themselves."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from motordiag.datasets.public.files import find_manual_download, get_dataset_directory
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, Facts, SignalLayout
from motordiag.parallel import map_parallel

SOURCE = "https://aihub.or.kr (machinery fault prediction sensor data; it needs a registration)"
PATTERN = "*/current/2.2*/*/*/[!.]*.csv"  # part/current/kW/machine/label/file
LABELS = {0: "healthy", 1: "bearing", 2: "rotor", 3: "shaft", 4: "belt"}
HEADER_LINES = 9
SAMPLE_RATE = 2000
RMS_TOLERANCE = 0.01  # the header rounds it
DESCRIPTION = DatasetDescription(
    name="aihub",
    origin="public",
    credit="AI Hub (Korea), machinery fault prediction sensor data",
    layout=SignalLayout(
        channels=tuple(Channel(name=phase, sensor="current", unit="A") for phase in "rst"),
        sample_rate=SAMPLE_RATE,
    ),
    healthy="healthy",
    notes=("A specimen is one machine on one day, so the test machine may also be in training.",),
    protocol="specimen",
)


def load() -> Dataset:
    """Return one recording of shape (3, samples) per file, in amperes."""
    paths = find_manual_download("aihub", PATTERN, source=SOURCE)
    describe = partial(_describe_file, get_dataset_directory("aihub"))
    return DESCRIPTION, list(map_parallel(describe, paths, "headers"))


def _describe_file(directory: Path, path: Path) -> Recording:
    name = path.relative_to(directory).as_posix()
    with _translate_errors(path):
        header = _read_header(path)
        machine, rpm, *_ = header["Motor Spec"]
        day = header["Date"][0].split()[0]
        return Recording(
            name=name,
            label=LABELS[int(header["Label No"][0])],
            specimen=f"{machine} {day}",  # files come in bursts
            path=name,
            facts=Facts(rpm=float(rpm)),
            load=partial(_read_currents, path),
        )


def _read_currents(path: Path) -> np.ndarray:
    with _translate_errors(path):
        header = _read_header(path)
        if float(header["Sample Rate"][0]) != SAMPLE_RATE:
            raise ValueError(f"its sample rate is not {SAMPLE_RATE} Hz")
        samples = np.loadtxt(
            path, delimiter=",", skiprows=HEADER_LINES, usecols=(1, 2, 3), encoding="utf-8", ndmin=2
        ).T
        if samples.shape[1] != int(header["Data Length"][0]):
            raise ValueError("its Data Length line does not match its data")
        rms, stated = np.sqrt(np.mean(samples**2, axis=1)), np.array(header["RMS"][:3], float)
        if not np.allclose(rms, stated, rtol=RMS_TOLERANCE, atol=RMS_TOLERANCE):
            raise ValueError("its RMS line does not match its data")
    return np.asarray(samples)


def _read_header(path: Path) -> dict[str, list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = islice(csv.reader(file), HEADER_LINES)
        return {key.replace("_", " "): values for key, *values in rows}


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, csv.Error) as error:
        cause = "a header line is missing or unknown" if isinstance(error, LookupError) else error
        raise MotordiagError(
            f"{path}: is corrupt ({cause}). Download it again, or remove it."
        ) from error

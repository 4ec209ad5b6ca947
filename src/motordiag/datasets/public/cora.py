"""Thermal frames from the thermal paper's own rig. Users download them themselves."""

from functools import partial
from pathlib import Path

import numpy as np

from motordiag.datasets.public.files import find_manual_download, read_levels
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.errors import MotordiagError
from motordiag.layout import Facts, FrameLayout

SOURCE = "https://doi.org/10.34810/DATA2500"
PATTERN = "[A-Z]*_F[56]0_S.mat"  # the paper omits the runs at 5 and 15 Hz
HEIGHT, WIDTH = 240, 320
DESCRIPTION = DatasetDescription(
    name="cora",
    origin="public",
    credit="CORA research data repository, doi:10.34810/DATA2500",
    layout=FrameLayout(height=HEIGHT, width=WIDTH, unit="celsius", span=(20, 50)),
    healthy="H",
    notes=("Each class has one run at each supply frequency.",),
)


def load() -> Dataset:
    """Return one recording of shape (frames, 240, 320) per class and supply frequency."""
    paths = find_manual_download("cora", PATTERN, source=SOURCE)
    return DESCRIPTION, [_describe_file(path) for path in paths]


def _describe_file(path: Path) -> Recording:
    label, _, supply_hz = path.stem.removesuffix("_S").rpartition("_F")
    return Recording(
        name=path.stem,
        label=label,
        condition=f"{supply_hz} Hz",
        path=path.name,
        facts=Facts(supply_hz=float(supply_hz)),
        load=partial(_read_frames, path),
    )


def _read_frames(path: Path) -> np.ndarray:
    frames = read_levels(path)
    _, height, width = frames.shape
    if (height, width) != (HEIGHT, WIDTH):
        raise MotordiagError(
            f"{path}: has frames of {width}×{height}, not {WIDTH}×{HEIGHT}. Download it again."
        )
    return frames

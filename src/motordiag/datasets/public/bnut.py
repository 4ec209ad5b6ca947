"""False-colour thermal frames of a motor with stator shorts, a failed fan or a locked rotor."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from motordiag.datasets.public.files import fetch_files, read_levels
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import FrameLayout
from motordiag.readers.palettes import load_palette

URL = (
    "https://raw.githubusercontent.com/adeebanoorr/"
    "thermal-image-of-induction-motor-prescriptive-maintenance/"
    "0eefe7146d1075e6ccdfc88832e93a68e4110b6e/data/raw/IR-Motor-bmp/"
)
PALETTE = "bnut"
DESCRIPTION = DatasetDescription(
    name="bnut",
    origin="public",
    credit="Najafi, Baleghi and Mirimani, Babol Noshirvani University of Technology, "
    "doi:10.17632/m4sbt8hbvk.1",
    layout=FrameLayout(
        height=240,
        width=320,
        unit="level",
        span=(0, 255),
        palette=load_palette(PALETTE).tolist(),
    ),
    healthy="Noload",
    notes=("Each class is one burst of frames, so even the held-out score is optimistic.",),
    protocol="time",
)


def load() -> Dataset:
    """Return one recording of shape (frames, 240, 320) per class, in palette levels."""
    bursts: dict[str, list[Path]] = {}
    for path in sorted(fetch_files("bnut", URL)):  # zero-padded, so the order is chronological
        bursts.setdefault(path.parent.name, []).append(path)
    return DESCRIPTION, [
        Recording(name=label, label=label, path=label, load=partial(_read_frames, paths))
        for label, paths in bursts.items()
    ]


def _read_frames(paths: list[Path]) -> Iterator[np.ndarray]:
    return (read_levels(path, palette=PALETTE) for path in paths)

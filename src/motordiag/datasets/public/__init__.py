"""Public data sets. Each has one module, and a catalogue of its files unless users download it."""

from collections.abc import Callable, Sequence
from functools import partial

from motordiag.datasets.public import (
    adi,
    aihub,
    bnut,
    cora,
    cwru,
    hit,
    itsc,
    lapisco,
    liman,
    pronostia,
    uestc,
)
from motordiag.datasets.writing import Dataset
from motordiag.errors import MotordiagError


def load_public_dataset(name: str, sensors: Sequence[str] = ()) -> Dataset:
    """Return the description and the recordings of a public data set, downloading it if needed.

    `sensors` selects among sensors that were not recorded simultaneously, as in `liman`.
    Missing files and failed downloads raise `DataUnavailableError`. A wrong checksum or invalid
    content raises `MotordiagError`.
    """
    loaders: dict[str, Callable[[], Dataset]] = {
        "adi": adi.load,
        "aihub": aihub.load,
        "bnut": bnut.load,
        "cora": cora.load,
        "cwru": cwru.load,
        "cwru-normal": cwru.load_healthy_motor,
        "hit": hit.load,
        "itsc": itsc.load,
        "lapisco": lapisco.load,
        "liman": partial(liman.load, sensors),
        "pronostia": pronostia.load,
        "uestc": uestc.load,
    }
    if name not in loaders:
        raise MotordiagError(f"{name!r} is not a public data set. Use one of {', '.join(loaders)}.")
    return loaders[name]()

"""Three-phase current of a motor with inter-turn short circuits, five repetitions of each."""

import re
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from motordiag.datasets.public.files import fetch_files
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import Channel, Facts, SignalLayout

URL = (
    "https://raw.githubusercontent.com/ibarram/ITSC/"
    "f1056d04035e80194d8b0d35bfcbe31ac94605af/dataset/"
)
MEMBER = re.compile(r"Cropped_Signals_SF/SC_(?P<state>\w+)/\w+_00(?P<repetition>\d)\.csv")
DESCRIPTION = DatasetDescription(
    name="itsc",
    origin="public",
    credit="The ITSC data set, doi:10.1016/j.measurement.2023.113680, MIT licence",
    layout=SignalLayout(
        channels=tuple(Channel(name=phase, sensor="current") for phase in "abc"),
        sample_rate=1000,
    ),
    healthy="healthy",
    notes=("Five of the 65 recordings look mislabelled, which limits accuracy to about 92%.",),
    protocol="recording",
)


def load() -> Dataset:
    """Return 65 recordings of shape (3, 1,000)."""
    (archive,) = fetch_files("itsc", URL)
    with ZipFile(archive) as zip_file:
        members = filter(None, map(MEMBER.fullmatch, sorted(zip_file.namelist())))
    return DESCRIPTION, [
        Recording(
            name=f"{_parse_label(member['state'])}-{member['repetition']}",
            label=_parse_label(member["state"]),
            path=member.string,
            facts=Facts(supply_hz=60),
            load=partial(_read_currents, archive, member.string),
        )
        for member in members
    ]


def _parse_label(state: str) -> str:
    """`A0_B2_C0` has 20% of phase B's turns shorted, so it is `B20`."""
    short = re.search("[ABC][1-4]", state)
    return f"{short[0]}0" if short else "healthy"


def _read_currents(archive: Path, member: str) -> np.ndarray:
    with ZipFile(archive) as zip_file, zip_file.open(member) as table:
        return np.loadtxt(table, delimiter=",", unpack=True)

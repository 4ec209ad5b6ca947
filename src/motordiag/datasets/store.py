"""Data sets on disk: the output of `acquire`, and that of `preprocess` and `featurize`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from motordiag.arrays import MemmapArray
from motordiag.layout import Facts, FrozenModel, Layout

# Empty text means unknown; an empty label means "predict, do not train".
TEXT_COLUMNS = ("recording", "label", "specimen", "condition", "path", "file")
TEST_DIRECTORY = "test"  # within a store: the same stage's output for the test set


class FixedFold(FrozenModel):
    """A published split, by the names of its recordings."""

    train: tuple[str, ...]
    test: tuple[str, ...]


class DatasetDescription(FrozenModel):
    """The metadata that all recordings of a data set share."""

    name: str
    origin: Literal["simulated", "public", "folder"]
    credit: str
    layout: Layout
    healthy: str | None  # the healthy class, where there is one
    notes: tuple[str, ...] = ()  # caveats that every report repeats
    # A public set's published protocol, and its published splits where it has them.
    protocol: Literal["specimen", "condition", "recording", "time"] | None = None
    folds: tuple[FixedFold, ...] = ()
    # The name of the set in `TEST_DIRECTORY`, if there is one.
    test_dataset: str | None = Field(default=None, exclude_if=lambda name: name is None)


@dataclass(frozen=True)
class RecordingStore:
    """A directory with `dataset.json`, `recordings.csv` and one array per recording."""

    directory: Path

    @cached_property
    def description(self) -> DatasetDescription:
        """The content of `dataset.json`."""
        return DatasetDescription.model_validate_json(
            (self.directory / "dataset.json").read_bytes()
        )

    @cached_property
    def recordings(self) -> pd.DataFrame:
        """One row per recording: `TEXT_COLUMNS`, the fields of `Facts`, and `length`."""
        return read_recordings(self.directory / "recordings.csv")

    @cached_property
    def test_set(self) -> Self | None:
        """The study's `test_dataset` at the same stage, or None."""
        directory = self.directory / TEST_DIRECTORY
        return replace(self, directory=directory) if self.description.test_dataset else None

    def open_array(self, recording: Mapping[str, Any]) -> np.ndarray:
        """Return the memory-mapped array of a row of `recordings`, as the layout describes it."""
        return np.asarray(np.load(self.directory / recording["file"], mmap_mode="r"))

    def write_metadata(self, description: DatasetDescription, recordings: pd.DataFrame) -> None:
        """Write `dataset.json` and `recordings.csv`."""
        self.directory.mkdir(parents=True, exist_ok=True)
        recordings.to_csv(self.directory / "recordings.csv", index=False, lineterminator="\n")
        (self.directory / "dataset.json").write_bytes(description.model_dump_json().encode())


def read_recordings(path: Path) -> pd.DataFrame:
    """Return the table in `recordings.csv`. Labels such as `NA` or `007` stay text."""
    return pd.read_csv(
        path,
        dtype=dict.fromkeys(TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values={name: [""] for name in Facts.model_fields},
    )


def get_facts(recording: Mapping[str, Any]) -> Facts:
    """Return the facts in a row of the table of recordings."""
    values = {name: recording[name] for name in Facts.model_fields if pd.notna(recording[name])}
    return Facts(**values)


@dataclass(frozen=True)
class WindowDataset(RecordingStore):
    """Windows or features in one array, in which each recording has consecutive rows.

    The columns `rows` and `windows` of `recordings` give their numbers.
    """

    @property
    def rows(self) -> MemmapArray:
        """The array (rows, ...)."""
        return MemmapArray(self.directory / "rows.npy")

    @cached_property
    def starts(self) -> np.ndarray:
        """The index of each recording's first row, shape (recordings,)."""
        counts: np.ndarray = self.recordings["rows"].to_numpy()
        return np.asarray(counts.cumsum() - counts)

    @cached_property
    def recording_index(self) -> np.ndarray:
        """The index of each row's recording, shape (rows,)."""
        return np.repeat(np.arange(len(self.recordings), dtype=np.int32), self.recordings["rows"])

    @cached_property
    def rows_per_window(self) -> int:
        """1, or the channel count where each channel has a row of its own."""
        return int(self.recordings["rows"].sum() // self.recordings["windows"].sum())

    def get_window_indices(self, rows: np.ndarray) -> np.ndarray:
        """Return the index of each row's window within its recording, in the shape of `rows`."""
        return np.asarray((rows - self.starts[self.recording_index[rows]]) // self.rows_per_window)

    def get_rows(self, recordings: np.ndarray | pd.Index) -> np.ndarray:
        """Return the ascending row indices of the recordings with these indices."""
        return np.flatnonzero(np.isin(self.recording_index, recordings))

    def create(
        self, description: DatasetDescription, recordings: pd.DataFrame, row: np.ndarray
    ) -> None:
        """Write the metadata, and allocate the array for rows of the shape and type of `row`."""
        self.write_metadata(description, recordings)
        self.rows.create((int(recordings["rows"].sum()), *row.shape), row.dtype)

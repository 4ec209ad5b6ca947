"""Write recordings to disk in the form that `RecordingStore` reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from motordiag.arrays import MemmapArray, write_rows
from motordiag.datasets.store import DatasetDescription, RecordingStore
from motordiag.layout import Facts
from motordiag.parallel import map_parallel
from motordiag.readers.spans import LazySignal, Samples, iter_blocks


@dataclass(frozen=True, kw_only=True)
class Recording:
    """The metadata of one recording, and the function that loads its data."""

    name: str  # unique in its data set
    label: str  # empty means "predict, do not train"
    # Returns the array that `Layout` describes, or yields it in blocks along its first axis.
    # It may run in another process, so it must be picklable.
    load: Callable[[], Samples | Iterable[np.ndarray]]
    specimen: str = ""
    condition: str = ""
    path: str = ""  # of its source, relative to the data set's directory
    facts: Facts = field(default_factory=Facts)
    elapsed_s: float | None = None  # since the start of a run to failure


type Dataset = tuple[DatasetDescription, list[Recording]]


def write_store(
    directory: Path, description: DatasetDescription, recordings: Sequence[Recording]
) -> None:
    """Write an array per recording, then `recordings.csv` and `dataset.json`."""
    kind = description.layout.kind
    dtype = "uint8" if kind == "frames" else "float32"
    files = [f"{index:06}.npy" for index in range(len(recordings))]
    jobs = [
        (recording, directory.resolve() / file, dtype)
        for recording, file in zip(recordings, files, strict=True)
    ]
    shapes = map_parallel(_write_array, jobs, description.name)
    table = pd.DataFrame(
        {
            "recording": recording.name,
            "label": recording.label,
            "specimen": recording.specimen,
            "condition": recording.condition,
            "path": recording.path,
            "file": file,
            **recording.facts.model_dump(),
            "length": shape[-1] if kind == "signal" else shape[0],
        }
        for recording, file, shape in zip(recordings, files, shapes, strict=True)
    )
    RecordingStore(directory).write_metadata(description, table)


def _write_array(job: tuple[Recording, Path, str]) -> tuple[int, ...]:
    recording, path, dtype = job
    loaded = recording.load()
    if isinstance(loaded, LazySignal):
        array = MemmapArray(path)
        array.create(loaded.shape, np.dtype(dtype))
        array.fill_columns(iter_blocks(loaded))
        return loaded.shape
    blocks = [loaded] if isinstance(loaded, np.ndarray) else loaded
    return write_rows(path, (block.astype(dtype, copy=False) for block in blocks)).shape

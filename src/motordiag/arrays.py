"""Arrays on disk that are written and read a few rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

CHUNK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class MemmapArray:
    """The array in a `.npy` file. Each read maps the file again, so no pages stay resident."""

    path: Path

    def __getitem__(self, key: Any) -> np.ndarray:
        return np.array(self._open_memmap()[key])

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._open_memmap().shape)

    @property
    def chunk_size(self) -> int:
        """The number of rows that fit in `CHUNK_BYTES`."""
        return max(1, CHUNK_BYTES // int(self._open_memmap()[0].nbytes))

    def iter_chunks(self, row_indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yield `row_indices` in consecutive parts of at most `chunk_size`."""
        size = self.chunk_size
        for start in range(0, len(row_indices), size):
            yield row_indices[start : start + size]

    def create(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        """Allocate the file."""
        npy.open_memmap(self.path, "w+", dtype, shape)

    def fill(self, first_row: int, blocks: Iterable[np.ndarray]) -> None:
        """Write consecutive rows. Unlike a mapped write, this reports a full disk as an error."""
        memmap = self._open_memmap()
        with self.path.open("r+b") as file:
            file.seek(memmap.offset + int(first_row) * memmap[0].nbytes)
            for block in blocks:
                file.write(np.ascontiguousarray(block, memmap.dtype).data)

    def fill_columns(self, blocks: Iterable[np.ndarray]) -> None:
        """Write a matrix from left to right, from blocks of shape (rows, some columns)."""
        memmap = self._open_memmap()
        offset = memmap.offset
        with self.path.open("r+b") as file:
            for block in blocks:
                for index, row in enumerate(block):
                    file.seek(offset + index * memmap.strides[0])
                    file.write(np.ascontiguousarray(row, memmap.dtype).data)
                offset += block.shape[1] * memmap.itemsize

    def _open_memmap(self) -> np.memmap:
        return npy.open_memmap(self.path, "r")


type ArrayLike = MemmapArray | np.ndarray


def write_rows(path: Path, blocks: Iterable[np.ndarray]) -> MemmapArray:
    """Concatenate `blocks` along their first axis into a `.npy` file, one block at a time."""
    row_count = 0
    with path.open("wb") as file:
        for block in blocks:
            block = np.ascontiguousarray(block)
            header = npy.header_data_from_array_1_0(block)
            if not file.tell():
                npy.write_array_header_1_0(file, header)
            file.write(block.data)
            row_count += len(block)
        # NumPy pads the header so that the first axis can grow in place.
        file.seek(0)
        npy.write_array_header_1_0(file, {**header, "shape": (row_count, *header["shape"][1:])})
    return MemmapArray(path)

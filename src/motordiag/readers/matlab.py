"""MATLAB files from v4 to v7.3, with structs and cells."""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.content import Frames, ReadOptions, Signal, check_byte_count
from motordiag.readers.hdf5 import list_hdf5_items
from motordiag.readers.images import is_frame_shaped
from motordiag.readers.variables import parse_variables

_COMPRESSED = 15  # the type of a v5 element that holds a zlib stream
_OBJECT_MARK = 0xDD000000  # opens the numbers that stand in for a table, string or datetime
_ITEM_BYTES = {"int8": 1, "uint8": 1, "logical": 1, "int16": 2, "uint16": 2, "single": 4}


def read_matlab(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return the signal or frames in a MATLAB file. Objects beside arrays are left out."""
    from pymatreader import read_mat, whosmat
    from scipy.io.matlab import matfile_version

    version, _ = matfile_version(path)
    if version == 2:
        import h5py

        with h5py.File(path, "r") as file:
            list_hdf5_items(file)
    else:
        with suppress(TypeError):  # whosmat fails on objects
            sizes = (
                math.prod(shape) * _ITEM_BYTES.get(kind, 8) for _, shape, kind in whosmat(path)
            )
            check_byte_count(sum(sizes))
        if version == 1:
            check_byte_count(sum(_iter_element_sizes(path)))
    variables = dict(_flatten_variables("", read_mat(path), sort=version == 2))
    objects = {
        re.sub(r"(_1)?\._ObjectMetadata$", "", name): name.replace("_ObjectMetadata", "_Class")
        for name, array in variables.items()
        if _is_object(array)
    }
    arrays = {name: array for name, array in variables.items() if not _is_object(array)}
    if objects and all(array.size <= 1 for array in arrays.values()):
        name, class_path = next(iter(objects.items()))
        raise _make_object_error(name, str(arrays.get(class_path, "")))
    return parse_variables(arrays | dict.fromkeys(objects, np.empty(0, object)), options)


def _make_object_error(name: str, class_name: str) -> MotordiagError:
    if class_name and not class_name.endswith("table"):
        remedy = "its Time and Data" if class_name == "timeseries" else "its values"
        return MotordiagError(
            f"holds a MATLAB object ({class_name}), {name!r}, which only MATLAB can read. "
            f"Save {remedy} as arrays."
        )
    return MotordiagError(
        f"holds a MATLAB {class_name or 'table or other object'}, {name!r}, which only MATLAB can "
        f"read. Save it as arrays, for example with table2struct({name}, 'ToScalar', true)."
    )


def _flatten_variables(path: str, value: object, *, sort: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Every array under its dotted path. v7.3 fields come in no fixed order, so they are sorted."""
    if path and isinstance(value, dict) and _is_struct_array(value):
        value = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if isinstance(value, dict):
        for key in sorted(value) if sort else value:
            if not key.startswith(("__", "#")):
                yield from _flatten_variables(
                    f"{path}.{key}" if path else key, value[key], sort=sort
                )
    elif isinstance(value, list) and _is_frame_sequence(value):
        if len({frame.shape for frame in value}) > 1:
            raise MotordiagError(f"has frames of different sizes in {path!r}. Save them apart.")
        yield path, np.stack(value)
    elif isinstance(value, list):
        for number, item in enumerate(value, start=1):
            yield from _flatten_variables(f"{path}_{number}", item, sort=sort)
    elif isinstance(value, np.ndarray | np.number | int | float | str):
        array = np.asarray("" if np.size(value) == 0 else value)  # an empty name or unit
        # MATLAB stacks frames along the last axis, where three bytes are one frame's colours.
        is_colour = array.ndim == 3 and array.shape[-1] == 3 and array.dtype == np.uint8
        yield path, np.moveaxis(array, -1, 0) if array.ndim > 2 and not is_colour else array


def _is_frame_sequence(cell: list[Any]) -> bool:
    return bool(cell) and all(
        isinstance(item, np.ndarray) and is_frame_shaped(item.shape) for item in cell
    )


def _is_struct_array(fields: dict[str, Any]) -> bool:
    """pymatreader gives `channel(1).data, channel(2).data` as one struct of lists."""
    cells = [
        cell for cell in fields.values() if isinstance(cell, list) and not _is_frame_sequence(cell)
    ]
    return len(cells) == len(fields) and len({len(cell) for cell in cells}) == 1


def _is_object(array: np.ndarray) -> bool:
    return array.dtype == np.uint32 and array.size > 0 and array.flat[0] == _OBJECT_MARK


def _iter_element_sizes(path: Path) -> Iterator[int]:
    """The unpacked size of each variable of a v5 file, which covers what structs and cells hold."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128).endswith(b"IM") else ">II")
        while len(start := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(start)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
            yield size
            file.seek(end)

"""Named arrays → a signal or frames, and the reader of NumPy files."""

import math
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from motordiag.errors import MotordiagError
from motordiag.readers.channels import build_signal
from motordiag.readers.columns import Column, make_text_column
from motordiag.readers.content import (
    Frames,
    ReadOptions,
    Signal,
    check_byte_count,
    check_channel_count,
)
from motordiag.readers.images import build_frames_from_array, convert_to_celsius, is_frame_shaped
from motordiag.readers.rates import Rate, find_stated_rate, find_stated_rpm
from motordiag.readers.vocabulary import DATA_FIELDS, normalize_name, split_unit

type _Scalars = Mapping[str, dict[str, object]]  # by the path of a struct or array, then by key


def parse_variables(variables: Mapping[str, np.ndarray], options: ReadOptions) -> Signal | Frames:
    """Return the signal or frames in `variables`, whose keys are paths such as `run.accel.x`.

    A stack of frames has the shape (frames, height, width), optionally with a colour axis. Arrays
    of one element are metadata, and empty arrays of objects are listed as left out.
    """
    arrays: dict[str, np.ndarray] = {}
    scalars: dict[str, dict[str, object]] = defaultdict(dict)
    for path, array in variables.items():
        if array.size == 1:
            group, _, key = path.rpartition(".")
            value = array.item()
            scalars[group][key] = (
                value.decode(errors="replace") if isinstance(value, bytes) else value
            )
        elif array.size and array.dtype.kind in "iufcmM":
            arrays[path] = array
    metadata = {group: list(_iter_metadata(group, scalars)) for group in scalars}
    rates = {group: find_stated_rate(items) for group, items in metadata.items()}
    file_rate = find_stated_rate(chain.from_iterable(metadata.values()))
    rpm = find_stated_rpm(chain.from_iterable(metadata.values()))
    size = max((array.size for array in arrays.values()), default=0)
    stacks = [path for path, a in arrays.items() if a.size == size and is_frame_shaped(a.shape)]
    if len(stacks) > 1:
        raise MotordiagError(f"holds several sets of frames ({', '.join(stacks)}). Save one only.")
    if stacks and (arrays[stacks[0]].ndim > 2 or not file_rate.hz):
        stack = _reshape_to_stack(arrays[stacks[0]])
        if stack.dtype.kind == "f" and (unit := _find_unit(scalars.get(stacks[0], {}))):
            stack = convert_to_celsius(stack, f"unit={unit}")
        return build_frames_from_array(stack, options)
    columns = [
        column._replace(rate=_find_nearest_rate(path, rates), stated_rpm=rpm)
        for path, array in arrays.items()
        for column in _split_into_columns(path, array, scalars)
    ]
    columns += [
        make_text_column(p) for p, a in variables.items() if a.dtype.hasobject and not a.size
    ]
    return build_signal(columns, options, file_rate)


def _iter_metadata(group: str, scalars: _Scalars) -> Iterator[tuple[str, object]]:
    """Yield the scalars of `group`, with any unit attribute or `<key>_unit` field in the key."""
    for key, value in scalars[group].items():
        attributes = scalars.get(f"{group}.{key}".removeprefix("."), {})
        unit = _find_unit(attributes) or _find_unit(scalars[group], prefix=key)
        yield (f"{key} [{unit}]" if unit else key), value


def _find_unit(fields: Mapping[str, object], prefix: str = "") -> str | None:
    keys = [normalize_name(prefix + suffix) for suffix in ("unit", "units")]
    units = (v for key, v in fields.items() if isinstance(v, str) and normalize_name(key) in keys)
    return next(units, None)


def _reshape_to_stack(array: np.ndarray) -> np.ndarray:
    array = np.squeeze(array)
    is_single_frame = array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (3, 4))
    return array[np.newaxis] if is_single_frame else array


def _split_into_columns(path: str, array: np.ndarray, scalars: _Scalars) -> Iterator[Column]:
    group, _, heading = path.rpartition(".")
    name, unit = split_unit(heading)
    fields = scalars.get(path) or (scalars.get(group, {}) if name.lower() in DATA_FIELDS else {})
    labels = {key.lower(): value for key, value in fields.items() if isinstance(value, str)}
    if "name" in labels and path not in scalars:
        name = labels["name"] or group.rpartition(".")[2]
    unit = unit or _find_unit(fields) or _find_unit(scalars.get(group, {}), prefix="y")
    rows = np.atleast_2d(np.squeeze(array))
    rows = rows.reshape(len(rows), -1)
    if rows.shape[0] >= rows.shape[1]:  # time runs along the longer side
        rows = rows.T
    check_channel_count(len(rows) - 1)  # one may be time
    for number, values in enumerate(rows, start=1):
        yield Column(
            f"{name}_{number}" if name and len(rows) > 1 else name, values, unit, group=group
        )


def _find_nearest_rate(path: str, rates: Mapping[str, Rate]) -> Rate:
    """Return the rate in the attributes of `path`, or else in its innermost struct with one."""
    while path and not rates.get(path, Rate()).source:
        path = path.rpartition(".")[0]
    return rates.get(path, Rate())


def read_numpy(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return the signal or frames in a .npy or .npz file. Nothing is unpickled."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return parse_variables(dict(_load_arrays("", file, path.stat().st_size)), options)
    variables: dict[str, np.ndarray] = {}
    with zipfile.ZipFile(path) as archive:
        check_byte_count(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                variables |= _load_arrays(
                    member.filename.removesuffix(".npy"), file, member.file_size
                )
    return parse_variables(variables, options)


def _load_arrays(name: str, file: IO[bytes], size: int) -> Iterator[tuple[str, np.ndarray]]:
    """The array under its name, or a record array's fields under theirs."""
    is_version_1 = npy_format.read_magic(file) == (1, 0)
    read_header = (
        npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise MotordiagError("holds pickled objects, which can run code. Save arrays of numbers.")
    claimed = math.prod(shape) * dtype.itemsize
    check_byte_count(claimed)
    if claimed > size - file.tell():
        raise EOFError(f"its header states {claimed:,} bytes of data")
    file.seek(0)
    if isinstance(file, BufferedReader):  # a member of an archive cannot be mapped
        array = np.load(file.name, mmap_mode="r", allow_pickle=False)
    else:
        array = npy_format.read_array(file, allow_pickle=False)
    if array.dtype.names:
        yield from ((field, array[field]) for field in array.dtype.names)
    else:
        yield name, array

"""HDF5 files. Datasets are variables, and attributes their metadata."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.content import Frames, ReadOptions, Signal, check_byte_count
from motordiag.readers.images import is_frame_shaped
from motordiag.readers.variables import parse_variables
from motordiag.readers.vocabulary import normalize_name

# value = (stored - reference) × scale + offset
_SCALE_KEYS = ("scalefactor", "scalingfactor", "scale", "yinc", "yincrement")
_OFFSET_KEYS = ("addoffset", "offset", "yorg", "yorigin")
_REFERENCE_KEYS = ("yreference",)


def read_hdf5(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return the signal or frames in an HDF5 file. Frames run along the first axis."""
    import h5py

    with h5py.File(path, "r") as file:
        if "pandas_version" in {
            key for item in list_hdf5_items(file).values() for key in item.attrs
        }:
            raise MotordiagError(
                "is a pandas HDFStore, whose columns are stored in blocks. Save it with to_parquet."
            )
        items = {"": file, **list_hdf5_items(file)}
        variables = dict(v for name, item in items.items() for v in _iter_variables(name, item))
    return parse_variables(variables, options)


def list_hdf5_items(file: Any) -> dict[str, Any]:
    """Return the groups and datasets of an open `h5py.File` by path, without reading values.

    Data in other files, and datasets beyond the size limit, raise an error. Soft links are
    aliases of other items, so they are omitted.
    """
    import h5py

    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    items, byte_count = {}, 0
    for name, link in links.items():
        if isinstance(link, h5py.SoftLink):
            continue
        item = items[name] = file[name] if isinstance(link, h5py.HardLink) else None
        is_dataset = isinstance(item, h5py.Dataset)
        if item is None or (is_dataset and (item.external or item.is_virtual)):
            raise MotordiagError(f"{name!r} points to data elsewhere. Save the values in it.")
        if is_dataset:
            byte_count += math.prod(item.shape or ()) * item.dtype.itemsize
    check_byte_count(byte_count)
    return items


def _iter_variables(name: str, item: Any) -> Iterator[tuple[str, np.ndarray]]:
    path = name.replace(".", "_").replace("/", ".")
    for key, value in item.attrs.items():
        if np.size(value) == 1:
            yield f"{path}.{key}".removeprefix("."), np.asarray(value)
    if getattr(item, "shape", None) is not None:
        array = np.asarray(item[()])
        if array.dtype.names:
            yield from ((f"{path}.{field}", array[field]) for field in array.dtype.names)
        else:
            yield path, _apply_scale(item, array)


def _apply_scale(dataset: Any, array: np.ndarray) -> np.ndarray:
    """Return a signal in physical units, by the linear scale in its attributes. Frames stay raw."""
    if array.dtype.kind not in "iuf" or is_frame_shaped(array.shape):
        return array
    attributes = {normalize_name(key): value for key, value in dataset.attrs.items()}
    if array.dtype.kind == "f":  # other scales record how the floats were computed
        attributes = {k: v for k, v in attributes.items() if k in ("scalefactor", "addoffset")}
    elif array.size > 1:  # oscilloscopes describe the Y axis in the group
        inherited = {normalize_name(key): value for key, value in dataset.parent.attrs.items()}
        attributes = {k: v for k, v in inherited.items() if k.startswith("y")} | attributes
    scale, offset, reference = (
        next((np.squeeze(attributes[key]) for key in keys if key in attributes), None)
        for keys in (_SCALE_KEYS, _OFFSET_KEYS, _REFERENCE_KEYS)
    )
    if scale is None:
        return array
    terms = [np.asarray(0 if term is None else term, float) for term in (scale, offset, reference)]
    if array.ndim == 2 and array.shape[0] < array.shape[1]:  # one row per channel
        terms = [term.reshape(-1, 1) for term in terms]
    check_byte_count(8 * array.size)
    return np.asarray((array - terms[2]) * terms[0] + terms[1])

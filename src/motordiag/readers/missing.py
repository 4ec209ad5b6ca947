"""Missing samples and overrange markers in the channels of a signal."""

from collections.abc import Sequence

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.columns import LazyColumn
from motordiag.readers.spans import iter_spans

_OVERRANGE = np.float64(1e37)  # SCPI instruments write 9.9E+37, and others the largest float32
_MAX_TRIMMED_FRACTION = 0.05


def find_filled_span(arrays: Sequence[np.ndarray | LazyColumn]) -> slice:
    """Return the samples between the short runs at either end in which all `arrays` are NaN.

    Oscilloscopes export the part of the screen outside the acquisition as empty cells. A single
    missing sample is left to `fill_missing_samples`.
    """
    length = len(arrays[0])
    limit = int(_MAX_TRIMMED_FRACTION * length) + 1

    def count_empty(edge: slice, span: slice, direction: int) -> int:
        if not all(a.dtype.kind == "f" and np.isnan(a[edge]).all() for a in arrays):
            return 0
        return int(np.all([np.isnan(a[span]) for a in arrays], axis=0)[::direction].argmin())

    start = count_empty(slice(2), slice(limit), 1)
    return slice(start, length - count_empty(slice(-2, None), slice(-limit, None), -1))


def fill_missing_samples(
    names: Sequence[str], arrays: list[np.ndarray | LazyColumn], max_fraction: float
) -> tuple[list[np.ndarray | LazyColumn], int]:
    """Return `arrays` with isolated NaNs interpolated linearly, and the number of those."""
    incomplete = {
        index
        for span in iter_spans(len(arrays), len(arrays[0]))
        for index, array in enumerate(arrays)
        if array.dtype.kind == "f" and not (np.abs(array[span]) < _OVERRANGE).all()
    }
    interpolated_count = 0
    for index in sorted(incomplete):
        values = np.array(arrays[index][:], dtype=float)
        missing = np.flatnonzero(~np.isfinite(values))
        _check_missing_samples(names[index], values, missing, max_fraction)
        present = np.flatnonzero(np.isfinite(values))
        values[missing] = np.interp(missing, present, values[present])
        arrays[index] = values
        interpolated_count += len(missing)
    return arrays, interpolated_count


def _check_missing_samples(
    name: str, values: np.ndarray, missing: np.ndarray, max_fraction: float
) -> None:
    remedy = "Cut that stretch out, or export the recording again."
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise MotordiagError(f"{name!r} is infinite at sample {infinite[0] + 1:,}. {remedy}")
    if (overrange := np.flatnonzero(np.abs(values) >= _OVERRANGE)).size:
        raise MotordiagError(
            f"{name!r} is {values[overrange[0]]:g} at sample {overrange[0] + 1:,}, an instrument's "
            "marker for overrange. Cut that stretch out, or record with a wider input range."
        )
    if (consecutive := missing[:-1][np.diff(missing) == 1]).size:
        raise MotordiagError(
            f"{name!r} has consecutive missing or NaN values from sample "
            f"{consecutive[0] + 1:,}, and only isolated ones are interpolated. {remedy}"
        )
    if len(missing) > max_fraction * len(values):
        raise MotordiagError(
            f"{name!r} has missing or NaN values ({len(missing):,} of {len(values):,}, the first "
            f"at sample {missing[0] + 1:,}), more than `max_missing_fraction` = {max_fraction:g} "
            f"allows. {remedy}"
        )

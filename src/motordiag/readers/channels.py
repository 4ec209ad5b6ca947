"""Columns → one validated `Signal`. Every signal format ends here."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.columns import (
    Column,
    Role,
    classify_columns,
    compute_median_rpm,
    find_split_clock,
    get_start_time,
    measure_rate,
)
from motordiag.readers.content import ReadOptions, Signal, check_channel_count
from motordiag.readers.levels import check_wide_format, find_level_columns, find_spectrum_columns
from motordiag.readers.missing import fill_missing_samples, find_filled_span
from motordiag.readers.rates import MAX_EXACT_ERROR, Rate, find_stated_rate, reconcile_rates
from motordiag.readers.runs import (
    check_single_run,
    find_excluded_runs,
    is_simultaneous,
    qualify_name,
)
from motordiag.readers.spans import make_lazy_signal
from motordiag.readers.vocabulary import normalize_name

_NO_RATE = Rate()
SPECTRUM_MESSAGE = "holds a spectrum, not a time signal. Export the time waveform."


def build_signal(
    columns: Sequence[Column], options: ReadOptions, stated_rate: Rate = _NO_RATE
) -> Signal:
    """Return the sensor columns that share the length, rate and start of the longest one.

    If `options.channels` names columns, the longest of those is the reference. `stated_rate`
    applies to columns without a rate of their own. The other columns are listed as left out,
    except for the time axis and sample numbers.
    """
    columns, roles, requested = _assign_roles(columns, options)
    sensors = [index for index, role in enumerate(roles) if role == "sensor" or index in requested]
    if not sensors:
        raise _make_no_sensor_error(columns, roles)
    reference = max(requested or sensors, key=lambda index: len(columns[index].values))
    length = len(columns[reference].values)
    aligned = {index: roles[index] for index, c in enumerate(columns) if len(c.values) == length}
    axis_rates = {
        index: measure_rate(columns[index], role)
        for index, role in aligned.items()
        if role in ("time", "counter")
    }
    if constants := [columns[index] for index, role in aligned.items() if role == "rate"]:
        stated_rate = find_stated_rate(
            (f"{c.name} [{c.unit or ''}]", c.values[:1][0]) for c in constants
        )
    rates, used_axes = {}, {index for index in axis_rates if roles[index] == "counter"}
    for index in aligned.keys() & sensors:
        axis = _select_time_axis(index, columns, axis_rates)
        own_rate = columns[index].rate if columns[index].rate.source else stated_rate
        rates[index] = reconcile_rates(own_rate, axis_rates.get(axis, Rate()))
        if index == reference:
            used_axes.add(axis)
    rate = rates[reference]
    kept = [index for index in sorted(rates) if _is_same_rate(rates[index], rate)]
    if not requested:
        kept_names = {columns[index].name for index in kept}
        check_single_run(
            [columns[i] for i in sensors if columns[i].name in kept_names], length, rate
        )
    kept = [i for i in kept if is_simultaneous(columns[i], columns[reference], length, rate)]
    selected_groups = {c.group for c in columns if _is_requested(c, options, qualified_only=True)}
    excluded_groups = find_excluded_runs([columns[i] for i in kept], selected_groups - {""})
    kept = [index for index in kept if columns[index].group not in excluded_groups]
    check_channel_count(len(kept))
    if rate.hz is not None and not 0 < rate.hz < math.inf:
        raise MotordiagError(f"states a sample rate of {rate.hz} Hz. Export it again.")
    if options.sample_rate and not rate.is_exact:
        rate = Rate(options.sample_rate, "the given sample rate")
    names = _make_unique_names([columns[index] for index in kept], options)
    arrays = [columns[index].values for index in kept]
    span = find_filled_span(arrays)
    empty_count = length - (span.stop - span.start)
    arrays, interpolated_count = fill_missing_samples(
        names, [a[span] for a in arrays] if empty_count else arrays, options.max_missing_fraction
    )

    def read_span(start: int, stop: int) -> np.ndarray:
        return np.stack([values[start:stop] for values in arrays], dtype=float)

    speeds = (
        compute_median_rpm(c) for c, role in zip(columns, roles, strict=True) if role == "rpm"
    )
    name_counts = Counter(column.name for column in columns)
    start_times = [get_start_time(columns[i], rate.hz) for i in axis_rates if roles[i] == "time"]
    start_times.append(columns[reference].start_time)
    return Signal(
        samples=make_lazy_signal(len(kept), length - empty_count, read_span),
        names=names,
        units=tuple(columns[index].unit or None for index in kept),
        sample_rate=rate.hz,
        left_out=tuple(
            qualify_name(column, name_counts[column.name] > 1) or f"column {index + 1}"
            for index, column in enumerate(columns)
            if index not in kept and index not in used_axes and (column.name or len(column.values))
        )
        + (f"{empty_count:,} empty samples at the start or end",) * bool(empty_count),
        rate_source=rate.source,
        is_rate_exact=rate.is_exact,
        rpm=next(filter(None, speeds), columns[reference].stated_rpm),
        interpolated_count=interpolated_count,
        start_time=max((start for start in start_times if start is not None), default=None),
    )


def _assign_roles(
    file_columns: Sequence[Column], options: ReadOptions
) -> tuple[list[Column], list[Role], list[int]]:
    """Return the columns with any split clock appended, their roles, and the requested indices."""
    columns = list(file_columns)
    roles = classify_columns(columns)
    if clock := find_split_clock(columns):
        roles = ["auxiliary" if i in clock[0] else role for i, role in enumerate(roles)]
        columns.append(clock[1])
        roles.append("time")
    check_wide_format(columns, roles)
    for index, column in enumerate(columns):  # an unnamed column is requested as it is listed
        numbered = column._replace(name=column.name or f"column {index + 1}")
        columns[index] = numbered if _is_requested(numbered, options) else column
    # Case is ignored, unless it distinguishes two columns such as `x` and its transform `X`.
    exact_names = {c.name.casefold() for c in columns if c.name in options.channels}
    requested = [
        index
        for index, column in enumerate(columns)
        if column.values.dtype.kind in "iufb"
        and _is_requested(column, options)
        and (column.name in options.channels or column.name.casefold() not in exact_names)
    ]
    spectra = find_spectrum_columns(columns, roles, requested)
    roles = ["frequency" if i in spectra else role for i, role in enumerate(roles)]
    if spectra:  # a much shorter array beside a spectrum holds settings, not its waveform
        min_length = max(len(columns[index].values) for index in spectra) / 16
        is_short = [len(column.values) < min_length for column in columns]
        roles = ["auxiliary" if is_short[i] and r == "sensor" else r for i, r in enumerate(roles)]
    levels = find_level_columns(columns, roles)
    roles = ["auxiliary" if i in levels else role for i, role in enumerate(roles)]
    return columns, roles, [index for index in requested if index not in spectra]


def _is_requested(column: Column, options: ReadOptions, *, qualified_only: bool = False) -> bool:
    """Numbers in `options.channels` count the channels, so they match no column here."""
    names = {normalize_name(name) for name in options.channels if not name.isdecimal()} - {""}
    return bool(names) and (
        normalize_name(qualify_name(column)) in names
        or (not qualified_only and normalize_name(column.name) in names)
    )


def _make_no_sensor_error(columns: Sequence[Column], roles: Sequence[Role]) -> MotordiagError:
    if complex_names := [c.name for c in columns if c.values.dtype.kind == "c"]:
        return MotordiagError(
            f"has complex numbers in {complex_names[0]!r}, so it {SPECTRUM_MESSAGE}"
        )
    if "frequency" in roles:
        return MotordiagError(SPECTRUM_MESSAGE)
    names = [c.name for c, role in zip(columns, roles, strict=True) if c.name and role != "text"]
    if not names:
        return MotordiagError("holds no samples. Export the recording as columns of numbers.")
    return MotordiagError(
        f"has no vibration, current or flux column, only {', '.join(names[:8])}. "
        "Export the sensor's column, or name one of these in the `channels` option."
    )


def _select_time_axis(index: int, columns: Sequence[Column], axis_rates: dict[int, Rate]) -> int:
    """Return the index of the best axis for column `index`, or -1. Ties go to the preceding one."""

    def rank_axis(axis: int) -> tuple[bool, bool, bool, bool, int]:
        rate, is_in_group = axis_rates[axis], columns[axis].group == columns[index].group
        proximity = axis if axis < index else -1 - axis
        return bool(rate.hz), is_in_group, rate.is_exact, bool(rate.source), proximity

    return max(axis_rates, key=rank_axis, default=-1)


def _is_same_rate(first: Rate, second: Rate) -> bool:
    return math.isclose(first.hz or 0, second.hz or 0, rel_tol=MAX_EXACT_ERROR)


def _make_unique_names(columns: Sequence[Column], options: ReadOptions) -> tuple[str, ...]:
    name_counts = Counter(column.name for column in columns)
    names: list[str] = []
    for number, column in enumerate(columns, start=1):
        with_group = name_counts[column.name] > 1 or _is_requested(
            column, options, qualified_only=True
        )
        name = qualify_name(column, with_group) if column.name else f"ch{number}"
        names.append(f"{name}_{number}" if name in names else name)
    return tuple(names)

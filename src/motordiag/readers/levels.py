"""Columns that only their values identify as no sensor: levels, spectra and channel keys."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.columns import HEAD_SAMPLES, Column, Role, is_zero_centred
from motordiag.readers.units import infer_sensor, is_velocity_or_displacement
from motordiag.readers.vocabulary import (
    CHANNEL_KEY_NAME,
    SENSOR_NAME,
    TIME_UNITS,
    has_word,
    normalize_name,
    split_words,
)

KEY_ROWS = 64  # the rows in which a channel key must cycle
_MIN_SAMPLES = 64  # fewer do not distinguish a level from a waveform
_BLOCK_COUNT = 8


class _Profile(NamedTuple):
    """Statistics of the first samples of a column, in its unit."""

    column: Column
    offset: float  # the magnitude of the mean
    deviation: float
    is_slow: bool  # held for many samples, or dominated by a trend

    @property
    def is_level(self) -> bool:
        return self.offset > (3 if self.is_slow else 100) * self.deviation


def find_level_columns(columns: Sequence[Column], roles: Sequence[Role]) -> set[int]:
    """Return the indices of the presumed sensors that hold a level, such as a speed or a load.

    A level has a large mean and is slow, stepwise or nearly constant, beside a column of its
    length that oscillates. Stuck and biased sensors have such values too, so a column is kept if
    its name, its unit or its similarity to an oscillating column indicates a sensor.
    """
    indices_by_length = defaultdict(list)
    for index, (column, role) in enumerate(zip(columns, roles, strict=True)):
        if role == "sensor" and len(column.values) >= _MIN_SAMPLES:
            indices_by_length[len(column.values)].append(index)
    levels = set()
    for indices in indices_by_length.values():
        candidates = [index for index in indices if not _is_declared_sensor(columns[index])]
        if len(indices) < 2 or not candidates:
            continue
        profiles = {index: _compute_profile(columns[index]) for index in indices}
        fast = {i: p for i, p in profiles.items() if p.deviation and not p.is_slow}
        waveforms = [p for i, p in fast.items() if not p.is_level or i not in candidates]
        if fast and not waveforms:  # all sensors are biased
            waveforms = [min(fast.values(), key=lambda p: p.offset / p.deviation)]
        levels |= {
            index
            for index in candidates
            if waveforms
            and profiles[index].is_level
            and not any(_is_similar_sensor(profiles[index], other) for other in waveforms)
        }
    return levels


def _is_declared_sensor(column: Column) -> bool:
    return bool(
        infer_sensor(column.unit)
        or is_velocity_or_displacement(column.unit)
        or has_word(column.name, SENSOR_NAME)
    )


def _compute_profile(column: Column) -> _Profile:
    values = np.asarray(column.values[:HEAD_SAMPLES], float)
    values = values[np.isfinite(values)]
    if len(values) < _BLOCK_COUNT:
        return _Profile(column, 0, 0, is_slow=False)
    is_held = 10 * np.count_nonzero(values[1:] != values[:-1]) < len(values)
    deviation = float(values.std()) if np.ptp(values) else 0
    blocks = values[: len(values) // _BLOCK_COUNT * _BLOCK_COUNT].reshape(_BLOCK_COUNT, -1)
    is_slow = bool(is_held or blocks.mean(axis=1).std() > 0.9 * deviation)
    return _Profile(column, abs(float(values.mean())), deviation, is_slow)


def _is_similar_sensor(level: _Profile, waveform: _Profile) -> bool:
    """Return whether `level` may be a stuck or biased sensor of the same type as `waveform`."""
    if level is waveform:
        return True
    if level.column.unit or waveform.column.unit:
        return level.column.unit == waveform.column.unit
    name = level.column.name
    is_generic = len(name) <= 1 or split_words(name) == split_words(waveform.column.name)
    if level.is_slow and level.deviation:
        return is_generic and level.offset < 2 * waveform.offset < 4 * level.offset
    if is_generic and level.offset <= 10 * (waveform.offset + 2 * waveform.deviation):
        return True
    # Gravity biases one axis of an accelerometer: by 1 g or 9.81 m/s², or by a number of counts
    # that is seldom 1,000 times the noise.
    has_similar_deviation = 0.1 < level.deviation / waveform.deviation < 10
    return has_similar_deviation and level.offset < max(10.5, 1000 * level.deviation)


def find_spectrum_columns(
    columns: Sequence[Column], roles: Sequence[Role], requested: Sequence[int]
) -> set[int]:
    """Return the indices of the presumed sensors that belong to a spectrum.

    Those are complex, or as long as a complex column or a frequency axis. A waveform of that
    length needs to oscillate around zero and, beside a frequency axis, to have a time axis or to
    be in `requested`.
    """
    time_lengths, frequency_lengths = (
        {len(column.values) for column, role in zip(columns, roles, strict=True) if role == axis}
        for axis in ("time", "frequency")
    )
    complex_lengths = {len(c.values) for c in columns if c.values.dtype.kind == "c"}

    def is_waveform(index: int) -> bool:
        values = columns[index].values
        if values.dtype.kind == "c":
            return False
        is_timed, is_requested = len(values) in time_lengths, index in requested
        if len(values) in frequency_lengths and not (is_timed or is_requested):
            return False
        is_confirmed = is_requested and (is_timed or len(values) not in frequency_lengths)
        head = values[:HEAD_SAMPLES]  # a magnitude with sharp peaks has a small mean too
        return is_confirmed or (is_zero_centred(head) and bool(np.nanmin(head) < 0))

    return {
        index
        for index, (column, role) in enumerate(zip(columns, roles, strict=True))
        if role == "sensor"
        and len(column.values) in frequency_lengths | complex_lengths
        and not is_waveform(index)
    }


def check_wide_format(columns: Sequence[Column], roles: Sequence[Role]) -> None:
    """Raise if a column cycles through channel keys, so that the rows interleave channels."""
    axes = [c.values[:KEY_ROWS] for c, role in zip(columns, roles, strict=True) if role == "time"]
    for column in columns:
        keys = column.values[:KEY_ROWS].tolist() if column.values.dtype.kind in "OSUiuf" else []
        if not (period := _find_key_period(keys)):
            continue
        # A quantized waveform may cycle too, but its time advances within a cycle.
        if (
            isinstance(keys[0], str | bytes)
            or CHANNEL_KEY_NAME.fullmatch(normalize_name(column.name))
            or any(len(t) > period and t[0] == t[period - 1] != t[period] for t in axes)
        ) and not TIME_UNITS.get(column.unit or normalize_name(column.name)):
            raise _make_long_format_error(column.name, keys[:period])


def check_channel_keys(name: str, keys: Sequence[str]) -> None:
    """Raise if `keys`, the first cells of the text column `name`, cycle through channels."""
    if period := _find_key_period(keys):
        raise _make_long_format_error(name, keys[:period])


def _find_key_period(keys: Sequence[object]) -> int:
    """Return the number of distinct `keys` if they repeat in a fixed order, or else 0."""
    period = len(set(map(str, keys)))
    is_cyclic = 1 < period <= len(keys) / 4 and keys[period:] == keys[:-period]
    return period if is_cyclic else 0


def _make_long_format_error(name: str, keys: Sequence[object]) -> MotordiagError:
    return MotordiagError(
        f"is in long format: {f'the column {name!r}' if name else 'a column'} cycles through "
        f"{', '.join(map(str, keys[:4]))}, so its rows interleave channels. "
        "Pivot it to one column per channel."
    )

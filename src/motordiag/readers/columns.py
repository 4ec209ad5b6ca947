"""The role of each column of a file: a sensor, an axis, or an auxiliary quantity."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers import vocabulary
from motordiag.readers.rates import MAX_EXACT_ERROR, MAX_PLAUSIBLE_HZ, MIN_PLAUSIBLE_HZ, Rate
from motordiag.readers.timing import SECONDS_PER_DAY, estimate_rate_from_times, is_ramp
from motordiag.readers.vocabulary import (
    COUNTER_NAME,
    RATE_UNITS,
    RPM_UNIT,
    SPEED_UNITS,
    TIME_NAME,
    TIME_UNITS,
    has_word,
    normalize_name,
)

type Role = Literal["sensor", "time", "counter", "frequency", "rate", "rpm", "auxiliary", "text"]

HEAD_SAMPLES = 100_000  # the values by which a column is classified
_POSSIBLE_TIME_NAME = re.compile(r"t?|ts|x(axis)?|.*\d")  # the last is a column that is numbered
_DAY_NUMBER_RANGES = ((30_000, 60_000), (720_000, 760_000))  # Excel's and MATLAB's, about 1980-2070
_UNIX_SECONDS = (1e9, 4e9)
_MAX_CLOCK_FIELDS = 8


@dataclass(frozen=True)
class LazyColumn:
    """An array (samples,) on disk that supports only `len`, `dtype` and slices."""

    read: Callable[[int, int], np.ndarray]  # (start, stop) → values
    length: int
    dtype: np.dtype

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, span: slice) -> np.ndarray:
        return self.read(*span.indices(self.length)[:2])


class Column(NamedTuple):
    """One column of a file, with what the file states about it."""

    name: str  # empty if the file gives none
    values: np.ndarray | LazyColumn  # (samples,)
    unit: str | None = None
    rate: Rate = Rate()
    group: str = ""  # the sheet, struct or TDMS group, which distinguishes equal names
    start_time: float | None = None  # seconds since any epoch that the whole file shares
    stated_rpm: float | None = None  # the shaft speed in the file's metadata


def make_text_column(name: str) -> Column:
    """Return a column without numbers, which is only listed as left out."""
    return Column(name, np.array([], dtype=str))


def classify_columns(columns: Sequence[Column]) -> list[Role]:
    """Return the role of each column.

    A name alone seldom decides, because `T` may be a phase, `X` a direction and `DE_time` a
    waveform: the values have to fit the role too.
    """
    counts = Counter(len(column.values) for column in columns)
    open_lengths = {length for length, count in counts.items() if count > 1}  # no axis is known yet
    roles: list[Role] = []
    for column in columns:
        length = len(column.values)
        role = _classify_column(
            column, is_first=length in open_lengths, is_alone=counts[length] == 1
        )
        if role in ("sensor", "time"):
            open_lengths.discard(length)
        roles.append(role)
    return roles


def find_split_clock(columns: Sequence[Column]) -> tuple[range, Column] | None:
    """Return the indices of adjacent columns that form one clock, and that clock, or None.

    The fields are hour, minute, second and optionally a fraction of a second; or a timestamp in
    whole seconds and its fraction. Date fields before an hour are included.
    """
    for index in reversed(range(min(_MAX_CLOCK_FIELDS, len(columns) - 1))):
        if not (whole := _combine_clock_fields(columns, index)):
            continue
        start, seconds = whole
        candidates = [(index + 1, seconds)] if start < index else []
        if (fraction := _convert_fraction(columns[index + 1], seconds)) is not None:
            candidates.insert(0, (index + 2, seconds - seconds[0] + fraction))
        for stop, clock in candidates:
            if is_ramp(clock):
                return range(start, stop), Column("clock", clock, "s")
    return None


def _combine_clock_fields(columns: Sequence[Column], index: int) -> tuple[int, np.ndarray] | None:
    """Return the index of the first field, and the seconds, if column `index` may hold seconds."""
    column = columns[index]
    values, length = column.values, len(column.values)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iufmM" or length < 8:
        return None
    if values.dtype.kind in "mM":
        seconds = (values - values[0]) / np.timedelta64(1, "s")
        return (index, seconds) if _is_clock_field(seconds, length) else None
    start = index
    while start and _is_clock_field(columns[start - 1].values, length):
        start -= 1
    has_hours = index - start >= 2
    if has_hours or (start < index and normalize_name(columns[start].name).startswith("min")):
        hours = columns[index - 2].values[:].astype(float) if has_hours else np.zeros(length)
        minutes = columns[index - 1].values[:].astype(float)
        if hours.max() < 24 and minutes.max() < 60 and 0 <= values.min() <= values.max() < 61:
            period = SECONDS_PER_DAY if has_hours else 3600
            return start, np.unwrap(3600 * hours + 60 * minutes + values, period=period)
    is_count = TIME_UNITS.get(normalize_name(column.name)) == 1 or values[0] > _UNIX_SECONDS[0]
    return (index, values.astype(float)) if is_count and _is_clock_field(values, length) else None


def _convert_fraction(column: Column, seconds: np.ndarray) -> np.ndarray | None:
    """Return `column` in seconds if it may hold the fractions of the whole `seconds`."""
    if column.values.dtype.kind not in "iuf" or len(column.values) != len(seconds):
        return None
    values = column.values[:].astype(float)
    # A fraction restarts when the second changes, whereas elapsed time keeps rising.
    if np.any(seconds % 1) or (np.ptp(seconds) > 0 and np.diff(values).min() >= 0):
        return None
    scale = TIME_UNITS.get(_get_unit(column) or normalize_name(column.name))
    return np.asarray(
        values * (scale or next((s for s in (1, 1e-3, 1e-6) if values.max() * s <= 1), 1e-9))
    )


def measure_rate(axis: Column, role: Role) -> Rate:
    """Return the rate that a time or counter column gives. Gaps in either raise an error."""
    values = axis.values[:]
    if values.dtype.kind in "mM":
        values = (values - values[0]) / np.timedelta64(1, "s")
        axis = axis._replace(values=values, unit="s")
    if not (is_finite := np.isfinite(values)).all():
        raise MotordiagError(
            f"its time or sample-number column has a missing value at sample "
            f"{is_finite.argmin() + 1:,}. Cut the recording there, or export it again."
        )
    if role == "counter" and (period := float(values.max()) + 1) in (2**8, 2**16):
        values = np.unwrap(values.astype(float), period=period)
    per_unit, uncertainty = estimate_rate_from_times(values)
    if role == "counter" or per_unit is None:
        return Rate()
    source = f"the column `{axis.name}`" if vocabulary.split_words(axis.name) else "the time column"
    name, unit = normalize_name(axis.name), _get_unit(axis)
    if seconds := TIME_UNITS.get(unit or name):
        return Rate(float(f"{per_unit / seconds:.12g}"), source, uncertainty <= MAX_EXACT_ERROR)
    is_named = has_word(axis.name, TIME_NAME) or TIME_NAME.fullmatch(name)
    if unit or not (is_named or _POSSIBLE_TIME_NAME.fullmatch(name)):
        return Rate()
    first = float(values[0])
    for seconds in (1, 1e-3, 1e-6, 1e-9):
        if _UNIX_SECONDS[0] < first * seconds < _UNIX_SECONDS[1]:
            return Rate(float(f"{per_unit / seconds:.12g}"), f"{source}, taken as Unix time")
    hz, unit = per_unit, "seconds"
    if any(low < first < high for low, high in _DAY_NUMBER_RANGES) and per_unit > 1:
        hz = estimate_rate_from_times((values - first) * SECONDS_PER_DAY)[0] or 0
        unit = "days"
    if MIN_PLAUSIBLE_HZ <= hz <= MAX_PLAUSIBLE_HZ and np.any(np.diff(values[:HEAD_SAMPLES]) % 1):
        return Rate(hz, f"{source}, taken as {unit}")
    return Rate(None, f"{source} has no unit")


def get_start_time(axis: Column, rate_hz: float | None) -> float | None:
    """Return the first value of a time column as `Signal.start_time`, or None if it is relative."""
    first = axis.values[:1][0]
    if axis.values.dtype.kind in "mM":
        since_epoch = first - np.datetime64("1970-01-01") if first.dtype.kind == "M" else first
        return float(since_epoch / np.timedelta64(1, "s"))
    # The rate gives the unit, so that an uptime in microseconds is not taken as Unix seconds.
    length = len(axis.values)
    units_per_second = float(axis.values[length - 1 :][0] - first) / length * (rate_hz or 0)
    starts = (float(first) / n for n in (1, 1e3, 1e6, 1e9) if 0.5 < units_per_second / n < 2)
    return next((s for s in starts if _UNIX_SECONDS[0] < s < _UNIX_SECONDS[1]), None)


def compute_median_rpm(column: Column) -> float | None:
    """Return the median speed in rpm of a column with the role `rpm`, or None at standstill."""
    rpm = abs(float(np.nanmedian(column.values[:]))) * SPEED_UNITS.get(_get_unit(column), 1)
    return rpm if 0 < rpm < np.inf else None


def is_zero_centred(values: np.ndarray) -> bool:
    """Return whether `values` oscillate around zero, as a waveform does and a level does not."""
    return bool(abs(np.nanmean(values, dtype=float)) < 0.5 * np.nanstd(values, dtype=float))


def _get_unit(column: Column) -> str:
    return (column.unit or "").casefold()


def _classify_column(column: Column, *, is_first: bool, is_alone: bool) -> Role:
    kind = column.values.dtype.kind
    if kind not in "iufcmMb" or not len(column.values):
        return "text"
    if kind in "mM":
        return "time"
    if kind in "bc":
        return "auxiliary" if kind == "b" else "sensor"
    values = column.values[:HEAD_SAMPLES]
    axis_role = _classify_axis(column, values, is_first=is_first, is_alone=is_alone)
    return axis_role or _classify_quantity(column, values, is_alone=is_alone)


def _classify_axis(
    column: Column, values: np.ndarray, *, is_first: bool, is_alone: bool
) -> Role | None:
    name, unit = normalize_name(column.name), _get_unit(column)
    if TIME_NAME.fullmatch(name) and not is_alone:
        # Analysers title a waveform `Time`, as opposed to `Spectrum`.
        is_waveform = column.rate.hz and 4 * np.count_nonzero(values[1:] < values[:-1]) > len(
            values
        )
        return None if is_waveform else "time"
    if vocabulary.RATE_NAME.fullmatch(name) and np.ptp(values) == 0:
        return "rate"
    if not is_ramp(values):
        return None
    if unit in TIME_UNITS or name in TIME_UNITS:
        return "time"
    if COUNTER_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(unit):
        return "counter"
    if name == "t" or TIME_NAME.fullmatch(name) or has_word(column.name, TIME_NAME):
        return "time" if name != "t" or not unit else None
    if vocabulary.FREQUENCY_NAME.fullmatch(name) or unit in RATE_UNITS:
        return None if has_word(column.name, vocabulary.SPEED_NAME) else "frequency"
    if RPM_UNIT.fullmatch(unit) or is_alone or _is_rpm_name(column.name):
        return None
    steps = np.diff(values.astype(float))
    if steps[0] == 1 and np.median(steps) == 1 and (is_first or len(steps) >= 20):
        return "counter"
    if unit:
        return None
    units_per_second = steps.mean() * (column.rate.hz or 0)
    if column.rate.hz and all(abs(units_per_second / n - 1) > 0.02 for n in (1, 1e3, 1e6, 1e9)):
        return None
    # A sensor may drift upwards, so a column that is not the first must be a straight line.
    is_straight = len(steps) >= 20 and np.ptp(np.cumsum(steps - steps.mean())) <= 2 * steps.mean()
    return "time" if is_first or is_straight else None


def _classify_quantity(column: Column, values: np.ndarray, *, is_alone: bool) -> Role:
    name, unit = column.name, _get_unit(column)
    if RPM_UNIT.fullmatch(unit) or (not unit and "/" in name and RPM_UNIT.fullmatch(name)):
        return "rpm"
    if vocabulary.TEMPERATURE_UNIT.fullmatch(unit):
        return "auxiliary"
    is_speed = has_word(name, vocabulary.SPEED_NAME) or _is_rpm_name(name)
    if is_speed and (unit in SPEED_UNITS or (not unit and _is_rpm_name(name))):
        return "sensor" if is_zero_centred(values) else "rpm"
    if is_alone or re.fullmatch(r"(?i)[mcu]?(m|in)/s.*|g|a", unit):
        return "sensor"
    if has_word(name, vocabulary.AUXILIARY_NAME):
        return "auxiliary"
    if is_speed or has_word(name, vocabulary.TEMPERATURE_NAME):
        return "sensor" if is_zero_centred(values) else "auxiliary"
    if has_word(name, vocabulary.DISCRETE_NAME) and not unit and not np.any(values % 1 > 0):
        return "auxiliary" if len(np.unique(values)) <= max(16, len(values) / 50) else "sensor"
    is_bit = not unit and len(values) >= 20 and values[0] in (0, 1) and values.max() == 1
    return "auxiliary" if is_bit and np.isin(values, (0, 1)).all() else "sensor"


def _is_rpm_name(name: str) -> bool:
    """`vibration_1800rpm` names an operating point, and not the quantity in the column."""
    return has_word(name, vocabulary.RPM_NAME) and not re.search(r"(?i)\d{3}[ _]?rpm", name)


def _is_clock_field(values: np.ndarray | LazyColumn, length: int) -> bool:
    """Return whether `values` are `length` non-negative integers that seldom change."""
    if (
        not isinstance(values, np.ndarray)
        or values.dtype.kind not in "iuf"
        or len(values) != length
    ):
        return False
    if (
        values[0] < 0
        or not float(values[0]).is_integer()
        or np.count_nonzero(np.diff(values[:8])) > 2
    ):
        return False
    values = values[:HEAD_SAMPLES]
    return bool(4 * np.count_nonzero(np.diff(values)) < len(values) and not np.any(values % 1))

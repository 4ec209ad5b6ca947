"""Time columns → sample rates. Jitter and rounding are tolerated; gaps are errors."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motordiag.errors import MotordiagError
from motordiag.readers.rates import round_within_tolerance

SECONDS_PER_DAY = 86_400
_MAX_FIT_POINTS = 20_000
_MAX_START_TIME = 7.25e9  # seconds since 1970; nanoseconds overflow int64 at 9.2e9
_CATCH_UP_SAMPLES = 32  # within which a late timestamp must return to its schedule
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)(?::(\d+))? ?([ap]m)?", re.IGNORECASE)


def estimate_rate_from_times(times: np.ndarray) -> tuple[float | None, float]:
    """Return the samples per unit of `times`, shape (samples,), and its relative uncertainty.

    The rate is the roundest number within that uncertainty, or None if the clock ticks less than
    twice. Gaps, repeats and steps back raise `MotordiagError`.
    """
    times = (times - times[0]).astype(float, copy=False)
    steps = np.diff(times)
    if not len(steps):
        return None, math.inf
    min_step = steps.min()
    if min_step < 0:
        raise _make_sampling_error("runs backwards", int(steps.argmin()))
    is_regular = steps.max() < 1.5 * min_step
    is_coarse = min_step == 0 and np.count_nonzero(steps == 0) >= max(
        min(3, len(steps)), len(steps) / 50
    )
    if is_coarse:  # only the ticks of a coarse clock say when a sample was taken
        indices = np.flatnonzero(steps) + 1
    else:
        indices = np.arange(0, len(times), (len(times) // _MAX_FIT_POINTS | 1) if is_regular else 1)
    if len(indices) < 2:
        return None, math.inf
    step, residual_range = _fit_line(indices, times[indices])
    if is_coarse:
        _check_ticks(indices, steps[indices - 1], step, residual_range)
    elif not is_regular:
        _check_steps(times, steps, step, residual_range)
    duration = step * float(indices[-1] - indices[0])
    uncertainty = residual_range / duration * min(1, 4 / math.sqrt(len(indices))) + 1e-9
    return round_within_tolerance(1 / step, tolerance=uncertainty), uncertainty


def is_ramp(values: np.ndarray) -> bool:
    """Return whether `values`, shape (samples,), rise in similar steps, apart from a few gaps."""
    if np.count_nonzero(np.diff(values[:32].astype(float)) < 0) > 3:  # most sensors end here
        return False
    steps = np.diff(values[:100_000].astype(float))
    increments = steps[steps > 0]
    if len(increments) < 2 or np.count_nonzero(steps < 0) > max(
        len(increments) / 50, len(increments) > 20
    ):
        return False
    typical = np.partition(increments, len(increments) // 2)[len(increments) // 2]
    relative_tolerance = 0.5 if len(increments) >= 20 else 0.01  # a few samples rise by chance
    is_typical = np.abs(increments - typical) <= relative_tolerance * typical
    return bool(2 * np.count_nonzero(is_typical) > len(increments))


def parse_timestamps(cells: Sequence[str]) -> np.ndarray:
    """Return `cells` as timedelta64 since 1970, or since midnight without a date: (samples,).

    Only ISO dates are parsed in every cell. For other formats the time of day gives the steps, so
    they do not depend on whether 01/02 is in January.
    """
    texts = [cell.strip().replace(",", ".") for cell in cells]
    try:
        moments = list(map(datetime.fromisoformat, texts))
        seconds = np.array([(moment - moments[0]).total_seconds() for moment in moments])
    except ValueError, TypeError:
        seconds = np.array([parse_clock_time(text) for text in texts])
    if np.isnan(seconds).any():
        index = int(np.isnan(seconds).argmax())
        raise MotordiagError(
            f"sample {index + 1:,}: {cells[index][:40]!r} is not a time. "
            "Correct it, or cut the recording there."
        )
    # `59:59.9`, as Excel shortens a timestamp, wraps around every hour.
    period = 3600 if texts[0].count(":") == 1 and "." in texts[0][-7:] else SECONDS_PER_DAY
    seconds[1:] += np.cumsum(np.diff(seconds) < -0.9 * period) * period
    start = _parse_start_time(texts[0]) if period == SECONDS_PER_DAY else 0
    elapsed_ns = np.asarray(np.round((seconds - seconds[0]) * 1e9), np.int64)
    return (elapsed_ns + 1000 * round(start * 1e6)).astype("m8[ns]")


def _parse_start_time(text: str) -> float:
    """Return the seconds since 1970 of `text`; since midnight if it has no date up to 2200."""
    if not (clock := _CLOCK.search(text)):
        return 0
    seconds = parse_clock_time(text)
    with suppress(ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(text)
            start = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            from dateutil import parser

            date = text[: clock.start()].strip(" ._Tt")
            day = parser.parse(date, dayfirst=bool(re.match(r"\d\d?\.", date)))
            start = day.replace(tzinfo=UTC).timestamp() + seconds
        if 0 < start < _MAX_START_TIME:
            return start
    return seconds


def parse_clock_time(text: str) -> float:
    """Return the seconds since midnight of the time of day in `text`, or NaN if it has none."""
    if not (match := _CLOCK.search(text)):
        return math.nan
    hours = int(match[1] or 0)
    if match[5]:
        hours = hours % 12 + 12 * (match[5].lower() == "pm")
    fraction = float(f"0.{match[4]}") if match[4] else 0  # some loggers write 10:00:00:125
    return 3600 * hours + 60 * int(match[2]) + float(match[3]) + fraction


def _fit_line(indices: np.ndarray, times: np.ndarray) -> tuple[float, float]:
    """Return the least-squares time per sample, and the range of the residuals."""
    centred = indices - indices.mean()
    step = centred @ (times - times.mean()) / (centred @ centred)
    return float(step), float(np.ptp(times - step * centred))


def _check_steps(times: np.ndarray, steps: np.ndarray, step: float, residual_range: float) -> None:
    typical = np.median(steps)
    deviations = np.abs(steps - typical)
    jitter = min(3 * np.quantile(deviations, 0.75), 1.1 * step)
    is_outlier = deviations > max(0.6 * typical, jitter)
    outliers = np.flatnonzero(is_outlier)
    # 960 Hz rounded to milliseconds has occasional double steps, yet stays on its line.
    is_doubled = len(outliers) >= 3 and (steps[outliers] > typical).all()
    is_rounded = is_doubled and max(residual_range, deviations.max()) <= 1.1 * typical
    if is_rounded or not len(outliers):
        return
    # A late timestamp catches up with the schedule, whereas a lost sample shifts it for good.
    step = steps[~is_outlier].mean()
    delays = np.pad(times - step * np.arange(len(times)), _CATCH_UP_SAMPLES, constant_values=np.inf)
    windows = sliding_window_view(delays, _CATCH_UP_SAMPLES)
    shifts = windows[outliers + 1 + _CATCH_UP_SAMPLES].min(axis=1) - windows[outliers + 1].min(
        axis=1
    )
    if (is_shifted := np.abs(shifts) > 0.5 * step).any():
        index = int(outliers[is_shifted.argmax()])
        raise _make_sampling_error(
            "has a gap" if steps[index] > typical else "repeats itself", index
        )


def _check_ticks(
    indices: np.ndarray, ticks: np.ndarray, step: float, residual_range: float
) -> None:
    tick = np.quantile(ticks, 0.99, method="lower")
    if ticks.max() > 1.5 * tick + step or residual_range > tick + step:
        excess = np.abs(ticks[1:] - step * np.diff(indices))
        raise _make_sampling_error("has a gap", int(indices[excess.argmax() + 1]) - 1)


def _make_sampling_error(cause: str, index: int) -> MotordiagError:
    return MotordiagError(
        f"its time or sample-number column {cause} after sample {index + 1:,}. "
        "Split the recording there, or export it again evenly sampled."
    )

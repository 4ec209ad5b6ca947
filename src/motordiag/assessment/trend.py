"""The `trend` check: whether the deviation from the baseline rises over time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import takewhile

import numpy as np

from motordiag.assessment.findings import Finding, make_finding
from motordiag.assessment.limits import TrendLimits

SECONDS_PER_DAY = 86_400
MAX_FIT_POINTS = 32  # longer intervals are subsampled, as the fit is quadratic in its points


@dataclass(frozen=True)
class TrendPoint:
    """One recording in a sensor's history."""

    time: datetime
    deviation: float  # from the baseline, in standard deviations
    is_flagged: bool  # whether any check of the recording warns or alarms


def format_time(moment: datetime) -> str:
    """Return the date, with hours and minutes unless it is midnight."""
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M}"


def check_trends(points: Sequence[TrendPoint], limits: TrendLimits) -> list[Finding]:
    """Return a finding for each of `points`, which are in order of time, from it and earlier ones.

    The slope is the Theil–Sen estimate, in standard deviations per day. Intervals of the last 4, 8,
    16, … points are tested in turn, so that both a sudden and a slow rise show.
    """
    days = np.array([point.time.timestamp() for point in points]) / SECONDS_PER_DAY
    deviations = np.array([point.deviation for point in points])
    findings, flagged_count = [], 0
    for index, point in enumerate(points):
        flagged_count = flagged_count + 1 if point.is_flagged else 0
        note = ""
        if flagged_count >= limits.lasting_recordings:
            start = format_time(points[index + 1 - flagged_count].time)
            note = f" The first lasting warning was on {start}."
        findings.append(_check_trend(days[: index + 1], deviations[: index + 1], limits, note))
    return findings


@dataclass(frozen=True)
class _Fit:
    slope: float  # standard deviations per day
    duration: float  # days
    is_rising: bool  # significantly, and still at the interval's end

    @property
    def rise(self) -> float:
        return self.slope * self.duration


def _check_trend(
    days: np.ndarray, deviations: np.ndarray, limits: TrendLimits, note: str
) -> Finding:
    time_count = 1 + np.count_nonzero(np.diff(days))
    if time_count < limits.min_recordings:
        detail = (
            f"A trend needs {limits.min_recordings} recordings with a `time` and a baseline, and "
            f"there are {time_count} up to this one.{note}"
        )
        return make_finding("trend", "unknown", detail)

    fits = list(_fit_intervals(days, deviations, limits))
    rising = [fit for fit in fits if fit.is_rising]
    if fit := next((fit for fit in rising if fit.rise > limits.min_rise), None):
        detail = f"Rising: {_describe_rise(fit)}.{note}"
        limit = limits.min_rise / fit.duration
        return make_finding("trend", "warning", detail, value=fit.slope, limit=limit)
    if deviations[-1] - np.median(deviations[-limits.min_recordings : -1]) > limits.min_rise:
        detail = f"The deviation has jumped. Record again to tell a step from a rise.{note}"
        return make_finding("trend", "unknown", detail, value=fits[0].slope)
    if fit := next((fit for fit in rising if fit.rise > limits.min_rise / 2), None):
        detail = f"Drifting: {_describe_rise(fit)}, which is within the limit.{note}"
        limit = limits.min_rise / fit.duration
        return make_finding("trend", "normal", detail, value=fit.slope, limit=limit)
    fit = [fits[0], *takewhile(lambda fit: abs(fit.rise) < limits.min_rise / 2, fits)][-1]
    direction = "Falling" if fit.rise < -limits.min_rise else "Steady"
    detail = f"{direction} over the last {_format_duration(fit.duration)}.{note}"
    return make_finding("trend", "normal", detail, value=fit.slope)


def _fit_intervals(days: np.ndarray, deviations: np.ndarray, limits: TrendLimits) -> Iterator[_Fit]:
    """Yield fits to the last `min_recordings` points, twice as many, and so on up to all."""
    count = limits.min_recordings
    while count < 2 * len(days):
        interval_days, interval = days[-count:], deviations[-count:]
        later_days, later = interval_days[len(interval) // 2 :], interval[len(interval) // 2 :]
        slope, z_score = _fit_slope(interval_days, interval)
        # A step to a plateau is significant too, so the later half must still rise; and one high
        # value is no trend, so the value before the last must have risen.
        later_rise = _fit_slope(later_days, later)[0] * np.ptp(later_days)
        is_sustained = min(later_rise, interval[-2] - interval.min()) > limits.min_rise / 4
        is_recent_step = (
            count == limits.min_recordings and later.min() - interval.min() > limits.min_rise
        )
        if duration := float(np.ptp(interval_days)):
            yield _Fit(
                slope, duration, is_recent_step or (z_score > limits.min_z_score and is_sustained)
            )
        count *= 2


def _describe_rise(fit: _Fit) -> str:
    return f"{fit.rise:.1f} σ further from the baseline in {_format_duration(fit.duration)}"


def _fit_slope(days: np.ndarray, deviations: np.ndarray) -> tuple[float, float]:
    """Return the Theil–Sen slope per day and the Mann–Kendall z-score; zeros without two times."""
    indices = np.linspace(0, len(days) - 1, min(len(days), MAX_FIT_POINTS)).round().astype(int)
    intervals = np.subtract.outer(days[indices], days[indices])
    is_later = intervals > 0
    if not is_later.any():
        return 0.0, 0.0
    rises = np.subtract.outer(deviations[indices], deviations[indices])[is_later]
    count = len(indices)
    variance = count * (count - 1) * (2 * count + 5) / 18
    return float(np.median(rises / intervals[is_later])), float(
        np.sign(rises).sum() / np.sqrt(variance)
    )


def _format_duration(days: float) -> str:
    if days >= 2:
        return f"{days:.0f} days"
    return f"{24 * days:.0f} hours" if 24 * days >= 2 else f"{1440 * days:.3g} minutes"

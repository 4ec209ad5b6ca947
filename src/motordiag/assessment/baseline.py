"""The `baseline` check: a recording's deviation from its motor's own healthy recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motordiag.assessment.changes import THERMAL_KINDS, Change, describe_changes
from motordiag.assessment.findings import Finding, classify_value, make_finding
from motordiag.assessment.indicators import IndicatorKey, Indicators
from motordiag.assessment.limits import BaselineLimits, Thresholds

# The scatter comes from two quantiles of the distances from the median. The upper one covers a
# second healthy state, such as a neighbouring machine that runs at times, but ignores one outlier.
TAIL_QUANTILE = 0.9
NORMAL_MEDIAN_DISTANCE, NORMAL_TAIL_DISTANCE = 0.6745, 1.645  # of a standard normal distribution
MAX_LEAVE_ONE_OUT = 30  # beyond this many recordings, one of them hardly moves a median


@dataclass(frozen=True)
class Profile:
    """One sensor's indicators in one recording, and the operating point that they belong to."""

    sensor: str
    indicators: Indicators
    condition: str = ""
    stated_rpm: float | None = None
    measured_rpm: float | None = None
    supply_hz: float | None = None
    defects: str = ""  # why channels are missing from `indicators`
    channel_names: tuple[str, ...] = ()  # of vibration, whose channels are compared one by one


@dataclass(frozen=True)
class Comparison:
    """The finding, and the change of each indicator that could be compared."""

    finding: Finding
    changes: dict[IndicatorKey, Change]


class Baseline:
    """The healthy profiles of one sensor on one motor, at any number of operating points."""

    def __init__(self, profiles: Sequence[Profile], limits: BaselineLimits, label: str) -> None:
        self._profiles, self._limits, self._label = profiles, limits, label
        keys = dict.fromkeys(key for profile in profiles for key in profile.indicators.keys)
        self._columns = {key: column for column, key in enumerate(keys)}
        self._values = np.full((len(profiles), len(keys)), np.nan)
        self._min_deviations = self._values.copy()
        for row, profile in enumerate(profiles):
            columns = [self._columns[key] for key in profile.indicators.keys]
            self._values[row, columns] = profile.indicators.values
            self._min_deviations[row, columns] = profile.indicators.min_deviations
        self._conditions = np.array([profile.condition for profile in profiles], str)
        self._speeds = np.array([_list_speeds(profile) for profile in profiles]).reshape(-1, 4)
        self._rows_by_id = {id(profile): row for row, profile in enumerate(profiles)}
        self._statistics: dict[bytes, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def compare(self, profile: Profile) -> Comparison:
        """Return the largest deviation of any indicator from the median, in standard deviations.

        A profile of the baseline itself is compared with the others.
        """
        limits = self._limits
        if not profile.indicators.keys:
            return _decline(profile.defects)
        is_member = (self._conditions == profile.condition) & self._match_speeds(profile)
        is_load_covered = True
        if not profile.condition:
            has_same_load = is_member & self._match_loads(profile)
            is_load_covered = has_same_load.sum() >= limits.min_recordings
            is_member = has_same_load if is_load_covered else is_member
        member_count = int(is_member.sum())
        if member_count < limits.min_recordings:
            return _decline(self._describe_gap(profile, member_count))
        min_count = limits.min_recordings
        own_row = self._rows_by_id.get(id(profile))
        if own_row is not None and member_count <= MAX_LEAVE_ONE_OUT:
            is_member[own_row] = False
            min_count -= 1
        medians, deviations, counts = self._compute_statistics(is_member)
        changes = {}
        indicators = profile.indicators
        for key, value, error in zip(
            indicators.keys, indicators.values, indicators.min_deviations, strict=True
        ):
            column = self._columns.get(key)
            is_comparable = is_load_covered or key.kind == "negative_sequence"
            if column is not None and counts[column] >= min_count and is_comparable:
                difference, deviation = value - medians[column], max(deviations[column], error)
                score = self._score(key, difference / deviation)
                changes[key] = Change(value, difference, deviation, score)
        if not is_load_covered and all(item.score <= limits.warning for item in changes.values()):
            return _decline(
                f"The current differs from the baseline's by over {limits.load_tolerance:.0%}, "
                f"so the load has changed. Add {limits.min_recordings} `{self._label}` recordings "
                "at this load."
            )
        if not changes:
            return _decline(
                f"Its channels ({_format_channels(indicators.keys)}) are not the baseline's "
                f"({_format_channels(tuple(self._columns))}). Use the same names and units."
            )
        if not profile.measured_rpm and np.isfinite(self._speeds[is_member, 1]).all():
            # A fault's noise may mask the shaft line, but does not lower the level there.
            first_orders = [
                change for key, change in changes.items() if key.kind == "order" and key.index == 1
            ]
            if any(
                change.difference < -limits.warning * change.deviation for change in first_orders
            ):
                return _decline(
                    "The baseline's shaft line is absent, so the speed has changed. Check that "
                    "the motor runs, and give the actual `rpm`."
                )
        return self._judge(profile, changes, int(is_member.sum()))

    def _match_speeds(self, profile: Profile) -> np.ndarray:
        """Return which profiles share the speed and the supply frequency, where they are known."""
        differences = np.abs(self._speeds / _list_speeds(profile) - 1)
        stated, measured, either, supply = differences.T
        speed = np.where(np.isnan(stated), np.where(np.isnan(measured), either, measured), stated)
        return np.asarray(~(np.fmax(speed, supply) > self._limits.speed_tolerance))

    def _match_loads(self, profile: Profile) -> np.ndarray:
        """Return which profiles have the same current; all of them for other sensors."""
        for key, level in zip(profile.indicators.keys, profile.indicators.values, strict=True):
            if key.kind == "supply" and profile.sensor == "current" and key in self._columns:
                differences_db = np.abs(self._values[:, self._columns[key]] - level)
                tolerance_db = 20 * np.log10(1 + self._limits.load_tolerance)
                return np.asarray(~(differences_db > tolerance_db))
        return np.ones(len(self._profiles), bool)

    def _compute_statistics(
        self, is_member: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each indicator's median, standard deviation and count, all (indicators,)."""
        cache_key = is_member.tobytes()
        if cache_key not in self._statistics:
            values = self._values[is_member]
            counts = np.isfinite(values).sum(axis=0)
            medians = _compute_medians(values)
            distances = np.sort(np.abs(values - medians), axis=0)
            tail_rows = (TAIL_QUANTILE * np.maximum(counts - 1, 0)).astype(int)
            estimates = [
                _compute_medians(distances) / NORMAL_MEDIAN_DISTANCE,
                np.take_along_axis(distances, tail_rows[None], axis=0)[0] / NORMAL_TAIL_DISTANCE,
                _compute_medians(self._min_deviations[is_member]),
            ]
            self._statistics[cache_key] = medians, np.max(estimates, axis=0), counts
        return self._statistics[cache_key]

    def _judge(
        self, profile: Profile, changes: dict[IndicatorKey, Change], member_count: int
    ) -> Comparison:
        limits = self._limits
        overall_db = [
            change.difference
            for key, change in changes.items()
            if key.kind in ("overall", "supply")
        ]
        if overall_db and max(overall_db) < -limits.stopped_db:
            return _decline(
                f"The {profile.sensor} is {-max(overall_db):.0f} dB below the baseline. Check "
                "that the motor runs, and the sensor's mounting, gain and `unit`."
            )
        value = max(change.score for change in changes.values())
        status, limit = classify_value(value, limits)
        reference = f"{member_count} healthy {profile.sensor} recordings"
        rpm = profile.measured_rpm or profile.stated_rpm
        if status != "normal":
            description = describe_changes(changes, min_score=limits.warning, rpm=rpm)
            detail = f"{description} Compared with {reference}."
        elif profile.defects:
            return _decline(profile.defects)
        else:
            detail = f"No significant change from {reference}."
        if profile.sensor == "vibration" and not (rpm or profile.condition):
            detail += " The speed is assumed to be the baseline's; give `rpm` if it varies."
        finding = make_finding("baseline", status, detail, value=value, limit=limit)
        return Comparison(finding, changes)

    def _score(self, key: IndicatorKey, z_score: float) -> float:
        """Return the size of `z_score`. A lower level never alarms, and less heat never warns."""
        if z_score >= 0 or key.kind == "negative_sequence":
            return abs(z_score)
        limits = self._limits
        ceiling = limits.warning if key.kind in THERMAL_KINDS else limits.alarm
        return min(-z_score * limits.decrease_weight, ceiling)

    def _describe_gap(self, profile: Profile, member_count: int) -> str:
        needed = f"{self._limits.min_recordings} recordings labelled `{self._label}`"
        if not self._profiles:
            return f"There is no {profile.sensor} baseline. Add {needed} of this `specimen`."
        rpm = profile.stated_rpm or profile.measured_rpm
        parts = [
            f"{rpm:.0f} rpm" if rpm else "",
            f"{profile.supply_hz:.0f} Hz" if profile.supply_hz else "",
            f"`condition` {profile.condition!r}"
            if profile.condition or self._conditions.any()
            else "",
        ]
        operating_point = ", ".join(filter(None, parts)) or "this operating point"
        other_count = len(self._profiles) - member_count
        elsewhere = f" there and {other_count} at other operating points" if other_count else ""
        missing_count = self._limits.min_recordings - member_count
        return (
            f"The {profile.sensor} baseline needs {needed} at {operating_point}, and this "
            f"`specimen` has {member_count}{elsewhere}. Add {missing_count} more."
        )


def judge_temperature(
    finding: Finding, comparison: Comparison, limits: BaselineLimits
) -> tuple[Finding, Thresholds | None]:
    """Return the `temperature` finding as its baseline judges it, and its limits in °C."""
    assert finding.value is not None
    hottest = comparison.changes.get(IndicatorKey("", "", "hottest"))
    if hottest is None:
        note = "No standard limits a motor's frame temperature, so a status needs a baseline."
        return replace(finding, detail=f"{finding.detail} {note}"), None
    change_k, deviation_k = hottest.difference, hottest.deviation
    expected_c = finding.value - change_k
    thresholds = Thresholds(
        warning=expected_c + limits.warning * deviation_k,
        alarm=expected_c + limits.alarm * deviation_k,
    )
    status, limit = classify_value(finding.value, thresholds)
    direction = "above" if change_k >= 0 else "below"
    detail = f"{finding.detail} That rise is {abs(change_k):.1f} K {direction} the baseline's."
    return make_finding("temperature", status, detail, value=finding.value, limit=limit), thresholds


def _decline(detail: str) -> Comparison:
    return Comparison(make_finding("baseline", "unknown", detail), {})


def _list_speeds(profile: Profile) -> np.ndarray:
    """Return the stated speed, the measured one, either of them and the supply; NaN if unknown."""
    stated, measured = profile.stated_rpm, profile.measured_rpm
    return np.array([stated, measured, stated or measured, profile.supply_hz], float)


def _compute_medians(values: np.ndarray) -> np.ndarray:
    """Return each column's median without its NaNs. `np.nanmedian` is 20 times slower here."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    middle = np.array([np.maximum(counts - 1, 0) // 2, counts // 2])
    return np.take_along_axis(ordered, middle, axis=0).mean(axis=0)


def _format_channels(keys: Sequence[IndicatorKey]) -> str:
    names = (f"{key.channel} in {key.unit or 'no unit'}" for key in keys if key.kind == "overall")
    return ", ".join(names)

"""The checks that need a motor's other recordings: `baseline` and `trend`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from motordiag.assessment.baseline import Baseline, Profile, judge_temperature
from motordiag.assessment.bearing import BearingResult, judge_unexplained_impacts
from motordiag.assessment.findings import (
    CHECK_UNITS,
    FLAGGED_STATUSES,
    Assessment,
    make_finding,
    select_worst_finding,
    select_worst_status,
)
from motordiag.assessment.limits import AssessmentParams, Thresholds
from motordiag.assessment.recording import Measurement
from motordiag.assessment.trend import TrendPoint, check_trends
from motordiag.readers.manifest import ManifestRow

type SeriesKey = tuple[str, tuple[str, ...]]  # a sensor and its channels' names


@dataclass(frozen=True)
class RecordingResult:
    """An assessment, with what a report needs beside it."""

    index: int  # among the measurements
    assessment: Assessment
    metadata: ManifestRow
    is_baseline: bool
    series: tuple[SeriesKey, ...]  # the sensors that it holds
    deviations: dict[SeriesKey, float]  # from each sensor's baseline, in standard deviations
    temperature_thresholds: Thresholds | None  # in °C, at this recording's background


def assess_measurements(
    measurements: Sequence[Measurement], params: AssessmentParams
) -> list[RecordingResult]:
    """Return a result for each measurement, in order. Those without `specimen` are one motor's."""
    measurements = [replace(item, findings=dict(item.findings)) for item in measurements]
    healthy_profiles: dict[tuple[str, str], list[Profile]] = defaultdict(list)
    for measurement in measurements:
        if _is_baseline(measurement, params):
            for profile in measurement.profiles:
                healthy_profiles[measurement.metadata.specimen, profile.sensor].append(profile)
    baselines = defaultdict(lambda: Baseline([], params.baseline, params.healthy)) | {
        key: Baseline(profiles, params.baseline, params.healthy)
        for key, profiles in healthy_profiles.items()
    }
    deviations = [_compare_with_baselines(item, baselines, params) for item in measurements]
    _judge_bearings(measurements, params)
    _add_trends(measurements, deviations, params)
    return [
        _build_result(index, measurement, deviations[index], params)
        for index, measurement in enumerate(measurements)
    ]


def _is_baseline(measurement: Measurement, params: AssessmentParams) -> bool:
    return measurement.metadata.label.casefold() == params.healthy.casefold()


def _compare_with_baselines(
    measurement: Measurement, baselines: dict[tuple[str, str], Baseline], params: AssessmentParams
) -> dict[SeriesKey, float]:
    deviations, findings = {}, []
    for profile in measurement.profiles:
        comparison = baselines[measurement.metadata.specimen, profile.sensor].compare(profile)
        findings.append(comparison.finding)
        if comparison.finding.value is not None:
            deviations[profile.sensor, profile.channel_names] = comparison.finding.value
        if profile.sensor == "infrared":
            measurement.findings["temperature"], measurement.temperature_thresholds = (
                judge_temperature(measurement.findings["temperature"], comparison, params.baseline)
            )
    if findings:
        # The detail covers every sensor, or only the flagged ones if there are any.
        worst = select_worst_finding(findings)
        is_flagged = worst.status in FLAGGED_STATUSES
        others = [item for item in findings if not is_flagged or item.status in FLAGGED_STATUSES]
        details = dict.fromkeys(finding.detail for finding in [worst, *others])
        measurement.add_finding(replace(worst, detail=" ".join(details)))
    return deviations


def _judge_bearings(measurements: Sequence[Measurement], params: AssessmentParams) -> None:
    healthy: dict[str, list[BearingResult]] = defaultdict(list)
    for measurement in measurements:
        if _is_baseline(measurement, params):
            healthy[measurement.metadata.specimen] += measurement.bearing_results
    for measurement in measurements:
        # The strength is a modulation depth, which saturates, so only `baseline` may show a rise.
        baseline = measurement.findings.get("baseline")
        if baseline and baseline.status in FLAGGED_STATUSES:
            continue
        if any(result.unexplained_order for result in measurement.bearing_results):
            measurement.findings["bearing"] = select_worst_finding(
                judge_unexplained_impacts(
                    result, healthy[measurement.metadata.specimen], params.baseline
                )
                for result in measurement.bearing_results
            )


def _add_trends(
    measurements: Sequence[Measurement],
    deviations: Sequence[dict[SeriesKey, float]],
    params: AssessmentParams,
) -> None:
    histories: dict[tuple[str, SeriesKey], list[tuple[TrendPoint, Measurement]]] = defaultdict(list)
    for measurement, values in zip(measurements, deviations, strict=True):
        metadata = measurement.metadata
        if metadata.time and values:
            is_flagged = any(
                item.status in FLAGGED_STATUSES for item in measurement.findings.values()
            )
            for key, deviation in values.items():
                point = TrendPoint(metadata.time, deviation, is_flagged)
                histories[metadata.specimen, key].append((point, measurement))
        elif measurement.profiles:
            missing = (
                "a baseline" if metadata.time else "`time`" if values else "`time` and a baseline"
            )
            measurement.add_finding(make_finding("trend", "unknown", f"A trend needs {missing}."))
    for history in histories.values():
        history.sort(key=lambda pair: pair[0].time.timestamp())
        findings = check_trends([point for point, _ in history], params.trend)
        for (_, measurement), finding in zip(history, findings, strict=True):
            measurement.add_finding(finding)


def _build_result(
    index: int,
    measurement: Measurement,
    deviations: dict[SeriesKey, float],
    params: AssessmentParams,
) -> RecordingResult:
    metadata, findings = measurement.metadata, measurement.findings
    rpm = measurement.measured_rpm or metadata.facts.rpm
    assessment = Assessment(
        path=metadata.path or None,
        specimen=metadata.specimen or None,
        time=metadata.time.isoformat() if metadata.time else None,
        status=select_worst_status(finding.status for finding in findings.values()),
        speed_rpm=round(rpm, 1) if rpm else None,
        findings=tuple(findings[check] for check in CHECK_UNITS if check in findings),
        notes=tuple(measurement.notes),
        error=measurement.error,
    )
    profiled = {profile.sensor for profile in measurement.profiles}
    series = (
        *((profile.sensor, profile.channel_names) for profile in measurement.profiles),
        *((sensor, ()) for sensor in measurement.sensors if sensor not in profiled),
    )
    return RecordingResult(
        index,
        assessment,
        metadata,
        _is_baseline(measurement, params),
        series,
        deviations,
        measurement.temperature_thresholds,
    )

"""Each motor's present condition, from the latest recording of each of its sensors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from motordiag.assessment.findings import (
    CHECK_UNITS,
    FLAGGED_STATUSES,
    STATUS_RANKS,
    Check,
    Finding,
    Status,
    select_worst_status,
)
from motordiag.assessment.history import RecordingResult, SeriesKey

UNNAMED_MOTOR = "Unnamed motor"


@dataclass(frozen=True)
class MotorCondition:
    """A motor's recordings in order of time, and its present findings, worst first."""

    name: str
    results: tuple[RecordingResult, ...]
    findings: tuple[tuple[Finding, RecordingResult], ...]  # each with the recording that it is of
    latest: dict[SeriesKey, RecordingResult]  # the recording that stands for each sensor
    errors: tuple[str, ...]  # of its recordings that could not be read, which `results` omits

    @property
    def unknown_checks(self) -> list[Check]:
        """The checks whose present finding is `unknown`, which `status` does not cover."""
        return [finding.check for finding, _ in self.findings if finding.status == "unknown"]

    @property
    def status(self) -> Status:
        """The worst present finding's status."""
        return select_worst_status(finding.status for finding, _ in self.findings)


def summarize_motors(results: Sequence[RecordingResult]) -> list[MotorCondition]:
    """Return the motors, worst first; `unknown` ranks between `warning` and `normal`.

    Recordings without `specimen` are one motor if any of them is a baseline or has a `time`.
    Otherwise nothing relates them, and each stands for a motor of its own.
    A `specimen` none of whose recordings could be read is `unknown`.
    """
    is_one_motor = any(
        not result.metadata.specimen and (result.is_baseline or result.metadata.time)
        for result in results
    )
    groups: dict[str, list[RecordingResult]] = defaultdict(list)
    for result in results:
        if result.metadata.specimen or not result.assessment.error:
            default_name = (not is_one_motor and result.metadata.path) or UNNAMED_MOTOR
            groups[result.metadata.specimen or default_name].append(result)
    motors = [_summarize_motor(name, group) for name, group in groups.items()]
    order: tuple[Status, ...] = ("alarm", "warning", "unknown", "normal")
    return sorted(
        motors,
        key=lambda motor: (
            order.index(motor.status),
            -sum(
                finding.status == motor.status
                for finding, _ in motor.findings
                if motor.status in FLAGGED_STATUSES
            ),
            motor.name,
        ),
    )


def _get_recency(result: RecordingResult) -> float:
    """Return the timestamp. Without `time`, a baseline is the past and any other the present."""
    if result.metadata.time:
        return result.metadata.time.timestamp()
    return -inf if result.is_baseline else inf


def _summarize_motor(name: str, results: list[RecordingResult]) -> MotorCondition:
    errors = tuple(result.assessment.error for result in results if result.assessment.error)
    results = sorted(
        (result for result in results if not result.assessment.error),
        key=lambda result: (_get_recency(result), STATUS_RANKS[result.assessment.status]),
    )
    latest = {key: result for result in results for key in result.series}
    present: dict[Check, list[tuple[Finding, RecordingResult]]] = defaultdict(list)
    for key, newest in latest.items():
        history = [result for result in results if key in result.series]
        for check in CHECK_UNITS:
            entries = [
                (finding, result)
                for result in history
                if (finding := result.assessment.get_finding(check))
            ]
            present[check] += [
                entry for entry in entries if _get_recency(entry[1]) == _get_recency(newest)
            ]
            # A recording that could not be checked does not clear an earlier warning.
            checked = [entry for entry in entries if entry[0].status != "unknown"]
            if checked and checked[-1][0].status in FLAGGED_STATUSES:
                present[check].append(checked[-1])

    def get_rank(entry: tuple[Finding, RecordingResult]) -> int:
        return STATUS_RANKS[entry[0].status]

    findings = [max(reversed(entries), key=get_rank) for entries in present.values() if entries]
    return MotorCondition(
        name, tuple(results), tuple(sorted(findings, key=get_rank, reverse=True)), latest, errors
    )

"""The results of an assessment. They are also the objects of `motordiag assess --json`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from motordiag.assessment.limits import Thresholds

type Status = Literal["unknown", "normal", "warning", "alarm"]
type Check = Literal[
    "vibration_severity",
    "bearing",
    "rotor_bars",
    "current_unbalance",
    "temperature",
    "baseline",
    "trend",
]

STATUS_RANKS: dict[Status, int] = {"unknown": 0, "normal": 1, "warning": 2, "alarm": 3}
FLAGGED_STATUSES: tuple[Status, ...] = ("warning", "alarm")
CHECK_UNITS: dict[Check, str] = {
    "vibration_severity": "mm/s",
    "bearing": "× limit",
    "rotor_bars": "dB",
    "current_unbalance": "%",
    "temperature": "°C",
    "baseline": "σ",
    "trend": "σ/day",
}


@dataclass(frozen=True)
class Finding:
    """One check's result.

    `value` and `limit` are in `unit`, or None. `limit` is the alarm limit in an alarm, and the
    warning limit otherwise. For `unknown`, `detail` says what to give or record.
    """

    check: Check
    status: Status
    value: float | None
    unit: str
    limit: float | None
    detail: str


@dataclass(frozen=True)
class Assessment:
    """One recording's findings. `time` is in ISO 8601.

    `status` is the worst finding's, and `unknown` only if nothing could be checked. `speed_rpm` is
    measured where the signal shows the speed, and otherwise the stated one. `notes` say what was
    inferred, left out or interpolated in reading, and `error` why a file could not be read.
    """

    path: str | None
    specimen: str | None
    time: str | None
    status: Status
    speed_rpm: float | None
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
    error: str | None = None

    def get_finding(self, check: Check) -> Finding | None:
        """Return the finding of `check`, or None if the recording lacks that check's sensor."""
        return next((finding for finding in self.findings if finding.check == check), None)


def make_finding(
    check: Check,
    status: Status,
    detail: str,
    *,
    value: float | None = None,
    limit: float | None = None,
) -> Finding:
    """Return a finding in the check's unit, with its numbers rounded to four significant digits."""
    value, limit = (None if number is None else float(f"{number:.4g}") for number in (value, limit))
    return Finding(check, status, value, CHECK_UNITS[check], limit, detail)


def format_quantity(value: float, unit: str) -> str:
    """Return `value` with three significant digits and its unit, as in `2.41 mm/s`."""
    return f"{float(f'{value:.3g}'):g}{'' if unit[0] in '%×' else ' '}{unit}"


def classify_value(value: float, thresholds: Thresholds) -> tuple[Status, float]:
    """Return the status of `value`, and the limit that a finding shows with it."""
    if value > thresholds.alarm:
        return "alarm", thresholds.alarm
    return ("warning" if value > thresholds.warning else "normal"), thresholds.warning


def select_worst_finding(findings: Iterable[Finding]) -> Finding:
    """Return the finding with the highest status, and among those the highest value."""
    return max(
        findings,
        key=lambda finding: (
            STATUS_RANKS[finding.status],
            finding.value is not None,
            finding.value or 0,
        ),
    )


def select_worst_status(statuses: Iterable[Status]) -> Status:
    """Return the highest status; `unknown` if there is no other."""
    return max(statuses, key=STATUS_RANKS.__getitem__, default="unknown")

"""The `bearing` check: the built-in bearing model's verdict as a finding."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motordiag.assessment.findings import Finding, Status, make_finding
from motordiag.assessment.limits import BaselineLimits
from motordiag.assessment.severity import ORDER_TOLERANCE
from motordiag.assessment.signals import CheckedSignal
from motordiag.bearing.classifier import BearingVerdict, classify_bearing
from motordiag.errors import MotordiagError
from motordiag.layout import Facts

PART_NAMES = {"inner": "Inner race", "outer": "Outer race", "ball": "Ball"}


@dataclass(frozen=True)
class EnvelopeEvidence:
    """The envelope spectrum of the window that decided, and the stated fault frequencies."""

    depths: np.ndarray  # (points,): modulation depth above the noise
    step_order: float  # between points, in multiples of shaft speed
    fault_orders: dict[str, float]
    sensor: str = "vibration"


@dataclass(frozen=True)
class BearingResult:
    """One measuring point's finding, and the shaft order of periodic impacts that fit no part."""

    finding: Finding
    channel_names: tuple[str, ...] = ()
    unexplained_order: float | None = None


def check_bearing(
    signal: CheckedSignal, facts: Facts
) -> tuple[BearingResult, EnvelopeEvidence | None]:
    """Return the strongest fault indicator over its limit, and the spectrum if it is over.

    A named part is an alarm. Impacts that fit no single part are a warning.
    """
    if not facts.rpm:
        detail = "The fault frequencies need the shaft speed. Give `rpm` or `rated_rpm`."
        return BearingResult(make_finding("bearing", "unknown", detail)), None
    try:
        verdict = classify_bearing(
            signal.samples, sample_rate=signal.sample_rate, facts=facts, channels=signal.channels
        )
    except MotordiagError as error:
        return BearingResult(make_finding("bearing", "unknown", _format_message(str(error)))), None
    status, detail = _describe_verdict(verdict)
    finding = make_finding("bearing", status, detail, value=verdict.strength, limit=1)
    if not (verdict.has_impacts and verdict.decision):
        return BearingResult(finding), None
    deciding = verdict.decision.deciding
    is_unexplained = status == "warning" and not deciding.parts and deciding.impact_strength >= 1
    result = BearingResult(
        finding, signal.channel_names, verdict.impact_order if is_unexplained else None
    )
    spectrum = deciding.window.spectrum
    orders = {"BPFO": facts.bpfo, "BPFI": facts.bpfi, "BSF": facts.bsf}
    return result, EnvelopeEvidence(
        spectrum.depths,
        spectrum.step_hz / spectrum.speed.frequency_hz,
        {name: order for name, order in orders.items() if order},
    )


def judge_unexplained_impacts(
    result: BearingResult, healthy: Sequence[BearingResult], limits: BaselineLimits
) -> Finding:
    """Return the finding, as `unknown` if the motor's `healthy` recordings have its impacts too.

    The warning stays if the impacts exceed their healthy median by the rise at which a shaft order
    warns. The result is not `normal`, as such impacts can mask a defect.
    """
    finding, order = result.finding, result.unexplained_order
    if not (order and finding.value):
        return finding
    strengths = [
        other.finding.value
        for other in healthy
        if other.channel_names == result.channel_names
        and other.finding.value
        and other.unexplained_order
        and abs(other.unexplained_order / order - 1) <= ORDER_TOLERANCE
    ]
    if len(strengths) < limits.min_recordings:
        return finding
    rise_db = 20 * np.log10(finding.value / np.median(strengths))
    if rise_db > limits.warning * limits.min_deviation.order_db:
        note = f"They are {rise_db:.0f} dB stronger than in the healthy recordings."
        return replace(finding, detail=f"{finding.detail} {note}")
    note = f"{len(strengths)} healthy recordings have them too, so they raise no warning."
    return replace(finding, status="unknown", detail=f"{finding.detail} {note}")


def _describe_verdict(verdict: BearingVerdict) -> tuple[Status, str]:
    if verdict.label in PART_NAMES:
        rate = f" at {verdict.impact_order:.2f}× shaft speed" if verdict.impact_order else ""
        return "alarm", (
            f"{PART_NAMES[verdict.label]} defect: impacts{rate} in the envelope spectrum, "
            f"{verdict.strength:.1f} times the limit."
        )
    if verdict.label:
        return "normal", "No bearing fault found in the envelope spectrum."
    return ("warning" if verdict.has_impacts else "unknown"), _format_message(str(verdict.reason))


def _format_message(message: str) -> str:
    """Return the model's clause as a sentence that names manifest columns instead of flags."""
    message = re.sub(r"--([a-z][a-z-]*)", lambda flag: f"`{flag[1].replace('-', '_')}`", message)
    return message[0].upper() + message[1:] + "." * (message[-1] not in ".?")

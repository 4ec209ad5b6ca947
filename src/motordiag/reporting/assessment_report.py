"""The offline HTML report of `motordiag assess --report`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from markupsafe import Markup, escape

from motordiag.assessment.findings import FLAGGED_STATUSES, Check, Finding, format_quantity
from motordiag.assessment.history import RecordingResult
from motordiag.assessment.limits import AssessmentParams
from motordiag.assessment.motors import MotorCondition, summarize_motors
from motordiag.assessment.recording import Evidence
from motordiag.assessment.trend import format_time
from motordiag.reporting.assessment_figures import ReportFigure, plot_evidence, plot_trends
from motordiag.reporting.html import create_environment

type EvidenceLoader = Callable[[RecordingResult], Sequence[Evidence]]

MAX_ILLUSTRATED_MOTORS = 30  # each costs about a second and 300 kB
CHECK_TITLES: dict[Check, str] = {
    "vibration_severity": "Vibration severity",
    "bearing": "Bearing",
    "rotor_bars": "Rotor bars",
    "current_unbalance": "Current unbalance",
    "temperature": "Temperature",
    "baseline": "Change from baseline",
    "trend": "Trend",
}
# For each check, the action after a warning and after an alarm.
ACTIONS: dict[Check, tuple[str, str]] = {
    "vibration_severity": (
        "Check balance, alignment and hold-down bolts at the next planned stop.",
        "Stop the motor as soon as is practical, and check balance, alignment and hold-down bolts.",
    ),
    "bearing": (
        "Check the lubrication, confirm the bearing's type, and record again within two weeks.",
        "Plan the bearing's replacement, and record weekly until then.",
    ),
    "rotor_bars": (
        "Inspect the rotor at the next planned stop. Until then, record the current again at full "
        "load, and avoid frequent direct-on-line starts.",
        "Have the rotor tested or inspected, and limit starts until then.",
    ),
    "current_unbalance": (
        "Measure the three supply voltages. If they are balanced, test the winding.",
        "Measure the three supply voltages today. If they are balanced, stop the motor and test "
        "the winding: a turn short can burn it out quickly.",
    ),
    "temperature": (
        "Check the load, the fan and the cooling fins.",
        "Find the source of the heat today: load, cooling, bearing or winding.",
    ),
    "baseline": (
        "Record again with the same sensor position and load, to confirm the change.",
        "Inspect the motor for the cause of the change from its baseline.",
    ),
    "trend": ("Halve the interval between recordings.",) * 2,
}


def write_assessment_report(
    results: Sequence[RecordingResult],
    path: Path,
    *,
    load_evidence: EvidenceLoader,
    params: AssessmentParams,
) -> None:
    """Write one HTML file without external resources, with the motors worst first.

    `load_evidence` returns a recording's spectra and thermogram. It is called only for those that
    are plotted, so that a fleet's spectra are never in memory together.
    """
    motors = summarize_motors(results)
    illustrated = motors[:MAX_ILLUSTRATED_MOTORS]
    times = sorted(
        (result.metadata.time for result in results if result.metadata.time),
        key=lambda time: time.timestamp(),
    )
    environment = create_environment()
    environment.filters |= {"prose": _format_text, "time": format_time, "quantity": format_quantity}
    page = environment.get_template("assessment.html").render(
        motors=motors,
        figures={motor.name: _plot_motor(motor, load_evidence, params) for motor in illustrated},
        recording_count=sum(len(motor.results) for motor in motors),
        times=times,
        errors=[result.assessment.error for result in results if result.assessment.error],
        titles=CHECK_TITLES,
        list_actions=list_actions,
        describe_nameplate=_describe_nameplate,
        describe_source=_describe_source,
    )
    path.write_bytes(page.encode(errors="replace"))


def list_actions(motor: MotorCondition) -> list[str]:
    """Return what to do next, most urgent first; never an empty list."""
    flagged: list[Finding] = [
        finding for finding, _ in motor.findings if finding.status in FLAGGED_STATUSES
    ]
    named = [finding for finding in flagged if finding.check not in ("baseline", "trend")]
    if any(finding.status == motor.status for finding in named):  # it has a more specific action
        flagged = [finding for finding in flagged if finding.check != "baseline"]
    if flagged:
        return [ACTIONS[finding.check][finding.status == "alarm"] for finding in flagged]
    if not motor.results:
        return ["Correct the file or its manifest row, and assess it again."]
    if motor.status == "unknown":
        return ["Nothing could be checked. Give or record what the findings ask for."]
    if motor.unknown_checks:
        return ["Continue routine monitoring, and supply what the unknown checks ask for."]
    return ["Continue routine monitoring."]


def _plot_motor(
    motor: MotorCondition, load_evidence: EvidenceLoader, params: AssessmentParams
) -> list[ReportFigure]:
    figures = plot_trends(motor, params)
    for result in {id(result): result for result in motor.latest.values()}.values():
        sensors = {sensor for (sensor, _), latest in motor.latest.items() if latest is result}
        for evidence in load_evidence(result):
            if evidence.sensor in sensors:
                figures += plot_evidence(evidence, _describe_source(result), params)
    return figures


def _describe_source(result: RecordingResult) -> str:
    metadata = result.metadata
    return format_time(metadata.time) if metadata.time else Path(metadata.path or "array").name


def _describe_nameplate(motor: MotorCondition) -> str:
    if not motor.results:
        return "No recording could be read."
    nameplate = motor.results[-1].metadata
    parts = (
        nameplate.power_kw and f"{nameplate.power_kw:g} kW",
        nameplate.poles and f"{nameplate.poles} poles",
        nameplate.rated_rpm and f"{nameplate.rated_rpm:g} rpm rated",
        nameplate.support and f"{nameplate.support} support",
        f"{len(motor.results)} recording{'s' * (len(motor.results) != 1)}",
    )
    return " · ".join(part for part in parts if part)


def _format_text(text: str) -> Markup:
    """Return `text` as HTML, with the column names as code and units kept with their numbers."""
    text = re.sub(r"(?<=\d) (?=(?:Hz|dB|rpm|K|°C|mm/s|σ)\b)", "\N{NO-BREAK SPACE}", text)
    return Markup(re.sub(r"`(\w+)`", r"<code>\1</code>", str(escape(text))))

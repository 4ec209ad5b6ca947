"""`motordiag assess`: a motor's condition, without labelled faults."""

import json
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Context, Exit, Option

from motordiag.cli import options
from motordiag.diagnosis.messages import escape_control_characters
from motordiag.errors import MotordiagError

if TYPE_CHECKING:
    from motordiag.assessment.findings import Assessment, Check, Finding
    from motordiag.assessment.history import RecordingResult
    from motordiag.assessment.motors import MotorCondition

COLUMN_TITLES: dict[Check, str] = {
    "vibration_severity": "mm/s",
    "bearing": "bearing",
    "rotor_bars": "bars dB",
    "current_unbalance": "unbal. %",
    "temperature": "°C",
    "baseline": "baseline",
    "trend": "trend",
}
MAX_PRINTED_NOTES = 5
STATUS_MARKS = {"unknown": "?", "normal": "", "warning": "!", "alarm": "!!"}


def assess(
    context: Context,
    files: options.Files = None,
    manifest: options.Manifest = None,
    as_json: options.AsJson = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write an offline report with plots.")
    ] = None,
    params: Annotated[
        Path | None, Option(metavar="YAML", help="Its `assessment` section overrides the limits.")
    ] = None,
    power_kw: Annotated[float | None, Option(help="The rated power.")] = None,
    support: Annotated[
        Literal["rigid", "flexible"] | None, Option(help="The foundation, as in ISO 10816-3.")
    ] = None,
    poles: Annotated[int | None, Option(help="The number of poles, not of pairs.")] = None,
    rated_rpm: Annotated[float | None, Option(help="The full-load speed on the nameplate.")] = None,
    specimen: Annotated[str | None, Option(help="The motor's name.")] = None,
    time: Annotated[str | None, Option(help="When it was recorded: 2026-03-15 14:30.")] = None,
    condition: Annotated[str | None, Option(help="The operating point, such as the load.")] = None,
    label: Annotated[str | None, Option(help="`healthy` makes the recordings a baseline.")] = None,
    recording: Annotated[
        str | None, Option(help="A name that makes FILE... one recording.")
    ] = None,
    sample_rate: options.SampleRate = None,
    channels: options.Channels = None,
    channel_names: options.ChannelNames = None,
    sensor: options.Sensor = None,
    unit: options.Unit = None,
    rpm: options.Rpm = None,
    supply_hz: options.SupplyHz = None,
    bpfo: options.Bpfo = None,
    bpfi: options.Bpfi = None,
    bsf: options.Bsf = None,
    ftf: options.Ftf = None,
    balls: options.Balls = None,
    ball_diameter: options.BallDiameter = None,
    pitch_diameter: options.PitchDiameter = None,
    contact_angle_deg: options.ContactAngle = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    palette: Annotated[
        str | None, Option(help="Name or CSV file of a false-colour palette.")
    ] = None,
    max_missing_fraction: options.MaxMissingFraction = None,
) -> None:
    """Judge motors from the nameplate, physics and their own healthy recordings."""
    from motordiag.assessment.fleet import AssessOptions, open_fleet

    if report:
        _prepare_report_path(report)
    values: dict[str, Any] = {
        name: context.params.get(name) for name in AssessOptions.__annotations__
    }
    fleet = open_fleet(files or [], manifest=manifest, params=params, **values)
    results = fleet.assess(show_progress=True)
    _print_notes(results)
    errors = [result.assessment.error for result in results if result.assessment.error]
    for error in errors:
        options.print_error(error)
    if as_json:
        print(json.dumps([_convert_to_json(result.assessment) for result in results], indent=2))
    else:
        for line in _format_results(results):
            print(line)
    if report:
        from motordiag.reporting.assessment_report import write_assessment_report

        write_assessment_report(
            results, report, load_evidence=fleet.load_evidence, params=fleet.params
        )
        if not as_json:
            print(f"\nReport: {escape_control_characters(str(report))}")
    if errors:
        raise Exit(1)


def _prepare_report_path(path: Path) -> None:
    # `--report a.csv b.csv`, with the report's name forgotten, must not overwrite a recording.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise MotordiagError(f"--report is {str(path)!r}. Give a file name that ends in .html.")
    path.parent.mkdir(parents=True, exist_ok=True)


def _convert_to_json(assessment: Assessment) -> dict[str, Any]:
    values = asdict(assessment)
    del values["notes"]
    return {key: value for key, value in values.items() if key != "error" or value}


def _print_notes(results: Sequence[RecordingResult]) -> None:
    notes = [note for result in results for note in result.assessment.notes]
    if len(notes) > MAX_PRINTED_NOTES:
        notes[MAX_PRINTED_NOTES:] = [f"There are {len(notes) - MAX_PRINTED_NOTES:,} more notes."]
    for note in notes:
        print(f"note: {escape_control_characters(note)}", file=sys.stderr)


def _format_results(results: Sequence[RecordingResult]) -> list[str]:
    """Return a table of the recordings, if there are several, and each motor's present findings."""
    from motordiag.assessment.motors import summarize_motors

    motors = summarize_motors(results)
    readable = [result for motor in motors for result in motor.results]
    is_batch = len(readable) > 1
    lines = _format_table(readable) if is_batch else []
    width = max(60, min(120, shutil.get_terminal_size().columns))
    printed_details = set()
    for motor in motors:
        findings = [
            finding for finding, _ in motor.findings if not is_batch or finding.status != "normal"
        ]
        # In a batch, a remedy that many motors share is printed once.
        findings = [
            item
            for item in findings
            if item.status != "unknown" or item.detail not in printed_details
        ]
        printed_details |= {finding.detail for finding in findings}
        if findings or motor.unknown_checks or not motor.results:
            lines += [""] * bool(lines) + [_format_heading(motor)]
        for finding in findings:
            prefix = f"  {finding.status:8}{finding.check:20}"
            detail = escape_control_characters(finding.detail)
            lines += textwrap.wrap(
                detail, width, initial_indent=prefix, subsequent_indent=" " * len(prefix)
            )
    return lines


def _format_heading(motor: MotorCondition) -> str:
    heading = escape_control_characters(f"{motor.name}: {motor.status}")
    if not motor.results:
        return f"{heading} (no recording could be read)"
    if motor.unknown_checks:
        return f"{heading} (not checked: {', '.join(motor.unknown_checks)})"
    return heading


def _format_table(results: Sequence[RecordingResult]) -> list[str]:
    from motordiag.assessment.trend import format_time

    text_columns = {
        "motor": [result.metadata.specimen for result in results],
        "recording": [
            format_time(row.time) if row.time and row.specimen else row.recording or row.path
            for row in (result.metadata for result in results)
        ],
        "status": [str(result.assessment.status) for result in results],
    }
    value_columns = {
        title: [_format_cell(result.assessment.get_finding(check)) for result in results]
        for check, title in COLUMN_TITLES.items()
    }
    columns = []
    for title, cells in (text_columns | value_columns).items():
        if any(cell.strip(" ?") for cell in cells):
            cells = [title, *map(escape_control_characters, cells)]
            justify = str.ljust if title in text_columns else str.rjust
            columns.append([justify(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return [*lines, "! warning   !! alarm   ? unknown"]


def _format_cell(finding: Finding | None) -> str:
    if finding is None:
        return ""
    if finding.check == "trend":  # a verdict's first word is rising, drifting, steady or falling
        text = "" if finding.status == "unknown" else finding.detail.split()[0].strip(":").lower()
    else:
        text = "" if finding.value is None else f"{finding.value:.1f}"
    return f"{text}{STATUS_MARKS[finding.status]:2}"

"""`motordiag diagnose`: a verdict for each file."""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Context, Exit, Option

from motordiag.cli import options
from motordiag.diagnosis.messages import escape_control_characters, format_verdict
from motordiag.errors import MotordiagError
from motordiag.verdict import Verdict


def diagnose(
    context: Context,
    model: Annotated[str, Argument(metavar="MODEL", help="A model.onnx, or `bearing`.")],
    files: options.Files = None,
    manifest: options.Manifest = None,
    as_json: options.AsJson = False,
    explain: Annotated[
        Path | None, Option(metavar="DIR", help="Write a figure that explains each verdict.")
    ] = None,
    method_file: Annotated[
        Path | None,
        Option(metavar="FILE.py", help="Run this code for a method's own features."),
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
    max_missing_fraction: options.MaxMissingFraction = None,
    palette: Annotated[
        str | None, Option(help="Name or CSV file of a palette; otherwise the model's own.")
    ] = None,
) -> None:
    """Name the condition of the motor in each file, or decline with the reason."""
    from motordiag.datasets.inputs import (
        InputOptions,
        list_file_inputs,
        list_manifest_inputs,
        parse_options,
    )
    from motordiag.diagnosis.model import load

    if not files and not manifest:
        raise MotordiagError("No file to diagnose. Name some after the model, or use --manifest.")
    loaded_model = load(model, method_file=method_file)
    values = {name: context.params.get(name) for name in InputOptions.__annotations__}
    defaults = parse_options(cast(InputOptions, values))
    listed, problems = list_manifest_inputs(manifest, *defaults) if manifest else ([], [])
    recordings = list_file_inputs(files or [], *defaults) + listed
    for problem in problems:
        options.print_error(problem)
    verdicts = []
    # Lines printed to a terminal already show the progress.
    progress = _add_progress_bar(recordings) if as_json or not sys.stdout.isatty() else recordings
    results = loaded_model.iter_verdicts(recordings, explain)
    for recording, verdict in zip(progress, results, strict=True):
        verdicts.append(verdict)
        if verdict.failed:
            options.print_error(str(verdict.reason))
        elif not as_json:
            _print_verdict(recording.name, verdict)
    if as_json:
        print(json.dumps([asdict(verdict) for verdict in verdicts], indent=2))
    if any(labels := [recording.metadata.label for recording in recordings]):
        from motordiag.diagnosis.label_scores import format_scores

        lines = format_scores(labels, verdicts, loaded_model.classes)
        print("", *lines, sep="\n", file=sys.stderr if as_json else sys.stdout)
    if problems or any(verdict.failed for verdict in verdicts):
        raise Exit(1)


def _add_progress_bar[Item](items: list[Item]) -> Iterable[Item]:
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return cast(Iterable[Item], tqdm(items, unit="file", leave=False, delay=1))


def _print_verdict(name: str, verdict: Verdict) -> None:
    lines = [f"{name}: {format_verdict(verdict)}", *verdict.notes]
    if verdict.explanation:
        lines.append(f"See {verdict.explanation}")
    print(*map(escape_control_characters, lines), sep="\n  ", flush=True)

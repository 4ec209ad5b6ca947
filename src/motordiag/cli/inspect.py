"""`motordiag inspect`: how a file is read, or where a model came from."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from motordiag.errors import MotordiagError

if TYPE_CHECKING:
    from motordiag.readers import Frames, ReadOptions, Signal

_RATE_TOLERANCE = 0.01  # the relative difference up to which two rates are the same


def inspect(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A recording, thermal frames, a model.onnx or `bearing`."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    sample_rate: Annotated[
        float | None, typer.Option(help="The rate in Hz, if the file does not state it exactly.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(help="The channels to read, by name or number: x+y, 1+2.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of a text file, if it is not detected.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(help="'.' or ',', for text that could be read either way.")
    ] = None,
    palette: Annotated[
        str | None, typer.Option(help="The name or CSV file of a false-colour palette.")
    ] = None,
) -> None:
    """Show how a file reads: its rate and channels, its frames, or a model's origin."""
    if file == "bearing" or file.lower().endswith(".onnx"):
        from motordiag.diagnosis.messages import format_model_summary
        from motordiag.diagnosis.model import inspect_model

        metadata, description = inspect_model(file)
        typer.echo(json.dumps(metadata, indent=2) if as_json else format_model_summary(description))
        return
    from motordiag.config import read_default_params
    from motordiag.datasets.joining import apply_manifest_row
    from motordiag.readers import ReadOptions, Signal, read_recording
    from motordiag.readers.manifest import make_row

    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise MotordiagError(f"--sample-rate is {sample_rate:g}. Give a number above 0.")
    row = make_row({"path": "", **({"channels": channels} if channels else {})}, "--{}".format)
    options = ReadOptions(
        encoding=encoding,
        decimal=decimal,
        palette=palette,
        sample_rate=sample_rate,
        channels=row.channels,
        max_missing_fraction=read_default_params()["inputs"]["max_missing_fraction"],
    )
    content = read_recording(Path(file), options)
    if isinstance(content, Signal):
        _check_given_rate(file, content, options)
        try:
            summary = _summarize_signal(apply_manifest_row(content, row))
        except MotordiagError as error:
            raise MotordiagError(f"{file}: {error}") from None
    elif sample_rate or channels:
        raise MotordiagError(f"{file}: holds frames. Omit --sample-rate and --channels.")
    else:
        summary = _summarize_frames(content)
    typer.echo(json.dumps(summary, indent=2) if as_json else _format_summary(summary))


def _check_given_rate(file: str, signal: Signal, options: ReadOptions) -> None:
    file_rate, given_rate = signal.sample_rate, options.sample_rate
    if (
        file_rate
        and given_rate
        and not math.isclose(file_rate, given_rate, rel_tol=_RATE_TOLERANCE)
    ):
        raise MotordiagError(
            f"{file}: was sampled at {file_rate:g} Hz according to {signal.rate_source}, but "
            f"--sample-rate is {given_rate:g}. Correct that rate, or omit it."
        )


def _summarize_signal(signal: Signal) -> dict[str, Any]:
    import numpy as np

    from motordiag.readers.spans import iter_blocks

    length = signal.samples.shape[1]
    powers = np.sum(
        [(block**2).sum(axis=1) / length for block in iter_blocks(signal.samples)], axis=0
    )
    return {
        "kind": "signal",
        "sample_rate": signal.sample_rate,
        "rate_source": signal.rate_source,
        "is_rate_exact": signal.is_rate_exact,
        "samples": length,
        "channels": [
            {"name": name, "unit": unit, "rms": float(f"{power**0.5:.10g}")}
            for name, unit, power in zip(signal.names, signal.units, powers, strict=True)
        ],
        "rpm": signal.rpm and float(f"{signal.rpm:.6g}"),
        "interpolated_samples": signal.interpolated_count,
        "left_out": list(signal.left_out),
    }


def _summarize_frames(frames: Frames) -> dict[str, Any]:
    count, height, width = frames.pixels.shape
    return {
        "kind": "frames",
        "frames": count,
        "height": height,
        "width": width,
        "min": round(frames.pixels.min().item(), 4),
        "max": round(frames.pixels.max().item(), 4),
        "unit": frames.unit,
        "palette": frames.palette,
        **({"interpolated_pixels": frames.interpolated_count} if frames.interpolated_count else {}),
    }


def _format_summary(summary: dict[str, Any]) -> str:
    lines = []
    for key, value in summary.items():
        if key == "sample_rate":
            source = summary["rate_source"]
            if value:
                lines.append(f"sample rate: {value:,.12g} Hz, from {source}")
            else:
                lines.append("sample rate: unknown" + (f" ({source})" if source else ""))
        elif key == "channels":
            lines.append("channels:")
            for channel in value:
                line = f"  {channel['name']}: RMS {channel['rms']:.6g} {channel['unit'] or ''}"
                lines.append(line.rstrip())
        elif key not in ("rate_source", "is_rate_exact") and (value or key in ("min", "max")):
            text = ", ".join(value) if isinstance(value, list) else value
            lines.append(f"{key.replace('_', ' ')}: {text}")
    return "\n".join(lines)

"""The arguments and options that `diagnose` and `assess` share."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from motordiag.diagnosis.messages import escape_control_characters

_ORDER = "in multiples of shaft speed."

# Typer reads these at run time, and does not resolve `type` aliases.
Files = Annotated[
    list[str] | None, Argument(metavar="FILE...", help="Recordings, or their directories.")
]
Manifest = Annotated[
    Path | None, Option(metavar="CSV", help="Lists files; options fill its empty cells.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
SampleRate = Annotated[float | None, Option(help="Hz, where a file does not say.")]
Channels = Annotated[str | None, Option(help="Which to use, by name or number from 1: x,y or 1+2.")]
ChannelNames = Annotated[
    str | None, Option(help="Names for the channels in use, in their order: Ia,Ib,Ic.")
]
Sensor = Annotated[
    Literal["vibration", "current", "flux"] | None, Option(help="What the channels measure.")
]
Unit = Annotated[str | None, Option(help="Such as g or mA, where a file does not say.")]
Rpm = Annotated[float | None, Option(help="The shaft speed.")]
SupplyHz = Annotated[float | None, Option(help="The supply frequency.")]
Bpfo = Annotated[float | None, Option(help=f"Outer race frequency, {_ORDER}")]
Bpfi = Annotated[float | None, Option(help=f"Inner race frequency, {_ORDER}")]
Bsf = Annotated[float | None, Option(help=f"Twice the ball spin, {_ORDER}")]
Ftf = Annotated[float | None, Option(help=f"Cage frequency, {_ORDER}")]
Balls = Annotated[int | None, Option(help="With both diameters, replaces those four.")]
BallDiameter = Annotated[float | None, Option(help="In any unit.")]
PitchDiameter = Annotated[float | None, Option(help="In the same unit.")]
ContactAngle = Annotated[float | None, Option(help="0 unless given.")]
Encoding = Annotated[str | None, Option(help="Of text files and of the manifest.")]
Decimal = Annotated[
    Literal[".", ","] | None, Option(help="For text that could be read either way.")
]
MaxMissingFraction = Annotated[
    float | None, Option(help="Of a channel: isolated missing samples to interpolate.")
]


def print_error(message: str) -> None:
    """Print one recording's error to standard error."""
    print(f"error: {escape_control_characters(message)}", file=sys.stderr)

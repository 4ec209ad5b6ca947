"""The contents of a file, the options for reading it, and size limits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.spans import Samples

Palette = tuple[tuple[int, int, int], ...]  # red, green and blue from 0 to 255, coldest first
MAX_BYTES = 4 * 2**30
MAX_CHANNELS = 1024
MAX_PIXELS = 100_000_000


@dataclass(frozen=True)
class Signal:
    """Simultaneous channels of one length and sample rate, in the units of the file."""

    samples: Samples  # (channels, samples)
    names: tuple[str, ...]  # ch1, ch2, ... where the file gives none
    units: tuple[str | None, ...]
    sample_rate: float | None  # Hz; None if neither the file nor the options give one
    left_out: tuple[str, ...] = ()  # columns that are no sensor, or of another length or rate
    rate_source: str | None = None  # the origin of `sample_rate`, or the reason why it is None
    is_rate_exact: bool = False  # whether the file states `sample_rate` exactly
    rpm: float | None = None  # the median of the file's rpm column, or else from its metadata
    interpolated_count: int = 0  # missing samples that were interpolated, in all channels
    start_time: float | None = None  # seconds since 1970, or since midnight if it has no date


@dataclass(frozen=True)
class Frames:
    """Thermal frames of one size, on a scale that is common to all of them."""

    pixels: np.ndarray  # (frames, height, width)
    unit: Literal["level", "count", "celsius"]  # 8-bit or palette levels, 16-bit counts, or °C
    palette: str | Palette | None = None  # the palette that mapped false colours to levels
    interpolated_count: int = 0  # NaN pixels that were interpolated, in all frames


@dataclass(frozen=True)
class ReadOptions:
    """What the user states about a file.

    `sample_rate` replaces a missing or inferred rate. A rate that the file states exactly is
    returned unchanged, and the caller decides whether the two conflict.
    """

    encoding: str | None = None  # None detects it
    decimal: str | None = None  # "." or ",", for text that could be read either way
    palette: str | Palette | None = None  # for false colour: a name, a CSV file or the colours
    sample_rate: float | None = None  # Hz
    channels: tuple[str, ...] = ()  # names of columns that must not be left out
    max_missing_fraction: float = 0  # per channel: isolated missing samples to interpolate


def check_byte_count(size: int) -> None:
    """Raise if `size`, in bytes, exceeds `MAX_BYTES`. Call it before allocating memory."""
    if size > MAX_BYTES:
        raise MotordiagError(
            f"holds or claims {size:,} bytes; the limit is {MAX_BYTES >> 30} GiB per file. "
            "Split the recording."
        )


def check_channel_count(count: int) -> None:
    """Raise if `count` exceeds `MAX_CHANNELS`."""
    if count > MAX_CHANNELS:
        raise MotordiagError(
            f"has {count:,} channels; the limit is {MAX_CHANNELS:,}. "
            "Save fewer, with one column per channel."
        )


def check_frame_size(height: int, width: int) -> None:
    """Raise if a frame has more than `MAX_PIXELS` pixels."""
    if height * width > MAX_PIXELS:
        raise MotordiagError(
            f"has frames of {width:,} × {height:,} pixels; "
            f"the limit is {MAX_PIXELS // 10**6} megapixels. Crop or shrink them."
        )

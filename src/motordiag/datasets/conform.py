"""Convert a file's content to the array that a `Layout` describes, in training and diagnosis."""

import re
from collections.abc import Sequence
from functools import partial
from math import ceil

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.layout import FrameLayout, Layout, SignalLayout
from motordiag.readers.content import Frames, Signal
from motordiag.readers.spans import Samples, make_lazy_signal
from motordiag.readers.units import compute_unit_factor
from motordiag.readers.vocabulary import normalize_name
from motordiag.transforms.resampling import compute_rate_ratio, resample_span, resize_frames

_PIXEL_UNITS = {"level": "8-bit levels", "count": "16-bit counts", "celsius": "temperatures"}


def conform_to_layout(content: Signal | Frames, layout: Layout) -> Samples:
    """Return `content` with the channels, units and rate, or the size and scale, of `layout`.

    A signal becomes float32 (channels, samples), and frames become uint8 (frames, height, width).
    Errors give the cause and the remedy; the caller adds the file name.
    """
    if isinstance(content, Signal) and isinstance(layout, SignalLayout):
        return _conform_signal(content, layout)
    if isinstance(content, Frames) and isinstance(layout, FrameLayout):
        return _conform_frames(content, layout)
    raise make_kind_error(content, layout.kind)


def make_kind_error(content: Signal | Frames, expected_kind: str) -> MotordiagError:
    """Return the error for a signal where frames are expected, or the reverse."""
    kind = "a signal" if isinstance(content, Signal) else "frames"
    return MotordiagError(f"holds {kind}, but the expected kind of data is: {expected_kind}.")


def get_sample_rate(signal: Signal) -> float:
    """Return the sample rate in Hz, or raise `MotordiagError` with the reason why it is unknown."""
    if signal.sample_rate is None:
        reason = f" ({signal.rate_source})" if signal.rate_source else ""
        raise MotordiagError(
            f"states no sample rate{reason}. "
            "Give it in the manifest, or as --sample-rate (acquire.sample_rate)."
        )
    return signal.sample_rate


def match_channels(names: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Return the index in `names` of each `expected` channel, or raise `MotordiagError`.

    Channels match by position only if there is a single one or one side has default names,
    and no name contradicts the order.
    """
    matches = [find_channel(names, name) for name in expected]
    missing = [name for name, index in zip(expected, matches, strict=True) if index is None]
    if not missing and len(set(matches)) == len(matches):
        return [index for index in matches if index is not None]
    is_positional = len(names) == 1 or has_default_names(names) or has_default_names(expected)
    is_in_order = all(index in (None, position) for position, index in enumerate(matches))
    if len(names) == len(expected) and is_positional and is_in_order:
        return list(range(len(names)))
    raise MotordiagError(
        f"lacks the channel {', '.join(missing or expected)}; it has {', '.join(names)}. "
        "Correct its header, or select the channels in the manifest's `channels`."
    )


def find_channel(names: Sequence[str], name: str) -> int | None:
    """Return the index of the one entry of `names` that matches `name`, or None.

    An exact match has priority over one that ignores case, punctuation or a serial number.
    """
    for normalize in (str, normalize_name, strip_serial_number):
        matches = [i for i, other in enumerate(names) if normalize(other) == normalize(name)]
        if len(matches) == 1:
            return matches[0]
    return None


def strip_serial_number(name: str) -> str:
    """Return the normalized `name` without a file number, such as the 105 in `X105_DE_time`."""
    return normalize_name(re.sub(r"\d{3,}(?=\D)", "", name))


def has_default_names(names: Sequence[str]) -> bool:
    """Return whether `names` are `ch1`, `ch2`, ..., which readers give to unnamed channels."""
    return list(names) == [f"ch{index + 1}" for index in range(len(names))]


def check_pixel_unit(unit: str, layout: FrameLayout) -> None:
    """Raise `MotordiagError` unless frames in `unit` can be converted to `layout`."""
    expected = layout.unit or "level"
    if unit != expected:
        raise MotordiagError(
            f"holds {_PIXEL_UNITS[unit]}, which have no known relation to the data set's "
            f"{_PIXEL_UNITS.get(expected, expected)}. Export all frames in the same way."
        )


def _conform_signal(signal: Signal, layout: SignalLayout) -> Samples:
    source_hz, target_hz = get_sample_rate(signal), layout.sample_rate
    indices = match_channels(signal.names, [channel.name for channel in layout.channels])
    gains = [
        [compute_unit_factor(signal.units[index], channel)]
        for index, channel in zip(indices, layout.channels, strict=True)
    ]

    def read_scaled(start: int, stop: int) -> np.ndarray:
        return np.asarray(signal.samples[indices, start:stop] * gains, np.float32)

    length = ceil(signal.samples.shape[1] * compute_rate_ratio(source_hz, target_hz))
    read_resampled = partial(resample_span, read_scaled, source_hz=source_hz, target_hz=target_hz)
    return make_lazy_signal(len(indices), length, read_resampled)


def _conform_frames(frames: Frames, layout: FrameLayout) -> np.ndarray:
    check_pixel_unit(frames.unit, layout)
    levels = frames.pixels
    if frames.unit != "level":
        assert layout.span
        low, high = layout.span
        levels = np.empty(frames.pixels.shape, np.uint8)
        for index, frame in enumerate(frames.pixels):
            levels[index] = ((frame.astype(float) - low) * 255 / (high - low)).round().clip(0, 255)
    return resize_frames(levels, height=layout.height, width=layout.width)

"""Resampling of signals and resizing of frames."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

# The filter grows with the terms of the ratio. This bound keeps the rate within 0.01 %.
_MAX_RATIO_TERM = 10_000


def compute_rate_ratio(source_hz: float, target_hz: float) -> Fraction:
    """Return `target_hz` / `source_hz` as a fraction with small terms, to within 0.01%."""
    low_hz, high_hz = sorted((source_hz, target_hz))
    ratio = Fraction(low_hz / high_hz).limit_denominator(
        max(_MAX_RATIO_TERM, round(high_hz / low_hz))
    )
    return ratio if target_hz < source_hz else 1 / ratio


def resample(x: np.ndarray, *, source_hz: float, target_hz: float) -> np.ndarray:
    """Return `x` (..., samples) at `target_hz` as float32, after an anti-aliasing filter."""
    ratio = compute_rate_ratio(source_hz, target_hz)
    if ratio == 1:
        return x.astype(np.float32, copy=False)
    up, down = ratio.as_integer_ratio()
    # An offset would ring at both ends, and ripple throughout because the phases differ in gain.
    offset = x.mean(axis=-1, keepdims=True, dtype=np.float64)
    return np.asarray((_resample_polyphase(x - offset, up, down) + offset).astype(np.float32))


def _resample_polyphase(x: np.ndarray, up: int, down: int) -> np.ndarray:
    """Equivalent to `scipy.signal.resample_poly`, whose import takes almost a second."""
    half_width = 10 * max(up, down)
    taps = np.sinc(np.arange(-half_width, half_width + 1) / max(up, down)) * np.kaiser(
        2 * half_width + 1, 5
    )
    taps *= up / taps.sum()
    margin = half_width // up + 1
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(margin, margin)])
    output = np.empty((*x.shape[:-1], -(-x.shape[-1] * up // down)))
    for phase in range(min(up, output.shape[-1])):
        first, tap = divmod(phase * down - half_width + up - 1, up)
        weights, phase_output = taps[up - 1 - tap :: up].copy(), output[..., phase::up]
        segments = sliding_window_view(padded, len(weights), axis=-1)[
            ..., margin + first :: down, :
        ]
        phase_output[:] = np.einsum("...k,k", segments[..., : phase_output.shape[-1], :], weights)
    return output


def resample_span(
    read: Callable[[int, int], np.ndarray],
    start: int,
    stop: int,
    *,
    source_hz: float,
    target_hz: float,
) -> np.ndarray:
    """Return samples `start` to `stop` of the resampled signal, as float32 (..., samples).

    `read(start, stop)` returns source samples. Only the span and the filter's margin are read.
    """
    up, down = compute_rate_ratio(source_hz, target_hz).as_integer_ratio()
    # The grids coincide every `up` output samples. The filter spans ±10 at the lower rate.
    margin = 0 if up == down else 10 // min(up, down) + 1
    first, last = max(0, start // up - margin), -(-stop // up) + margin
    span = resample(read(first * down, last * down), source_hz=source_hz, target_hz=target_hz)
    return span[..., start - first * up : stop - first * up]


def resize_frames(frames: np.ndarray, *, height: int, width: int) -> np.ndarray:
    """Return `frames` (count, rows, columns) as (count, `height`, `width`), in the same dtype.

    Bilinear weights, which Pillow widens when downscaling, never overshoot the hottest pixel.
    """
    if frames.shape[1:] == (height, width):
        return frames
    resized = np.empty((len(frames), height, width), frames.dtype)
    for index, frame in enumerate(frames):
        image = Image.fromarray(frame.astype(np.float32))
        values = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        resized[index] = values if frames.dtype.kind == "f" else values.round()
    return resized

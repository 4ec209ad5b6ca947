"""From a recording to its windows, for signals, frames and feature tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motordiag.arrays import CHUNK_BYTES, ArrayLike
from motordiag.config import FrameWindowParams, SignalWindowParams
from motordiag.errors import MotordiagError
from motordiag.layout import FrameLayout, FrozenModel, Layout, SignalLayout, TableLayout
from motordiag.transforms.resampling import compute_rate_ratio, resample_span, resize_frames

MIN_WINDOW_SAMPLES = 8


class WindowSpec(FrozenModel):
    """The windows that a data set's recordings are cut into."""

    source: Layout  # of a recording, with only the selected channels
    layout: Layout  # of a window
    hop: int = 1  # samples from the start of one window to that of the next
    stride: int = 1  # windows whose indices differ by this much share no samples


class Windowing(Protocol):
    """Cuts recordings of one layout into windows."""

    @property
    def spec(self) -> WindowSpec: ...

    def count_windows(self, length: int) -> int:
        """Return the window count for `length` samples, frames or rows. Too short is an error."""

    def iter_windows(self, recording: ArrayLike) -> Iterator[np.ndarray]:
        """Yield all windows in order, in blocks whose first axis is the window."""


@dataclass(frozen=True)
class SignalWindowing[Params: SignalWindowParams]:
    """Selects channels, skips the start-up, resamples, and yields (windows, channels, samples)."""

    source: SignalLayout
    params: Params

    @property
    def sample_rate(self) -> float:
        """Of the windows, in Hz."""
        return self.params.sample_rate or self.source.sample_rate

    @property
    def skipped_samples(self) -> int:
        return round(self.params.skip_s * self.source.sample_rate)

    @cached_property
    def window_size(self) -> int:
        """In samples."""
        size = round(self.params.window_s * self.sample_rate)
        if size < MIN_WINDOW_SAMPLES:
            raise MotordiagError(
                f"preprocess.window_s: {self.params.window_s:g} s at {self.sample_rate:g} Hz is "
                f"{size} samples, and a window needs {MIN_WINDOW_SAMPLES}. "
                "Lengthen it, or check the sample rate."
            )
        return size

    @cached_property
    def spec(self) -> WindowSpec:
        source = _select_channels(self.source, self.params)
        layout = source.model_copy(update={"sample_rate": self.sample_rate})
        # Rounding up keeps every fifth window of an 80% overlap clear of the others.
        hop = max(1, ceil(round(self.window_size * (1 - self.params.overlap), 6)))
        return WindowSpec(
            source=source, layout=layout, hop=hop, stride=ceil(self.window_size / hop)
        )

    def count_windows(self, length: int) -> int:
        source_hz, params = self.source.sample_rate, self.params
        ratio = compute_rate_ratio(source_hz, self.sample_rate)
        sample_count = ceil((length - self.skipped_samples) * ratio)
        if sample_count < self.window_size:
            startup = f" after a start-up of {params.skip_s:g} s" if params.skip_s else ""
            raise MotordiagError(
                f"lasts {length / source_hz:g} s, too short for a window of {params.window_s:g} s"
                f"{startup}. Record for longer, or train with a shorter preprocess.window_s."
            )
        return (sample_count - self.window_size) // self.spec.hop + 1

    def iter_windows(self, recording: ArrayLike) -> Iterator[np.ndarray]:
        source_hz, target_hz = self.source.sample_rate, self.sample_rate
        size, hop, offset = self.window_size, self.spec.hop, self.skipped_samples
        channels = find_channel_indices(self.source, self.params)
        window_count = self.count_windows(recording.shape[1])
        window_bytes = 4 * len(channels) * size * max(1, source_hz / target_hz)
        block_size = max(1, int(CHUNK_BYTES / window_bytes))

        def read_span(start: int, stop: int) -> np.ndarray:
            return recording[channels, offset + start : offset + stop]

        for first in range(0, window_count, block_size):
            stop = (min(first + block_size, window_count) - 1) * hop + size
            span = resample_span(
                read_span, first * hop, stop, source_hz=source_hz, target_hz=target_hz
            )
            block = sliding_window_view(span, size, axis=1)[:, ::hop].swapaxes(0, 1)
            if self.params.remove_mean:
                block = block - block.mean(axis=2, keepdims=True, dtype=float).astype(np.float32)
            yield np.ascontiguousarray(block)


@dataclass(frozen=True)
class FrameWindowing:
    """Skips the warm-up, and yields resized frames (frames, height, width), one per window."""

    source: FrameLayout
    params: FrameWindowParams

    @property
    def spec(self) -> WindowSpec:
        size = {"height": self.params.height, "width": self.params.width}
        return WindowSpec(source=self.source, layout=self.source.model_copy(update=size))

    def count_windows(self, length: int) -> int:
        if length <= self.params.skip_frames:
            raise MotordiagError(
                f"has {length} frames, and the warm-up takes {self.params.skip_frames}. "
                "Lower preprocess.skip_frames."
            )
        return length - self.params.skip_frames

    def iter_windows(self, recording: ArrayLike) -> Iterator[np.ndarray]:
        length, source_height, source_width = recording.shape
        height, width = self.params.height, self.params.width
        block_size = max(1, CHUNK_BYTES // max(source_height * source_width, height * width))
        for start in range(self.params.skip_frames, length, block_size):
            yield resize_frames(recording[start : start + block_size], height=height, width=width)


@dataclass(frozen=True)
class TableWindowing:
    """Yields a feature table's selected columns as (rows, channels), one row per window."""

    source: TableLayout
    params: SignalWindowParams

    @property
    def spec(self) -> WindowSpec:
        layout = _select_channels(self.source, self.params)
        return WindowSpec(source=layout, layout=layout)

    def count_windows(self, length: int) -> int:
        return length

    def iter_windows(self, recording: ArrayLike) -> Iterator[np.ndarray]:
        yield recording[:, find_channel_indices(self.source, self.params)]


def find_channel_indices(
    source: SignalLayout | TableLayout, params: SignalWindowParams
) -> list[int]:
    """Return the indices of the channels of `params.sensors`. A missing sensor is an error."""
    if "all" in params.sensors:
        return list(range(len(source.channels)))
    available = {channel.sensor for channel in source.channels}
    if missing := [sensor for sensor in params.sensors if sensor not in available]:
        names = ", ".join(sorted(sensor or "unnamed sensors" for sensor in available))
        raise MotordiagError(
            f"preprocess.sensors: the data have no {missing[0]}, only {names}. "
            "Set it to `all`, or fill in the manifest's `sensor` column."
        )
    return [i for i, channel in enumerate(source.channels) if channel.sensor in params.sensors]


def _select_channels[L: (SignalLayout, TableLayout)](source: L, params: SignalWindowParams) -> L:
    channels = tuple(source.channels[index] for index in find_channel_indices(source, params))
    return source.model_copy(update={"channels": channels})

"""Averaged power spectra, computed a segment at a time, and the peaks in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.spans import Samples
from motordiag.transforms.spectrum import (
    compute_moving_statistic,
    compute_power_spectrum,
    interpolate_spectrum,
)

MIN_POWER = 1e-30  # keeps the logarithm of an empty band finite
FLOOR_WIDTH_BINS = 64  # resolution bins over which the noise floor is a median


def power_to_db(power: np.ndarray | float) -> np.ndarray:
    """Return 10 log10 of `power`, finite at zero."""
    return 10 * np.log10(np.maximum(power, MIN_POWER))


@dataclass(frozen=True)
class Peaks:
    """The local maxima of a spectrum, by ascending frequency. Each array is (peaks,)."""

    frequencies_hz: np.ndarray
    prominences: np.ndarray  # power over the noise floor


@dataclass(frozen=True)
class PowerSpectrum:
    """A Welch spectrum, scaled so that a sinusoid's peak is its mean square."""

    power: np.ndarray  # (channels, bins), zero-padded, in the signal's unit squared
    step_hz: float  # between bins
    resolution_hz: float  # 1 / segment duration
    noise_bandwidth_hz: float  # of the window
    duration_s: float  # of the whole signal
    average_count: int  # the periodograms in each row of `power`

    @cached_property
    def frequencies_hz(self) -> np.ndarray:
        """The frequency of each bin, (bins,)."""
        return np.arange(self.power.shape[-1]) * self.step_hz

    @property
    def nyquist_hz(self) -> float:
        """The frequency of the last bin."""
        return float(self.frequencies_hz[-1])

    @cached_property
    def noise_floor(self) -> np.ndarray:
        """The moving median of `power`, (channels, bins)."""
        stride = max(1, round(self.resolution_hz / self.step_hz))
        floor = compute_moving_statistic(np.median, self.power[:, ::stride], FLOOR_WIDTH_BINS)
        return np.repeat(floor.clip(MIN_POWER), stride, axis=-1)[:, : self.power.shape[-1]]

    def average_channels(self) -> Self:
        """Return the one-channel spectrum of the channels' mean power."""
        average_count = self.average_count * len(self.power)
        return replace(
            self, power=self.power.mean(axis=0, keepdims=True), average_count=average_count
        )

    def truncate(self, max_hz: float) -> Self:
        """Return the spectrum up to `max_hz`."""
        return replace(self, power=self.power[:, : ceil(max_hz / self.step_hz) + 1])

    def select_bins(self, low_hz: float, high_hz: float) -> slice:
        """Return the bins from `low_hz` to `high_hz`, both included."""
        return slice(max(0, ceil(low_hz / self.step_hz)), max(0, int(high_hz / self.step_hz) + 1))

    def integrate_band(self, low_hz: float, high_hz: float) -> np.ndarray:
        """Return each channel's mean square between two frequencies, (channels,)."""
        band = self.power[:, self.select_bins(low_hz, high_hz)]
        return band.sum(axis=-1) * self.step_hz / self.noise_bandwidth_hz

    def interpolate(self, frequencies_hz: np.ndarray) -> np.ndarray:
        """Return the power at `frequencies_hz`, (channels, *frequencies_hz.shape)."""
        return np.asarray(
            interpolate_spectrum(self.power[None], frequencies_hz[None] / self.step_hz)[0]
        )

    def find_peaks(self, min_prominence: float) -> Peaks:
        """Return channel 0's peaks of at least `min_prominence` times the noise floor's power.

        A peak must be the maximum within two resolution bins, which rejects side lobes.
        """
        power, floor = self.power[0], self.noise_floor[0]
        radius = round(2 * self.resolution_hz / self.step_hz)
        indices = np.flatnonzero(power > min_prominence * floor)
        indices = indices[(indices >= radius) & (indices < len(power) - radius)]
        neighbours = power[indices[:, None] + np.arange(-radius, radius + 1)]
        indices = indices[neighbours.argmax(axis=1) == radius]
        left, centre, right = power_to_db(power[indices + np.arange(-1, 2)[:, None]])
        offsets = (left - right) / np.minimum(2 * (left - 2 * centre + right), -1e-12)
        return Peaks((indices + offsets) * self.step_hz, power[indices] / floor[indices])


def list_segments(sample_count: int, segment_length: int) -> list[slice]:
    """Return equal segments that cover the signal and overlap by at least half."""
    length = min(sample_count, segment_length)
    count = 1 + ceil(2 * (sample_count - length) / length)
    starts = np.linspace(0, sample_count - length, count).astype(int)
    return [slice(start, start + length) for start in starts.tolist()]


def compute_welch_spectrum(
    samples: Samples,
    *,
    sample_rate: float,
    segment_s: float,
    window: Callable[[int], np.ndarray] = np.hanning,
) -> PowerSpectrum:
    """Return the Welch spectrum of (channels, samples). Only one segment is in memory."""
    segments = list_segments(samples.shape[1], round(segment_s * sample_rate))
    taper = window(segments[0].stop)
    total: np.ndarray | float = 0.0
    for segment in segments:
        power, step_hz = compute_power_spectrum(
            samples[:, segment], np.sqrt(2) * taper / taper.sum(), sample_rate=sample_rate
        )
        total = total + power
    if not np.isfinite(total).all():
        raise MotordiagError("has values so large that their spectrum overflows. Check its format.")
    return PowerSpectrum(
        power=np.asarray(total) / len(segments),
        step_hz=step_hz,
        resolution_hz=sample_rate / len(taper),
        noise_bandwidth_hz=float(sample_rate * np.square(taper).sum() / taper.sum() ** 2),
        duration_s=samples.shape[1] / sample_rate,
        average_count=len(segments),
    )

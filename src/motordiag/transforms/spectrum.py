"""Spectra of signal windows: power, phasors, band levels and symmetrical components."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

# Zero padding to four times the length keeps a peak within 0.1 dB of its nearest bin.
PADDING_FACTOR = 4
# Added to amplitudes, so that a flat channel has a finite level.
TINY = 1e-12
# The tapered fraction of each end for band levels. A Hann window would waste half of the samples.
BAND_TAPER_FRACTION = 0.1
# The operators 1, a and a² of the Fortescue transform.
PHASE_OPERATORS = np.exp(2j * np.pi / 3 * np.arange(3))


def amplitude_to_db(amplitude: np.ndarray) -> np.ndarray:
    """Return 20 log10 |amplitude|, which is −240 dB for zero."""
    return 20 * np.log10(np.abs(amplitude) + TINY)


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, or zero where `denominator` is not positive, as for a flat channel."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def compute_power_spectrum(
    signals: np.ndarray, taper: np.ndarray, *, sample_rate: float
) -> tuple[np.ndarray, float]:
    """Return the zero-padded power spectrum (..., bins) of (..., samples), and its step in Hz.

    The mean is removed first. `taper` is the window function (samples,), and sets the scale.
    """
    phasors, step_hz = _compute_padded_fft(signals, taper, sample_rate)
    return np.square(np.abs(phasors), dtype=float), step_hz


def _compute_padded_fft(
    signals: np.ndarray, taper: np.ndarray, sample_rate: float
) -> tuple[np.ndarray, float]:
    size = fft.next_fast_len(PADDING_FACTOR * signals.shape[-1], real=True)
    centred = signals - signals.mean(axis=-1, keepdims=True)
    return fft.rfft(centred * taper.astype(centred.dtype), size), sample_rate / size


def interpolate_spectrum(spectra: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Return (n, channels, bins) `spectra` at fractional `bins` (n, ...), as (n, channels, ...).

    Interpolation is parabolic, so a peak between two bins keeps its position. The result is
    never negative, and zero beyond the last bin.
    """
    positions = np.clip(bins, 0, spectra.shape[-1] + 1).reshape(len(bins), 1, -1)
    nearest = np.rint(positions).astype(int)
    padded = np.pad(spectra[..., : nearest.max(initial=0) + 2], [(0, 0), (0, 0), (1, 3)])
    # Flat indexing is several times faster than indexing along an axis.
    indices = nearest + np.arange(0, padded.size, padded.shape[-1]).reshape(*padded.shape[:2], 1)
    left, centre, right = (padded.ravel()[k:].take(indices) for k in range(3))
    offset = positions - nearest
    values = centre + offset / 2 * (right - left + offset * (right + left - 2 * centre))
    return np.asarray(np.maximum(values, 0).reshape(*spectra.shape[:2], *bins.shape[1:]))


def compute_moving_statistic(
    statistic: Callable[..., np.ndarray], values: np.ndarray, width: float
) -> np.ndarray:
    """Return `statistic` of half-overlapping blocks of `width` points along the last axis.

    The blocks' results are interpolated linearly, so the shape is that of `values`.
    """
    count = values.shape[-1]
    size = min(max(2, round(width)), count)
    hop = max(1, size // 2)
    blocks = np.lib.stride_tricks.sliding_window_view(values, size, axis=-1)[..., ::hop, :]
    levels = statistic(blocks, axis=-1)
    positions = np.clip((np.arange(count) - (size - 1) / 2) / hop, 0, levels.shape[-1] - 1)
    lower, upper = (levels.take(f(positions).astype(int), axis=-1) for f in (np.floor, np.ceil))
    return np.asarray(lower + positions % 1 * (upper - lower))


@dataclass(frozen=True)
class Spectrum:
    """The zero-padded complex spectra of some windows, scaled so that a peak is an amplitude."""

    phasors: np.ndarray  # complex (windows, channels, bins), in the signal's unit
    step_hz: float

    @classmethod
    def from_windows(cls, windows: np.ndarray, *, sample_rate: float) -> Self:
        """Transform (windows, channels, samples) under a Hann window, without their means."""
        taper = np.hanning(windows.shape[-1] + 2)[1:-1].astype(np.float32)
        return cls(*_compute_padded_fft(windows, 2 * taper / taper.sum(), sample_rate))

    def get_phasors(self, hz: np.ndarray) -> np.ndarray:
        """Return the phasors (windows, channels) at `hz` (windows,); NaN where `hz` is NaN.

        A frequency beyond Nyquist reads the last bin, which holds the noise floor.
        """
        bins = np.rint(np.nan_to_num(hz) / self.step_hz).astype(int)
        phasors = self.phasors[np.arange(len(hz)), :, bins.clip(0, self.phasors.shape[-1] - 1)]
        return np.where(np.isnan(hz)[:, None], np.nan, phasors)

    def find_peak_frequency(self, channel_indices: list[int]) -> np.ndarray:
        """Return the frequency in Hz (windows,) at which the channels' summed amplitude peaks."""
        amplitudes = np.abs(self.phasors[:, channel_indices, 1:]).sum(axis=1)
        return (1 + amplitudes.argmax(axis=-1)) * self.step_hz


def compute_band_edges(band_count: int) -> np.ndarray:
    """Return the edges (band_count + 1,) in fractions of the Nyquist frequency.

    The spacing is quadratic, because resonances are densest at low frequencies.
    """
    return np.linspace(0, 1, band_count + 1) ** 2


@dataclass(frozen=True)
class BandLevels:
    """The spectra of some windows, averaged in the bands of `compute_band_edges`."""

    bins: np.ndarray  # complex (windows, channels, bins), without the DC bin
    first_bins: np.ndarray  # (bands,)

    @classmethod
    def from_windows(cls, windows: np.ndarray, *, band_count: int) -> Self:
        """Transform (windows, channels, samples) under a Tukey window, without their means."""
        position = (np.arange(windows.shape[-1], dtype=np.float32) + 0.5) / windows.shape[-1]
        corners = (0, BAND_TAPER_FRACTION, 1 - BAND_TAPER_FRACTION, 1)
        taper = np.sin(np.pi / 2 * np.interp(position, corners, (0, 1, 1, 0))) ** 2
        centred = windows - windows.mean(axis=-1, keepdims=True)
        bins = fft.rfft(centred * taper.astype(np.float32), norm="forward")[..., 1:]
        return cls(bins, (compute_band_edges(band_count)[:-1] * bins.shape[-1]).astype(int))

    @property
    def energy(self) -> np.ndarray:
        """The mean power in dB, (windows, channels, bands). The strongest peaks dominate it."""
        return amplitude_to_db(np.sqrt(self._average_bands(np.abs(self.bins) ** 2)))

    @cached_property
    def background(self) -> np.ndarray:
        """The mean of the bins' levels in dB, (windows, channels, bands). Peaks barely move it."""
        return self._average_bands(amplitude_to_db(self.bins))

    def compute_cross_phase(self, first_channel: int, second_channel: int) -> np.ndarray:
        """Return the mean unit cross-spectrum, complex (windows, bands); near 0 if incoherent."""
        cross = self.bins[:, first_channel] * self.bins[:, second_channel].conj()
        return self._average_bands(cross / (np.abs(cross) + TINY**2))

    def _average_bands(self, values: np.ndarray) -> np.ndarray:
        # A band narrower than one bin reads the bin that contains it.
        widths = np.diff(self.first_bins, append=values.shape[-1]).clip(min=1)
        return np.asarray(np.add.reduceat(values, self.first_bins, axis=-1) / widths)


def compute_sequence_components(phasors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive sequence's amplitude, and the negative over the positive sequence.

    `phasors` is (windows, 3), and both results are (windows,). The ratio is complex: its magnitude
    is the unbalance, and its angle identifies the faulty phase, wherever in the cycle the window
    starts. The stronger rotation counts as positive, so the phases may be wired in either order.
    """
    forward, backward = phasors @ PHASE_OPERATORS / 3, phasors @ PHASE_OPERATORS.conj() / 3
    is_reversed = np.abs(backward) > np.abs(forward)
    positive = np.where(is_reversed, backward, forward)
    negative = np.where(is_reversed, forward, backward)
    return np.abs(positive), negative * positive.conj() / (np.abs(positive) + TINY) ** 2

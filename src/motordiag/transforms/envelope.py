"""Envelope analysis: whitening, band demodulation and the envelope spectrum."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike
from scipy import fft

from motordiag.transforms.peaks import compute_power
from motordiag.transforms.spectrum import (
    compute_moving_statistic,
    compute_power_spectrum,
    divide_or_zero,
)

# The tapered fraction of each end of a window. Whitening would turn a hard edge into an impact.
TAPER_FRACTION = 0.025


def compute_band_envelopes(
    spectrum: np.ndarray, floor: np.ndarray, *, first_bin: int, band_bins: int, max_snr: float
) -> np.ndarray:
    """Return the envelopes of half-overlapping bands of one whitened spectrum, as (bands, samples).

    `spectrum` is the real FFT of a Tukey-windowed signal and `floor` its noise floor. The bands
    are `band_bins` wide, and cover all from `first_bin` up. Each envelope has a mean of 1, and
    spans the untapered part of the signal. Whitening limits each bin to `max_snr` times the floor:
    strong tones, such as an inverter's carrier and its sidebands, would beat and pass for impacts.
    """
    white = spectrum * (1 / np.sqrt(np.maximum(floor, compute_power(spectrum) / max_snr)))
    last_start = len(white) - band_bins
    band_count = 1 + round(2 * (last_start - first_bin) / band_bins)
    starts = np.linspace(first_bin, last_start, band_count).astype(int)
    bands = np.lib.stride_tricks.sliding_window_view(white, band_bins)[starts]
    size = fft.next_fast_len(2 * band_bins, real=True)  # or the envelope's upper half would alias
    envelopes = np.abs(trim_taper(fft.ifft(bands, size)))
    envelopes /= envelopes.mean(axis=-1, keepdims=True) + 1e-30
    return envelopes


def compute_envelope_kurtosis(envelopes: np.ndarray) -> np.ndarray:
    """Return the spectral kurtosis of each (..., samples) envelope: 0 for Gaussian noise."""
    power = np.square(envelopes)
    return np.asarray(
        np.vecdot(power, power) * power.shape[-1] / (np.square(power.sum(axis=-1)) + 1e-30) - 2
    )


def iter_envelope_spectra(
    signals: np.ndarray,
    *,
    sample_rate: float,
    bands: Iterable[Sequence[float]],
    whitening_hz: float,
    log_knee: float | None = None,
    dtype: DTypeLike = np.complex128,
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield for each band the envelope's power spectrum (..., bins), and its step in Hz.

    `signals` is (..., samples), and a band is (low, high) in fractions of the Nyquist frequency.
    The spectrum is first divided by its moving RMS over `whitening_hz`, then demodulated in the
    precision `dtype`. Power is squared modulation depth: 1 + m cos(2π f t) gives a peak of m².

    With `log_knee`, the envelope is log(1 + envelope / `log_knee`), which keeps a few large impacts
    from raising the noise floor. It is linear below the knee, where the envelope's dips are noise.

    Stored models depend on these numbers. Other code uses `compute_band_envelopes`.
    """
    sample_count = signals.shape[-1]
    centred = signals - signals.mean(axis=-1, keepdims=True, dtype=float)
    spectrum = fft.rfft(centred * make_tukey_window(sample_count))
    width = whitening_hz * sample_count / sample_rate
    level = np.sqrt(compute_moving_statistic(np.mean, np.abs(spectrum) ** 2, width))
    whitened = divide_or_zero(spectrum, level).astype(dtype, copy=False)
    for band in bands:
        low, high = (int(edge * (whitened.shape[-1] - 1)) for edge in band)
        size = fft.next_fast_len(2 * (high + 1 - low))  # or the envelope's upper half would alias
        envelope = np.abs(fft.ifft(whitened[..., low : high + 1], size))
        envelope = envelope[..., int(TAPER_FRACTION * size) : size - int(TAPER_FRACTION * size)]
        envelope = divide_or_zero(envelope, envelope.mean(axis=-1, keepdims=True))
        if log_knee:
            envelope = np.log1p(envelope / log_knee)
        taper = make_tukey_window(envelope.shape[-1])
        yield compute_power_spectrum(
            envelope, 2 * taper / taper.sum(), sample_rate=size / (sample_count / sample_rate)
        )


def trim_taper(signals: np.ndarray) -> np.ndarray:
    """Return the part of the last axis that `make_tukey_window` leaves unchanged."""
    count = round(TAPER_FRACTION * signals.shape[-1])
    return signals[..., count : signals.shape[-1] - count]


def make_tukey_window(sample_count: int) -> np.ndarray:
    """Return a Tukey window (sample_count,) that tapers `TAPER_FRACTION` of each end."""
    position = (np.arange(sample_count) + 0.5) / sample_count
    ramp = np.minimum(np.minimum(position, 1 - position) / TAPER_FRACTION, 1)
    return np.asarray(np.sin(np.pi / 2 * ramp) ** 2)

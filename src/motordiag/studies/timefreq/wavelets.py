"""The continuous wavelet transform, as a bank of band-pass filters."""

from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from motordiag.errors import MotordiagError

MIN_CYCLES = 4  # of the lowest frequency in the signal; a longer wavelet would not fit
MORLET_CENTRE = 6  # radians per unit of scale, as in MATLAB
NEGLIGIBLE_GAIN = 1e-4
MIN_POINTS_PER_COLUMN = 8


def compute_cwt_frequencies(samples: int, *, scales: int) -> np.ndarray:
    """Return the frequency (scales,) of each row of `compute_cwt`, in cycles per sample."""
    return np.geomspace(MIN_CYCLES / samples, 0.5, scales)


def compute_cwt(x: np.ndarray, *, wavelet: str, scales: int, times: int) -> np.ndarray:
    """Return the power (n, scales, times) of `x` (n, samples), averaged within each column.

    `wavelet` is "morlet" or a continuous wavelet of PyWavelets, taken in its analytic form. It is
    L1-normalised: a tone of amplitude 1 has power 1 at any frequency. The ends are mirrored.
    """
    bank = _make_filter_bank(wavelet, x.shape[-1], scales, times)
    max_width = max(gains.shape[-1] for _, gains in bank)
    power = np.empty((len(x), scales, times), np.float32)
    for image, signal in zip(power, x.astype(np.float32, copy=False), strict=True):
        spectrum = fft.rfft(np.concatenate([signal, signal[::-1]]), norm="forward")
        bands = sliding_window_view(np.pad(spectrum, (0, max_width)), max_width)
        image[:] = np.concatenate([_compute_band_power(bands, *filters, times) for filters in bank])
    return power


def _compute_band_power(
    bands: np.ndarray, starts: np.ndarray, gains: np.ndarray, times: int
) -> np.ndarray:
    """Shifting a band to baseband preserves its power, and shortens its inverse FFT."""
    count, width = gains.shape
    envelopes = fft.ifft(bands[starts, :width] * gains, norm="forward", overwrite_x=True)
    columns = envelopes.view(np.float32).reshape(count, 2 * times, -1)[:, :times]
    return np.asarray(np.vecdot(columns, columns) * (2 * times / width))


@lru_cache(maxsize=4)
def _make_filter_bank(
    wavelet: str, samples: int, scales: int, times: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each filter's first bin and its gains from that bin on, in groups of equal width."""
    ratios, response = _compute_response(wavelet)
    passband = ratios[response > NEGLIGIBLE_GAIN]
    filters = []
    for centre in 2 * samples * compute_cwt_frequencies(samples, scales=scales):
        start, stop = int(passband[0] * centre), min(passband[-1] * centre, samples) + 1
        points = max(MIN_POINTS_PER_COLUMN, (stop - start) / (2 * times))
        width = 2 * times * 2 ** int(np.ceil(np.log2(points)))
        bins = start + np.arange(width)
        # The delay puts each point of the envelope at the centre of its time interval.
        delay = np.exp(1j * np.pi * bins * (1 / width - 1 / (2 * samples)))
        gains = 2 * np.interp(bins / centre, ratios, response, right=0) * (bins > 0) * delay
        filters.append((start, gains.astype(np.complex64)))
    groups = (zip(*group, strict=True) for _, group in groupby(filters, lambda f: len(f[1])))
    return [(np.array(starts), np.array(gains)) for starts, gains in groups]


def _compute_response(wavelet: str) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies in multiples of the centre frequency, and the gain (0 to 1) at each."""
    if wavelet == "morlet":
        ratios = np.linspace(0, 2, 4097)
        return ratios, np.exp(-((MORLET_CENTRE * (ratios - 1)) ** 2) / 2)

    import pywt

    try:
        kernel, _ = pywt.ContinuousWavelet(wavelet).wavefun(level=12)
    except ValueError as error:
        raise MotordiagError(
            f"wavelet: {wavelet!r} is not a continuous wavelet. Use morlet, or one of PyWavelets' "
            "such as mexh, gaus4, cgau4 or cmor1.5-1.0."
        ) from error
    upper, lower = np.split(np.abs(fft.fft(kernel, 64 * len(kernel))), 2)
    # Complex families differ in the sign of their frequency.
    response = max(upper, np.roll(lower[::-1], 1), key=np.max)
    response /= response.max()
    # The middle of the passband, because a flat-topped wavelet peaks at the edge of its band.
    centre = np.flatnonzero(response > 0.8).mean()
    return np.arange(len(response)) / centre, response

"""One window's envelope spectra in every band and channel, indexed by its measured shaft speed.

The bearing model measures the same with the same transforms, but needs seconds of signal at
10 kHz or more. A study's windows may hold five revolutions, at any rate.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from motordiag.bearing.geometry import require_positive
from motordiag.layout import Facts
from motordiag.studies.methods.parameters import InvariantParams
from motordiag.transforms.envelope import (
    TAPER_FRACTION,
    compute_band_envelopes,
    make_tukey_window,
)
from motordiag.transforms.peaks import compute_power, estimate_noise_floor
from motordiag.transforms.spectrum import PADDING_FACTOR, Spectrum, divide_or_zero
from motordiag.transforms.speed import SpeedEstimate, measure_speed

MIN_SPECTRUM_ORDERS = 32  # the extent of the envelope spectra, unless the bearing needs more
SHAFT_ORDERS = 6  # the extent of the spectra from which the speed is measured
FLOOR_ORDERS = 2  # the width over which an envelope spectrum's noise floor is measured
MIN_FLOOR_BINS = 64  # the same in bins, for a window of few revolutions
MIN_SHAFT_FLOOR_BINS = 20  # the same in the signal's own spectrum, whose floor is steeper
MAX_LOWEST_FRACTION = 0.25  # of the Nyquist frequency, where the bands start at a low sample rate


@dataclass(frozen=True)
class OrderSpectrum:
    """Spectra of shape (bands of all channels, points), whose points are `step_hz` apart."""

    power: np.ndarray  # squared modulation depth: 1 + m cos(2π f t) gives m²
    depths: np.ndarray  # m less the noise; zero where nothing is significant
    log_power: np.ndarray  # of the log-envelope, in which a few large impacts count less
    step_hz: float
    speed: SpeedEstimate
    shaft_fractions: np.ndarray  # (SHAFT_ORDERS - 1,) each order's part of their summed amplitude

    def read(self, spectra: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Return one of the spectra at `orders` (...), as (bands, ...); zero beyond its end."""
        points = np.rint(orders * self.speed.frequency_hz / self.step_hz).astype(int)
        return np.asarray(spectra.take(points, axis=1, mode="clip") * (points < spectra.shape[1]))


def compute_order_spectrum(
    window: np.ndarray, sample_rate: float, facts: Facts, params: InvariantParams
) -> OrderSpectrum:
    """Demodulate one window (channels, samples) of vibration. `facts` needs `rpm`."""
    nominal_hz, seconds = require_positive(facts, "rpm") / 60, window.shape[-1] / sample_rate
    centred = window - window.mean(axis=-1, keepdims=True)
    scaled = divide_or_zero(centred, np.abs(centred).max()).astype(np.float32)
    envelopes = _demodulate(scaled, seconds, params)

    count = envelopes.shape[-1]
    size = fft.next_fast_len(PADDING_FACTOR * count, real=True)
    step_hz = count / size / (seconds * (1 - 2 * TAPER_FRACTION))
    max_order = max(MIN_SPECTRUM_ORDERS, 4 * max(facts.bpfi or 0, facts.bsf or 0))

    def compute_spectra(signals: np.ndarray) -> np.ndarray:
        spectra = fft.rfft(signals - signals.mean(axis=-1, keepdims=True), size)
        return compute_power(spectra[:, : 2 + int(max_order * nominal_hz / step_hz)] * (2 / count))

    power = compute_spectra(envelopes)
    width = max(FLOOR_ORDERS * nominal_hz / step_hz, PADDING_FACTOR * MIN_FLOOR_BINS)
    floor = estimate_noise_floor(power, width)
    signal = Spectrum.from_windows(scaled[None], sample_rate=sample_rate)
    speed = _measure_speed(signal, (power / floor).max(axis=0), step_hz, nominal_hz, params)
    shaft_hz = speed.frequency_hz * np.arange(1, SHAFT_ORDERS)
    amplitudes = np.array([np.linalg.norm(signal.get_phasors(hz[None])) for hz in shaft_hz])
    return OrderSpectrum(
        power=power,
        depths=np.sqrt(np.maximum(power - params.min_peak_snr * floor, 0)),
        log_power=compute_spectra(np.log1p(envelopes / params.log_knee)),
        step_hz=step_hz,
        speed=speed,
        shaft_fractions=divide_or_zero(amplitudes, amplitudes.sum()),
    )


def _demodulate(window: np.ndarray, seconds: float, params: InvariantParams) -> np.ndarray:
    """Return envelopes (bands, samples) of mean 1: each channel's bands, and their mean."""
    spectra = fft.rfft(window * make_tukey_window(window.shape[-1]).astype(np.float32))
    floors = estimate_noise_floor(compute_power(spectra), params.whitening_hz * seconds)
    first_bin = int(min(params.lowest_hz * seconds, MAX_LOWEST_FRACTION * spectra.shape[-1]))
    band_bins = max(2, min(int(params.band_width_hz * seconds), spectra.shape[-1] - first_bin))
    envelopes = []
    for spectrum, floor in zip(spectra, floors, strict=True):
        bands = compute_band_envelopes(
            spectrum, floor, first_bin=first_bin, band_bins=band_bins, max_snr=params.max_tone_snr
        )
        envelopes += [bands, bands.mean(axis=0, keepdims=True)]
    return np.concatenate(envelopes)


def _measure_speed(
    signal: Spectrum,
    envelope_snr: np.ndarray,
    step_hz: float,
    nominal_hz: float,
    params: InvariantParams,
) -> SpeedEstimate:
    """Return the speed from one window's spectrum, and its envelope's (points,) at `step_hz`."""
    hz = step_hz * np.arange(3 + int(SHAFT_ORDERS * nominal_hz / step_hz))
    first, last = (int(order * nominal_hz / signal.step_hz) for order in (0.5, SHAFT_ORDERS))
    first = min(first, signal.phasors.shape[-1] - 1)
    power = compute_power(signal.phasors[0, :, first : last + 2])
    width = max(nominal_hz / signal.step_hz, PADDING_FACTOR * MIN_SHAFT_FLOOR_BINS)
    signal_snr = (power / estimate_noise_floor(power, width)).max(axis=0)
    snr = [
        np.interp(hz, signal.step_hz * (first + np.arange(len(signal_snr))), signal_snr),
        np.interp(hz, step_hz * np.arange(len(envelope_snr)), envelope_snr, right=0),
    ]
    return measure_speed(
        np.array(snr),
        step_hz,
        resolution_hz=PADDING_FACTOR * signal.step_hz,
        nominal_hz=nominal_hz,
        tolerance=params.speed_tolerance,
        mains_hz=params.mains_hz,
    )

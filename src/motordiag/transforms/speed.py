"""Shaft speed near a nominal speed, and order tracking without a tachometer.

`measure_speed` is the estimator. Stored models depend on the numbers of `estimate_shaft_speed`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from motordiag.transforms.peaks import compute_power, find_peaks
from motordiag.transforms.spectrum import (
    compute_power_spectrum,
    divide_or_zero,
    interpolate_spectrum,
)

# Ramps of this over the window's revolutions shift the phase of order 5 by a fifth of a cycle.
RAMP_STEP = 0.35
MIN_SHARPNESS_GAIN = 0.15  # in the logarithm of the sharpness; noise alone varies less
MIN_SHAFT_SNR = 12
SUPPLY_TOLERANCE_HZ = 0.07  # mains keeps within this, and an inverter's display rounds by less
MAINS_WEIGHT = 0.6

CANDIDATE_COUNT = 201
# The noise floor under a harmonic is the median at these offsets from it, in orders.
FLOOR_OFFSETS = np.linspace(-0.45, 0.45, 30)
# For callers without a parameter block. Noise rarely reaches ten times its median power.
DEFAULT_MIN_SNR = 10
DEFAULT_HARMONICS = 6


@dataclass(frozen=True)
class SpeedEstimate:
    frequency_hz: float
    relative_error: float
    is_detected: bool  # whether `frequency_hz` was read from a peak at the shaft's own frequency
    is_confirmed: bool = False  # whether a harmonic or a second spectrum agrees


def resample_to_angle(signals: np.ndarray, ramp: float | np.ndarray, count: int) -> np.ndarray:
    """Return `count` samples of (..., samples) at equal steps of shaft angle.

    The speed changes linearly, by `ramp` times its mean from the first sample to the last. An
    array of ramps gives (..., ramps, count). Interpolation is linear, so oversample the signals.
    """
    ramps = np.asarray(ramp, np.float32)[..., None]
    angle = np.linspace(-0.5, 0.5, count, dtype=np.float32) + ramps / 8
    time = 2 * angle / (1 + np.sqrt(1 + 2 * ramps * angle))  # solves t + ramp t² / 2 = angle
    position = (time + 0.5) * (signals.shape[-1] - 1)
    before = np.clip(np.floor(position), 0, signals.shape[-1] - 2)
    index = before.astype(np.intp)
    return np.asarray(
        signals.take(index, axis=-1) + (position - before) * np.diff(signals).take(index, axis=-1)
    )


def estimate_speed_ramp(signals: np.ndarray, *, revolutions: float, max_ramp: float) -> float:
    """Return the `ramp` under which the peaks of (signals, samples) are sharpest; 0 if steady.

    This is the fan-chirp transform. The signals must be oversampled at least 1.5 times.
    """
    # Not the input's length, so that a ramp of 0 is interpolated and smoothed like any other.
    count = fft.next_fast_len(int(0.7 * signals.shape[-1]), real=True)

    def compute_sharpness(ramps: np.ndarray) -> np.ndarray:
        power = compute_power(fft.rfft(resample_to_angle(signals, ramps, count), 2 * count))
        power /= power.sum(axis=-1, keepdims=True) + 1e-30
        return np.asarray(np.log(np.vecdot(power, power) + 1e-30).sum(axis=0))

    step = RAMP_STEP / revolutions
    falling, steady, rising = compute_sharpness(step * np.array([-2, 0, 2]))
    if steady > max(falling, rising) + MIN_SHARPNESS_GAIN or max_ramp < step:
        return 0.0
    coarse = step * np.arange(-int(max_ramp / step), int(max_ramp / step) + 1)
    fine = coarse[compute_sharpness(coarse).argmax()] + step * np.linspace(-0.75, 0.75, 7)
    sharpness = compute_sharpness(fine)
    is_sharper = sharpness.max() > steady + MIN_SHARPNESS_GAIN
    return float(fine[sharpness.argmax()]) if is_sharper else 0.0


def measure_speed(
    snr: np.ndarray,
    step_hz: float,
    *,
    resolution_hz: float,
    nominal_hz: float,
    tolerance: float,
    mains_hz: tuple[float, ...] = (),
) -> SpeedEstimate:
    """Return the shaft speed within `nominal_hz` × (1 ± `tolerance`).

    `snr` is (spectra, points) of power over the noise floor, with the most precise spectrum first.
    Each peak near the nominal speed is a candidate, and the harmonics choose between them. The
    value is read from the first harmonic alone, since bearing lines lie beside all the others.
    """
    first, last = (int(nominal_hz * (1 + side * tolerance) / step_hz) for side in (-1, 1))
    candidates = []
    for spectrum in snr[:, first - 1 : last + 3]:
        indices, positions = find_peaks(np.log(spectrum + 1e-9))
        candidates += [
            ((first - 1 + position) * step_hz, spectrum[index])
            for index, position in zip(indices, positions, strict=True)
            if spectrum[index] >= MIN_SHAFT_SNR
        ]
    if not candidates:
        return assume_speed(nominal_hz, tolerance)
    hz, heights = np.array(candidates).T
    harmonics = np.arange(1, 5)[:, None]
    points = np.arange(snr.shape[-1])
    lines = np.array([np.interp(harmonics * hz / step_hz, points, spectrum) for spectrum in snr])
    # Each harmonic votes for its strongest candidate, with a weight that saturates.
    strongest = lines.max(axis=-1, keepdims=True) + 1e-9
    votes = (lines / strongest * np.log1p(strongest / MIN_SHAFT_SNR) / harmonics).sum(axis=(0, 1))
    votes[is_hum(hz, mains_hz, tolerance_hz=0)] *= MAINS_WEIGHT
    best = np.argmax(np.abs(hz - hz[votes.argmax()]) < resolution_hz / 2)
    error_hz = 0.75 * resolution_hz / np.sqrt(heights[best])  # about 1.5 standard errors
    is_confirmed = np.count_nonzero(lines[..., best] >= 0.75 * MIN_SHAFT_SNR) > 1
    return SpeedEstimate(float(hz[best]), float(error_hz / hz[best]), True, bool(is_confirmed))


def assume_speed(nominal_hz: float, tolerance: float) -> SpeedEstimate:
    """Return the estimate for a speed that is stated, to within `tolerance` at worst."""
    return SpeedEstimate(nominal_hz, tolerance / 4, is_detected=False)


def is_hum(hz: np.ndarray, supplies_hz: tuple[float, ...], *, tolerance_hz: float) -> np.ndarray:
    """Return which of the 1-D `hz`, each known to `tolerance_hz`, are harmonics of a supply."""
    supplies = np.array(supplies_hz)[:, None]
    harmonics = np.maximum(1, np.round(hz / supplies))
    distance_hz = np.abs(hz - harmonics * supplies)
    return np.any(distance_hz <= tolerance_hz + harmonics * SUPPLY_TOLERANCE_HZ, axis=0)


def estimate_shaft_speed(
    power: np.ndarray,
    step_hz: float,
    *,
    rpm: float | np.ndarray,
    tolerance: float,
    harmonics: int = DEFAULT_HARMONICS,
    min_snr: float = DEFAULT_MIN_SNR,
) -> np.ndarray:
    """Return the shaft speed in Hz (n,) within `rpm` × (1 ± `tolerance`).

    `power` is (n, channels, bins), with bins `step_hz` apart. Each of the first `harmonics` votes
    if its power exceeds `min_snr` times the noise floor, and its vote saturates at 1. Votes are
    weighted by 1 / harmonic², as bearing tones and supply hum lie near the higher harmonics.
    A spectrum without such a peak gives `rpm`.
    """
    nominal_hz = np.broadcast_to(np.asarray(rpm, dtype=float) / 60, len(power))
    offsets = np.linspace(-tolerance, tolerance, CANDIDATE_COUNT)
    ratios = 1 + offsets[np.argsort(np.abs(offsets))]  # nearest first, which breaks ties
    orders = np.arange(1, harmonics + 1)[:, None]
    peaks, noise = (
        interpolate_spectrum(power, np.multiply.outer(nominal_hz / step_hz, multiples))
        for multiples in (orders * ratios, orders + FLOOR_OFFSETS)
    )
    threshold = min_snr * np.median(noise, axis=-1, keepdims=True)
    excess = np.maximum(divide_or_zero(peaks, threshold) - 1, 0)
    votes = excess / (1 + excess.max(axis=-1, keepdims=True)) / orders**2
    return np.asarray(nominal_hz * ratios[votes.sum(axis=(1, 2)).argmax(axis=-1)])


def refine_speed(
    windows: np.ndarray,
    *,
    sample_rate: float,
    rpm: float | np.ndarray,
    tolerance: float,
    harmonics: int = DEFAULT_HARMONICS,
    min_snr: float = DEFAULT_MIN_SNR,
) -> np.ndarray:
    """Return `estimate_shaft_speed` in Hz for waveforms (n, channels, samples), Hann-windowed."""
    taper = np.hanning(windows.shape[-1])
    spectra = compute_power_spectrum(windows, taper, sample_rate=sample_rate)
    return estimate_shaft_speed(
        *spectra, rpm=rpm, tolerance=tolerance, harmonics=harmonics, min_snr=min_snr
    )

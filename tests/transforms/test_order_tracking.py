import numpy as np
import pytest
from scipy import fft

from motordiag.transforms.envelope import (
    compute_band_envelopes,
    compute_envelope_kurtosis,
    make_tukey_window,
)
from motordiag.transforms.peaks import compute_power, estimate_noise_floor, find_peaks, is_sidelobe
from motordiag.transforms.speed import estimate_speed_ramp, measure_speed, resample_to_angle

TIME = np.linspace(-0.5, 0.5, 2000)


def make_chirp(cycle_count, ramp):
    return np.sin(2 * np.pi * cycle_count * (TIME + ramp * (TIME**2 - 0.25) / 2))


def compute_envelopes(signal):
    spectrum = fft.rfft(signal * make_tukey_window(len(signal)))
    floor = estimate_noise_floor(compute_power(spectrum), 400)
    return compute_band_envelopes(spectrum, floor, first_bin=2000, band_bins=8000, max_snr=10)


def test_noise_floor_follows_slope_and_ignores_peaks():
    expected = np.linspace(1, 5, 20_000)
    power = expected * np.random.default_rng(0).exponential(size=(20, 20_000))
    power[:, ::97] = 1e6
    assert estimate_noise_floor(power, 500).mean(axis=0) == pytest.approx(expected, rel=0.2)


def test_peak_is_located_between_bins_and_its_sidelobes_are_flagged():
    amplitudes = np.abs(fft.rfft(make_chirp(100.3, 0) + 0.3 * make_chirp(103.3, 0), 8000))
    indices, positions = find_peaks(amplitudes)
    is_near = np.abs(positions / 4 - 102) < 6
    bins = positions[is_near] / 4
    assert bins[~is_sidelobe(bins, amplitudes[indices][is_near])] == pytest.approx(
        [100.3, 103.3], abs=0.3
    )


def test_band_envelopes_give_modulation_depth_and_kurtosis():
    noise = np.random.default_rng(0).normal(size=40_000)
    modulation = 1 + 0.5 * np.cos(2 * np.pi * 200 * np.arange(40_000) / 40_000)
    envelopes = compute_envelopes(noise * modulation)
    depths = (
        2 * np.abs(fft.rfft(envelopes))[:, 190] / envelopes.shape[1]
    )  # 95% of the cycles remain
    assert depths == pytest.approx([0.5] * len(envelopes), abs=0.04)
    expected = 2 * np.mean(modulation**4) / np.mean(modulation**2) ** 2 - 2
    assert compute_envelope_kurtosis(envelopes).mean() == pytest.approx(expected, abs=0.1)
    assert np.abs(compute_envelope_kurtosis(compute_envelopes(noise))).max() < 0.1


@pytest.mark.parametrize("ramp", [-0.12, 0, 0.02, 0.1])
def test_ramp_is_estimated_and_removed(ramp):
    signal = make_chirp(60, ramp) + make_chirp(215, ramp)
    noisy = signal + np.random.default_rng(0).normal(size=(2, len(TIME)))
    assert estimate_speed_ramp(noisy, revolutions=60, max_ramp=0.16) == pytest.approx(
        ramp, abs=2e-3
    )
    steady = make_chirp(60, 0) + make_chirp(215, 0)
    assert resample_to_angle(signal, ramp, len(TIME)) == pytest.approx(steady, abs=0.07)


def test_noise_has_no_ramp():
    noise = np.random.default_rng(0).normal(size=(2, len(TIME)))
    assert estimate_speed_ramp(noise, revolutions=60, max_ramp=0.16) == 0


@pytest.mark.parametrize(
    ("peaks", "expected_hz"),
    [
        ({47.3: 100}, 47.3),
        ({47.3: 100, 94.6: 100, 141.9: 100, 45: 200}, 47.3),  # the harmonics outvote one peak
        ({49.2: 100, 50: 120}, 49.2),  # a two-pole motor beside hum
        ({40: 1000, 96: 1000}, None),
    ],
)
def test_speed_is_measured_from_first_harmonic(peaks, expected_hz):
    hz = np.arange(0, 250, 0.1)
    snr = 1 + sum(height * np.exp(-(((hz - at) / 0.2) ** 2)) for at, height in peaks.items())
    speed = measure_speed(
        snr[None], 0.1, resolution_hz=0.2, nominal_hz=48, tolerance=0.1, mains_hz=(50,)
    )
    assert speed.is_detected == (expected_hz is not None)
    assert speed.frequency_hz == pytest.approx(expected_hz or 48, abs=0.01)

import subprocess
import sys

import numpy as np
import pytest

from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX, VIBRATION, simulate
from motordiag.layout import Channel, Facts, SignalLayout
from motordiag.studies.methods.signal_features import (
    compute_deciding_envelope,
    featurize,
    get_feature_names,
)
from motordiag.transforms.spectrum import compute_moving_statistic, interpolate_spectrum
from motordiag.transforms.speed import refine_speed

RATE = 8000
TIME = np.arange(RATE) / RATE
MOTOR = Motor()
FACTS = MOTOR.facts(load=1)
AXIS = VIBRATION[:1]

pytestmark = pytest.mark.filterwarnings("error")


def make_tone(hz, amplitude=1.0, lag=0.0):
    return amplitude * np.cos(2 * np.pi * (hz * TIME - lag))


def make_noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, RATE))


def simulate_signal(channels, seed=0, **faults):
    timing = {"sample_rate": RATE, "seconds": 1, "startup_s": 0}
    return simulate(MOTOR, Faults(**faults), channels, load=1, seed=seed, **timing)


def make_layout(channels):
    return SignalLayout(channels=channels, sample_rate=RATE)


@pytest.fixture
def extract_features(signal_params):
    def extract(window, channels, facts=FACTS):
        layout, windows = make_layout(channels), np.array(window, np.float32, ndmin=3)
        (row,) = featurize(windows, layout, facts, signal_params)
        return dict(zip(get_feature_names(layout, signal_params), row, strict=True))

    return extract


def test_refine_speed_finds_harmonics_or_keeps_nominal():
    windows = np.array([[make_tone(29.4) + make_tone(58.8, 0.5) + 0.1 * make_noise()], [0 * TIME]])
    actual = refine_speed(windows, sample_rate=RATE, rpm=1800, tolerance=0.03)
    assert actual == pytest.approx([29.4, 30], abs=0.03)


def test_interpolation_is_exact_for_parabola_and_zero_beyond_last_bin():
    spectra = np.array([[np.arange(6.0) ** 2, np.ones(6)]])
    actual = interpolate_spectrum(spectra, np.array([[1.25, 3.5, 9]]))
    assert actual[0] == pytest.approx(np.array([[1.25**2, 3.5**2, 0], [1, 1, 0]]))


def test_moving_mean_of_ramp_is_linear_between_blocks():
    expected = np.arange(12.0).clip(1.5, 9.5)
    assert compute_moving_statistic(np.mean, np.arange(12.0), 4) == pytest.approx(expected)


@pytest.mark.parametrize("hz", [10, 47])
def test_unbalance_is_invariant_to_speed_and_axis(extract_features, hz):
    window = np.outer([0.6, 0, 0.8], make_tone(hz, 0.002 * hz**2)) + 0.01 * make_noise(3)
    actual = extract_features(window, VIBRATION, Facts(rpm=61 * hz))
    assert actual["unbalance/vibration 1x per speed squared"] == pytest.approx(0.002, rel=0.02)


def test_orders_and_supply_harmonics_are_levels_in_decibels(extract_features):
    window = make_tone(24.5) + make_tone(49, 0.1) + make_tone(300, 0.01) + 0.001 * make_noise()
    actual = extract_features(window, AXIS, Facts(rpm=1500, supply_hz=60))
    assert actual["orders/vibration_x 2x shaft"] == pytest.approx(-20, abs=0.2)
    assert actual["supply/vibration_x 5x supply"] == pytest.approx(-40, abs=0.2)


@pytest.mark.parametrize(
    ("fault", "name"),
    [("outer", "outer race lines"), ("inner", "inner race lines"), ("ball", "ball hump")],
)
def test_bearing_fault_raises_its_indicator_at_any_gain(extract_features, fault, name):
    key, window = f"envelope/vibration_x {name}", simulate_signal(AXIS, **{fault: 0.5})
    others = [{}, *({other: 0.5} for other in ("outer", "inner", "ball") if other != fault)]
    actual = extract_features(window, AXIS)[key]
    assert actual > 1.1 * max(
        extract_features(simulate_signal(AXIS, **faults), AXIS)[key] for faults in others
    )
    assert extract_features(1e-4 * window, AXIS)[key] == pytest.approx(actual, rel=1e-3)


def test_fault_at_other_orders_counts_as_another_bearing(extract_features):
    facts = Facts(rpm=FACTS.rpm, bpfo=3.58, bpfi=5.42)
    actual = extract_features(simulate_signal(AXIS, outer=0.5), AXIS, facts)
    outer_race = actual["envelope/vibration_x outer race lines"]
    assert actual["envelope/vibration_x lines of another bearing"] > 2 * outer_race


@pytest.mark.parametrize("phase", range(3))
@pytest.mark.parametrize("start", [0, 0.37])
def test_negative_sequence_angle_identifies_unbalanced_phase(extract_features, phase, start):
    window = [make_tone(50, 1 + 0.3 * (k == phase), start + k / 3) for k in range(3)]
    actual = extract_features(window, CURRENT, Facts())
    ratio = actual["sequence/negative in phase"] + 1j * actual["sequence/negative in quadrature"]
    assert ratio == pytest.approx(0.1 / 1.1 * np.exp(2j * np.pi * phase / 3), abs=1e-3)


def test_balanced_phases_in_reverse_order_have_no_negative_sequence(extract_features):
    actual = extract_features([make_tone(50, 10, -k / 3) for k in range(3)], CURRENT, Facts())
    assert actual["sequence/negative size"] < 1e-4
    assert actual["sequence/positive"] == pytest.approx(20, abs=0.1)


def test_broken_bar_sideband_is_relative_to_supply(extract_features):
    window = 7 * (make_tone(60) + make_tone(60 * (1 - 2 * 0.05), 0.01)) + 0.001 * make_noise()
    actual = extract_features(window, CURRENT[:1], Facts(rpm=1710, supply_hz=60))
    assert actual["sidebands/current_r lower broken bar"] == pytest.approx(-40, abs=0.5)
    assert actual["sidebands/current_r upper broken bar"] < -60


def test_tone_raises_band_energy_but_not_background(extract_features):
    quiet, loud = (extract_features(make_noise() + make_tone(3950, size), AXIS) for size in (0, 3))
    energy, background = (
        f"{family}/vibration_x 3876-4000 Hz" for family in ("energy", "background")
    )
    assert loud[energy] - quiet[energy] > 20
    assert loud[background] - quiet[background] < 5


def test_transfer_gives_the_gain_and_phase_between_axes(extract_features):
    actual = extract_features(np.outer([1, -0.1], make_noise()), VIBRATION[:2])
    band = "transfer/vibration_x to vibration_y 3876-4000 Hz"
    parts = [actual[f"{band} {part}"] for part in ("gain", "in phase", "in quadrature")]
    assert parts == pytest.approx([20, -1, 0], abs=1e-3)


def test_window_is_independent_of_block(signal_params):
    channels = (*CURRENT, FLUX[0], *VIBRATION[:2])
    windows = np.array(
        [10**seed * simulate_signal(channels, seed, outer=0.2 * seed) for seed in range(3)]
    )
    arguments = make_layout(channels), FACTS, signal_params
    expected = np.concatenate([featurize(window[None], *arguments) for window in windows])
    np.testing.assert_allclose(featurize(windows, *arguments), expected, rtol=1e-4, atol=1e-3)


def test_only_families_without_facts_are_nan(extract_features):
    actual = extract_features(simulate_signal(VIBRATION), VIBRATION, Facts())
    known = {name.partition("/")[0] for name, value in actual.items() if np.isfinite(value)}
    unknown = {name.partition("/")[0] for name, value in actual.items() if np.isnan(value)}
    assert known == {"energy", "background", "transfer"}
    assert unknown == {"unbalance", "orders", "envelope", "supply", "sidebands"}


@pytest.mark.parametrize(("count", "samples"), [(1, 8), (3, 101), (200, 64)])
@pytest.mark.parametrize("gain", [0, 1])
def test_unknown_sensors_give_finite_features(extract_features, count, samples, gain):
    channels = tuple(Channel(name=f"c{i}") for i in range(count))
    facts = FACTS.model_copy(update={"supply_hz": None})
    actual = extract_features(gain * make_noise(count)[:, :samples], channels, facts)
    assert np.isfinite(list(actual.values())).all()


def test_features_import_no_slow_module():
    code = (
        "import sys; from motordiag.studies.methods import frame_features, signal_features; "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.signal", "scipy.stats", "pandas", "sklearn"} & set(loaded)


@pytest.mark.parametrize("facts", [FACTS, Facts()])
def test_deciding_envelope_peaks_at_bpfo_in_faulty_channel(signal_params, facts):
    windows = np.array([[simulate_signal(AXIS, outer=severity)[0] for severity in (0, 0.5)]])
    hz, power = compute_deciding_envelope(windows, make_layout(VIBRATION[:2]), facts, signal_params)
    assert power.shape == (2, len(hz))
    assert hz[power[1].argmax()] == pytest.approx(FACTS.bpfo * FACTS.rpm / 60, rel=0.02)
    assert power[1].max() > 3 * power[0].max()

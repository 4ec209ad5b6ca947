"""The features that carry over between machines, on signals with known impacts."""

import numpy as np
import pytest

from motordiag.layout import Channel, Facts, SignalLayout
from motordiag.studies.methods import invariant_features

FACTS = Facts(rpm=1500, bpfo=3.58, bpfi=5.42)
OUTER, INNER, OTHER = "races/outer race depth", "races/inner race depth", "other impacts/depth"


def make_layout(*sensors, rate=12_000):
    channels = [Channel(name=f"c{index}", sensor=sensor) for index, sensor in enumerate(sensors)]
    return SignalLayout(channels=channels, sample_rate=rate)


def make_vibration(order=None, *, rate=12_000, shaft_hz=25, seconds=0.5, resonance=0.3):
    """Noise, a shaft line, and a resonance at a fraction of `rate` that impacts at `order` ring."""
    time = np.arange(round(seconds * rate)) / rate
    samples = np.random.RandomState(0).randn(len(time)) + np.sin(2 * np.pi * shaft_hz * time)
    if order:
        since_impact = time % (1 / (order * shaft_hz))
        samples += (
            10 * np.exp(-since_impact * 900) * np.sin(2 * np.pi * resonance * rate * since_impact)
        )
    return samples


@pytest.fixture
def measure(signal_params):
    def measure(*channels, rate=12_000, facts=FACTS, sensor="vibration"):
        layout = make_layout(*[sensor] * len(channels), rate=rate)
        windows = np.array([channels], np.float32)
        [row] = invariant_features.featurize(windows, layout, facts, signal_params)
        names = invariant_features.get_feature_names(layout, signal_params)
        return dict(zip(names, row.tolist(), strict=True))

    return measure


@pytest.mark.parametrize(("rate", "shaft_hz"), [(5000, 25), (12_000, 26.8), (48_000, 23.3)])
@pytest.mark.parametrize(
    ("order", "expected"), [(3.58, [OUTER]), (5.42, [INNER]), (4.4, [OTHER]), (None, [])]
)
def test_impacts_raise_one_feature_at_any_rate_and_speed(measure, rate, shaft_hz, order, expected):
    features = measure(make_vibration(order, rate=rate, shaft_hz=shaft_hz), rate=rate)
    assert [name for name in (OUTER, INNER, OTHER) if features[name] > 0.5] == expected


@pytest.mark.parametrize("gain", [1e-9, 1e9])
def test_features_are_independent_of_gain_and_offset(measure, gain):
    samples = make_vibration(3.58)
    assert measure(gain * (samples + 3)) == pytest.approx(measure(samples), abs=1e-3)


def test_fault_in_any_channel_counts(measure):
    faulty, healthy = make_vibration(5.42), make_vibration()
    pooled = measure(healthy, np.zeros_like(healthy), 0.01 * faulty)
    assert pooled.keys() == measure(faulty).keys()
    assert pooled[INNER] == pytest.approx(measure(faulty)[INNER], abs=0.02)


def test_features_keep_their_values(measure):
    """Stored models depend on these numbers, whatever else uses the same transforms."""
    values = [*measure(make_vibration(4.4)).values(), measure(make_vibration(3.58))[OUTER]]
    expected = [0.0, 0.022, 0.0, 0.091, 0.457, 0.897, 0.018, 0.035, 0.707]
    assert values == pytest.approx(expected, abs=2e-3)


def test_missing_facts_give_nan(measure):
    samples = make_vibration(3.58)
    assert np.isnan(list(measure(samples, facts=Facts()).values())).all()
    features = measure(samples, facts=Facts(rpm=1500))
    assert np.isnan(features[OUTER]) and features[OTHER] > 0.5


@pytest.mark.parametrize("samples", [np.zeros(6000), np.arange(8), make_vibration(seconds=0.02)])
@pytest.mark.parametrize("rpm", [1, 1500, 1e6])
def test_degenerate_windows_give_finite_features(measure, samples, rpm):
    features = measure(samples, facts=FACTS.model_copy(update={"rpm": rpm}))
    assert np.isfinite(list(features.values())).all()


def test_currents_give_their_unbalance_without_their_amplitude(measure):
    phases = 2 * np.pi * (50 * np.arange(6000) / 12_000 - np.arange(3)[:, None] / 3)
    currents = np.array([[1.3], [1], [1]]) * np.cos(phases)
    features = measure(*currents, sensor="current", facts=Facts())
    assert features["sequence/negative size"] == pytest.approx(0.1 / 1.1, abs=1e-3)
    scaled = measure(*100 * currents, sensor="current", facts=Facts())
    assert scaled == pytest.approx(features, abs=1e-4, nan_ok=True)


@pytest.mark.parametrize(
    ("use", "is_other_machine", "sensors", "facts", "is_invariant", "note"),
    [
        ("auto", False, ["vibration"], FACTS, False, None),
        ("auto", True, [None], FACTS, True, "only machine-invariant"),
        ("auto", True, ["current"] * 3, Facts(), True, "only machine-invariant"),
        ("auto", True, ["vibration"], Facts(rpm=1500), False, "may fail on another machine"),
        ("auto", True, ["flux"], FACTS, False, "may fail on another machine"),
        ("always", False, ["vibration"], Facts(rpm=1500), True, "only machine-invariant"),
        ("never", True, ["vibration"], FACTS, False, None),
    ],
)
def test_selection(signal_params, use, is_other_machine, sensors, facts, is_invariant, note):
    invariant = signal_params.invariant.model_copy(update={"use": use})
    params = signal_params.model_copy(update={"invariant": invariant})
    layout = make_layout(*sensors)
    selection = invariant_features.select_features(layout, [FACTS, facts], params, is_other_machine)
    assert selection.is_invariant == is_invariant
    assert note in selection.note if note else selection.note is None

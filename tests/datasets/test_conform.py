import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motordiag.config import SignalQualityParams, read_default_params
from motordiag.datasets.conform import conform_to_layout, match_channels
from motordiag.datasets.directory.signal_quality import DEAD_MESSAGE, find_channel_faults
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, SignalLayout
from motordiag.readers import Frames, Signal
from motordiag.readers.units import compute_unit_factor
from motordiag.transforms.resampling import resample, resize_frames

PHASES = SignalLayout(channels=[Channel(name=n, unit="A") for n in "rst"], sample_rate=10)
RATES = st.sampled_from([1000, 1024, 2000, 11025, 12000, 3333.3])
QUALITY = SignalQualityParams(**read_default_params()["gramian"]["acquire"]["quality"])
SEEDS = st.integers(0, 2**32)


def find_fault(values):
    return find_channel_faults(values[np.newaxis], QUALITY)[0]


def make_sine(hz, rate, phase=0.0):
    return np.sin(2 * np.pi * hz * np.arange(round(rate)) / rate + phase)


@given(st.permutations(range(4)))
def test_channels_match_in_any_order(order):
    samples = np.arange(20.0).reshape(4, 5)
    signal = Signal(samples[order] * 1000, tuple("RSTN"[k] for k in order), ("mA",) * 4, 10)
    assert conform_to_layout(signal, PHASES) == pytest.approx(samples[:3])


def test_channel_name_has_priority_over_position():
    assert match_channels(["ch1", "ch2", "Ic"], ["ch1", "ch2", "ch3"]) == [0, 1, 2]
    with pytest.raises(MotordiagError, match="lacks the channel ch3"):
        match_channels(["ch2", "ch1", "Ic"], ["ch1", "ch2", "ch3"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (Signal(np.eye(3), ("r", "s", "n"), (None,) * 3, 10), "lacks the channel t"),
        (Signal(np.eye(2), ("ch1", "ch2"), (None,) * 2, 10), "lacks the channel r, s, t"),
        (Signal(np.eye(3), ("r", "s", "t"), (None,) * 3, None), "no sample rate"),
        (Signal(np.eye(3), ("r", "s", "t"), ("g",) * 3, 10), "cannot be converted"),
        (Frames(np.zeros((1, 2, 2), np.uint8), "level"), "holds frames"),
    ],
)
def test_incompatible_content_is_rejected(content, cause):
    with pytest.raises(MotordiagError, match=cause):
        conform_to_layout(content, PHASES)


@pytest.mark.parametrize(
    ("unit", "target_unit", "expected"),
    [("G", "m/s^2", 9.80665), ("G", "µT", 100), ("ips", "mm/sec", 25.4), ("Pa", "pa", 1)],
)
def test_compute_unit_factor(unit, target_unit, expected):
    assert compute_unit_factor(unit, Channel(name="x", unit=target_unit)) == pytest.approx(expected)


@given(RATES, RATES)
def test_resampling_keeps_a_tone_and_its_offset(source, target):
    result = resample(1000 + make_sine(50, source), source_hz=source, target_hz=target)
    error = np.abs(result[:999] - 1000 - make_sine(50, target)[:999])
    assert result.dtype == np.float32 and abs(len(result) - target) <= 1
    assert error[130:-20].max() < 0.01 and error.max() < 0.3


def test_resampling_does_not_alias():
    assert (
        np.abs(resample(make_sine(900, 4000), source_hz=4000, target_hz=1000)[20:-20]).max() < 0.01
    )


def test_resize_frames_averages_and_keeps_the_dtype():
    board = (np.indices((1, 8, 8)).sum(axis=0) % 2 * 200).astype(np.uint8)
    small = resize_frames(board, height=2, width=4)
    assert small.dtype == np.uint8 and small == pytest.approx(np.full((1, 2, 4), 100), abs=2)


def test_input_modules_do_not_import_scipy_or_pandas():
    script = """
import sys, numpy
import motordiag.datasets.inputs
from motordiag.transforms.resampling import resample
x = numpy.ones(4, "float32")
assert resample(x, source_hz=5, target_hz=5) is x
assert not {"scipy", "pandas", "joblib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@given(
    st.sampled_from([47.3, 50, 60, 250, 500]), st.floats(0, 6), st.sampled_from([2, 7, 127, 1e15])
)
def test_quantised_sine_has_no_fault(hz, phase, levels):
    assert find_fault((make_sine(hz, 2000, phase) * levels).round()) is None


@given(SEEDS, st.floats(0.4, 100))
def test_quantised_noise_has_no_fault(seed, sigma):
    assert find_fault(np.random.default_rng(seed).normal(0, sigma, 4000).round()) is None


@given(SEEDS, st.floats(0.2, 0.9), st.sampled_from([-1, 1]))
def test_clipping_is_detected_at_either_limit(seed, limit, side):
    noise = np.random.default_rng(seed).normal(0, 1, 4000)
    for values in (make_sine(50, 4000) + 0.01 * noise, noise / 2.5):
        assert "clipped" in find_fault(side * values.clip(max=limit))


def test_dead_channels_and_dropouts_are_detected():
    assert find_fault(np.full(100, 2.5)) == DEAD_MESSAGE
    assert "dead for 300 consecutive samples" in find_fault(
        np.r_[make_sine(47.3, 1000), np.zeros(300)]
    )

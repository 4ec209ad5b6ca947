import numpy as np
import pytest
import scipy.io
from hypothesis import example, given, settings
from hypothesis import strategies as st

from motordiag.errors import MotordiagError
from motordiag.readers import ReadOptions, read_recording
from motordiag.readers.rates import compute_rate_from_step, find_stated_rate
from motordiag.readers.timing import estimate_rate_from_times, parse_timestamps

CLOCKS = {
    "exact": lambda times: times,
    "microseconds": lambda times: times.round(6),
    "milliseconds": lambda times: times.round(3),
    "six digits": lambda times: np.array([float(f"{time:.6g}") for time in times]),
    "float32": lambda times: times.astype(np.float32),
    "unix": lambda times: times + 1.7e9,
    "jitter": lambda times: (
        times + np.random.default_rng(0).uniform(-0.2, 0.2, len(times)) * times[1]
    ),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("rate", [100, 960, 1000, 1024, 2048, 12_000, 20_000, 25_600])
def test_rounding_and_jitter_preserve_the_nominal_rate(clock, rate):
    assert estimate_rate_from_times(CLOCKS[clock](np.arange(2 * rate) / rate))[0] == rate


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("rate", [100, 960, 1024, 25_600])
def test_gap_is_detected_despite_rounding_and_jitter(clock, rate):
    times = CLOCKS[clock](np.arange(2 * rate) / rate)
    with pytest.raises(MotordiagError, match="gap"):
        estimate_rate_from_times(np.delete(times, np.s_[rate : rate + rate // 20]))


@pytest.mark.parametrize("lost", [[1], [500], [998], [100, 400, 450, 900]])
def test_single_lost_samples_are_gaps(lost):
    with pytest.raises(MotordiagError, match=f"gap after sample {lost[0]}\\."):
        estimate_rate_from_times(np.delete(np.arange(1000) / 1000, lost))


def test_clock_of_whole_seconds_needs_two_ticks():
    assert estimate_rate_from_times(np.arange(350) // 100)[0] == 100
    assert estimate_rate_from_times(np.arange(150) // 100)[0] is None


@pytest.mark.parametrize(
    ("step", "rate"), [(1.52588e-05, 65_536), (8.33333e-05, 12_000), (0.003, 1 / 0.003)]
)
def test_stated_steps(step, rate):
    assert compute_rate_from_step(step) == rate


def test_clock_continues_past_midnight():
    elapsed = parse_timestamps(["31/12/23 11:59:59.5 PM", "01/01/24 12:00:00.0 AM"])
    assert np.diff(elapsed) == np.timedelta64(500, "ms")


RATES = st.sampled_from([1000, 2048, 4096, 12_800, 20_480, 25_600, 51_200])
NOISE = np.random.default_rng(0).normal(size=400).round(4)


@settings(max_examples=30, derandomize=True)
@given(
    rate=RATES, per_second=st.sampled_from([1e3, 1e6]), heading=st.sampled_from(["time", "t", ""])
)
def test_unitless_time_in_other_units_gives_no_rate(write_table, rate, per_second, heading):
    path = write_table([(heading, np.arange(400) / rate * per_second), ("x", NOISE)])
    signal = read_recording(path)
    assert (signal.names, signal.sample_rate) == (("x",), None)
    signal = read_recording(path, ReadOptions(sample_rate=rate))
    assert (signal.sample_rate, signal.rate_source) == (rate, "the given sample rate")


@settings(max_examples=20, derandomize=True)
@given(rate=RATES, has_unit=st.booleans())
def test_given_rate_replaces_only_an_inferred_one(write_table, rate, has_unit):
    path = write_table([("time" + " [s]" * has_unit, np.arange(400) / rate), ("x", NOISE)])
    signal = read_recording(path)
    assert (signal.sample_rate, signal.is_rate_exact) == (rate, has_unit)
    assert read_recording(path, ReadOptions(sample_rate=777)).sample_rate == (
        rate if has_unit else 777
    )


@settings(max_examples=30, derandomize=True)
@given(rate=st.sampled_from([1, 10, 100, 1000]), first_day=st.sampled_from([45_292.5, 739_252.25]))
def test_day_numbers_are_not_seconds(write_table, rate, first_day):
    path = write_table([("time", first_day + np.arange(400) / rate / 86_400), ("x", NOISE)])
    assert read_recording(path).sample_rate == (rate if rate >= 100 else None)


@settings(max_examples=30, derandomize=True)
@given(rate=RATES, number_format=st.sampled_from([".6f", ".6e"]))
def test_step_is_exact_only_if_its_digits_determine_the_rate(rate, number_format):
    stated = find_stated_rate([("Sample interval", format(1 / rate, number_format))])
    assert stated.is_exact == (number_format == ".6e" or rate < 10_000)
    assert stated.hz == pytest.approx(rate, rel=0.005 if stated.is_exact else 0.03)


@pytest.mark.parametrize(
    ("scalars", "rate"),
    [
        ({"Fs": 1000, "fs": 50}, 1000),
        ({"fs": 60}, None),
        ({"fs": 25.6}, None),
        ({"Fs": 1000, "fs": 400}, None),
        ({"fs": 400, "dt": 1e-4}, None),
        ({"fs": 1000, "dt": 1e-3}, 1000),
        ({"dt": 0.05}, None),
        ({"dt_ms": 0.05}, 20_000),
        ({"Acc_Sample_Rate": 2560}, 2560),
        ({"fs": "25.6 kHz"}, 25_600),
    ],
)
def test_ambiguous_variables_give_no_rate(tmp_path, scalars, rate):
    scipy.io.savemat(tmp_path / "run.mat", {"x": NOISE, **scalars})
    assert read_recording(tmp_path / "run.mat").sample_rate == rate
    assert read_recording(
        tmp_path / "run.mat", ReadOptions(sample_rate=rate or 777)
    ).sample_rate == (rate or 777)


@settings(max_examples=40, derandomize=True)
@example(index=1, delay=1.0, is_lost=True)
@given(index=st.integers(1, 350), delay=st.floats(0.7, 8), is_lost=st.booleans())
def test_late_timestamps_are_a_gap_only_if_they_stay_late(index, delay, is_lost):
    times = np.arange(400.0)
    # The samples behind a late one arrive in a burst, until they are on schedule again.
    times[index:] = np.maximum(times[index:], index + delay + 0.3 * np.arange(400 - index))
    if is_lost:
        with pytest.raises(MotordiagError, match="gap"):
            estimate_rate_from_times(np.delete(times, index + 20) / 100)
    else:
        assert estimate_rate_from_times(times / 100)[0] == 100

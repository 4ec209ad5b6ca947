from collections import Counter

import numpy as np
import pytest
from scipy.signal import butter, hilbert, periodogram, sosfiltfilt

from motordiag.config import BenchParams
from motordiag.datasets.simulated.signals.machine import ORDERS, Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX, VIBRATION, simulate
from motordiag.datasets.store import RecordingStore
from motordiag.datasets.writing import write_store
from motordiag.studies.core.registry import STUDY_NAMES, load_simulator


def make_bench(*, seed=0, length=1, startup=0):
    size = {"recordings": 2, "length": length, "startup": startup}
    return BenchParams(size="tiny", seed=seed, sizes={"tiny": size})


def simulate_study(study, **size):
    return load_simulator(study)(make_bench(**size))


def simulate_run(faults, channels, *, sample_rate=2000, startup_s=0):
    sizes = {"sample_rate": sample_rate, "seconds": 4, "startup_s": startup_s}
    return simulate(Motor(), faults, channels, **sizes, load=1, seed=0)


def find_peak(samples, sample_rate, low, high):
    hz, power = periodogram(samples, sample_rate, window="hann")
    band = (low < hz) & (hz < high)
    return hz[band][power[band].argmax()], power[band].max()


@pytest.mark.parametrize(
    ("study", "classes", "shape"),
    [
        ("thermal", 9, (1, 240, 320)),
        ("timefreq", 13, (4, 10_000)),
        ("gramian", 5, (3, 2000)),
        ("ensemble", 3, (7, 1000)),
    ],
)
def test_each_study_gets_its_papers_classes_and_shape(tmp_path, study, classes, shape):
    write_store(tmp_path, *simulate_study(study))
    store = RecordingStore(tmp_path)
    counts = Counter(filter(None, store.recordings["label"]))
    assert list(counts.values()) == [2] * classes
    assert store.description.healthy in counts
    assert store.recordings["recording"].is_unique
    assert store.open_array(store.recordings.iloc[0]).shape == shape
    assert not any(tmp_path.name.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("study", STUDY_NAMES)
def test_recording_is_determined_by_the_seed(study):
    first, again, other = (simulate_study(study, seed=seed)[1][0].load for seed in (0, 0, 1))
    np.testing.assert_array_equal(list(first()), list(again()))
    assert not np.array_equal(list(first()), list(other()))


def test_second_motor_is_unlabelled_at_two_loads():
    _, recordings = simulate_study("ensemble")
    second = [
        (recording.specimen, recording.condition) for recording in recordings if not recording.label
    ]
    assert second == [("motor2", "75%"), ("motor2", "100%")]


@pytest.mark.parametrize(
    ("fault", "order"), [("outer", "bpfo"), ("inner", "bpfi"), ("ball", "bsf")]
)
def test_bearing_impacts_excite_the_resonance_at_the_fault_frequency(fault, order):
    (samples,) = simulate_run(Faults(**{fault: 0.5}), VIBRATION[:1], sample_rate=12_000)
    ringing = sosfiltfilt(butter(4, (2500, 3700), "bandpass", fs=12_000, output="sos"), samples)
    hz, _ = find_peak(abs(hilbert(ringing)), 12_000, 50, 160)
    assert hz == pytest.approx(ORDERS[order] * Motor().facts(load=1).rpm / 60, rel=0.01)


@pytest.mark.parametrize("channel", [CURRENT[0], FLUX[0]])
@pytest.mark.parametrize(
    ("fault", "hz"),
    [("broken_bars", 64.8), ("unbalance", 88.8), ("misalignment", 117.6), ("outer", 147.9)],
)
def test_fault_raises_its_sideband(channel, fault, hz):
    healthy, faulty = (
        find_peak(simulate_run(faults, [channel])[0], 2000, hz - 1.5, hz + 1.5)[1]
        for faults in (Faults(), Faults(**{fault: 0.5}))
    )
    assert faulty > 30 * healthy


def test_three_phases_are_a_third_of_a_cycle_apart():
    phasors = np.fft.rfft(simulate_run(Faults(), CURRENT))[:, 60 * 4]
    assert np.angle(phasors[:-1] / phasors[1:], deg=True) == pytest.approx([120, 120], abs=1)


def test_start_up_draws_more_current_at_a_lower_frequency():
    (samples,) = simulate_run(Faults(), CURRENT[:1], startup_s=2)
    early, steady = samples[:1000], samples[4000:]
    assert early.std() > 2 * steady.std()
    assert find_peak(early, 2000, 1, 500)[0] < 30
    assert find_peak(steady, 2000, 1, 500)[0] == pytest.approx(60)


def test_frames_reach_steady_state_after_warm_up():
    _, recordings = simulate_study("thermal", length=8, startup=4)
    means = [frame.mean() for frame in recordings[0].load()]
    assert means[0] < means[1] < means[2] < means[4]
    assert means[4] == pytest.approx(means[-1], rel=0.03)

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import fft

from motordiag.bearing.verdict import judge
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, Facts

PARTS = ["inner", "outer", "ball"]
# Eight balls put the outer race at order 3.05, the ball at 3.99 and the inner race at 4.95.
NEAR_INTEGER_ORDERS = {"balls": 8, "diameter_ratio": 0.237}
NO_GEOMETRY = dict.fromkeys(["bpfo", "bpfi", "bsf", "ftf"])


@pytest.fixture(params=["healthy", *PARTS])
def label(request):
    return request.param


@pytest.fixture
def make_labelled_machine(make_machine, label):
    fault = {"impacts": 0.1} if label == "healthy" else {"part": label, "impacts": 1.5}
    return lambda **changes: make_machine(**fault, **changes)


class CountingSignal:
    """A lazy signal that repeats `block`, and records which spans were read."""

    def __init__(self, block, repeat_count):
        self.block, self.shape = block, (len(block), block.shape[1] * repeat_count)
        self.spans = []

    def __getitem__(self, key):
        rows, span = key
        self.spans.append((span.start, span.stop))
        return self.block[rows].take(np.arange(span.start, span.stop), axis=1, mode="wrap")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sample_rate": 10_000},
        {"sample_rate": 48_828, "shaft_hz": 25, "balls": 8, "diameter_ratio": 0.189},
        {"sample_rate": 97_656, "resonance_hz": 22_000, "seconds": 1},
        {"sample_rate": 20_000, "seconds": 1.024, "shaft_hz": 33.3, "balls": 16},
        {"sample_rate": 64_000, "shaft_hz": 15, **NEAR_INTEGER_ORDERS},
        {"seconds": 10},
        {"shaft_hz": 5.2, "seconds": 8},
        {"shaft_hz": 59},
        {"slip": -0.015},
        {"rpm_error": 0.09, **NEAR_INTEGER_ORDERS},
        {"rpm_error": -0.09, **NEAR_INTEGER_ORDERS},
        {"speed_ramp": 0.1, **NEAR_INTEGER_ORDERS},
        {"speed_ramp": -0.1, "seconds": 10},
    ],
    ids=str,
)
def test_condition_is_named_on_any_rig(make_labelled_machine, label, changes):
    machine = make_labelled_machine(**changes)
    verdict = machine.classify()
    assert (verdict.label, verdict.reason) == (label, None)
    assert verdict.has_impacts == (label != "healthy")
    assert verdict.is_speed_measured
    assert verdict.speed_rpm == pytest.approx(60 * machine.shaft_hz, rel=0.003)


@pytest.mark.parametrize("source", ["shaft_impacts", "hum", "random_impacts"])
def test_other_impacts_hide_no_fault_and_prevent_healthy(make_labelled_machine, label, source):
    verdict = make_labelled_machine(**{source: 0.7}).classify()
    assert verdict.label == (None if label == "healthy" else label)


@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (-1e30, 0), (0.01, 500)])
def test_strength_is_independent_of_gain_and_offset(make_machine, gain, offset):
    machine = make_machine(impacts=0.6)
    strength = machine.classify(gain * machine.simulate_vibration() + offset).strength
    assert strength == pytest.approx(machine.classify().strength, rel=1e-3)


def test_strength_is_nearly_independent_of_length_and_rate(make_machine):
    machine = make_machine(impacts=0.8, seconds=12)
    samples, expected = (
        machine.simulate_vibration(),
        pytest.approx(machine.classify().strength, rel=0.15),
    )
    assert machine.classify(samples[:, :12_000]).strength == expected
    upsampled = fft.irfft(fft.rfft(samples[:, :24_000]), 96_000)
    upsampled += 1e-3 * np.random.default_rng(0).normal(size=upsampled.shape)
    assert judge(upsampled, sample_rate=48_000, facts=machine.facts).strength == expected


def test_verdict_passes_from_healthy_through_decline_to_fault(make_machine):
    verdicts = [make_machine(impacts=rms).classify() for rms in np.arange(0.2, 0.7, 0.025)]
    labels = [verdict.label for verdict in verdicts]
    assert list(dict.fromkeys(labels)) == ["healthy", None, "outer"]
    assert "too weak to call it faulty" in verdicts[labels.index(None)].reason
    strengths = [verdict.strength for verdict in verdicts]
    assert strengths[0] < 0.85 < strengths[labels.index(None)] < 1 < strengths[-1]


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(("impacts", "wander"), [(1, 0), (5, 0), (1, 0.0002), (1, 0.001)])
def test_strictly_periodic_impacts_are_not_removed_as_tones(make_machine, part, impacts, wander):
    machine = make_machine(part=part, impacts=impacts, jitter=0, wander=wander, seconds=3)
    assert machine.classify().label == part


def test_probabilities_agree_with_label(make_labelled_machine, label):
    verdict = make_labelled_machine(seconds=6).classify()
    assert list(verdict.probabilities) == ["healthy", *PARTS]
    assert sum(verdict.probabilities.values()) == pytest.approx(1)
    assert verdict.confidence == verdict.probabilities[label] > 0.9
    assert verdict.agreement == 1


@pytest.mark.parametrize(
    ("part", "order", "sidebands"),
    [
        ("inner", 5.41, "shaft sidebands"),
        ("outer", 3.59, "no sidebands"),
        ("ball", 4.72, "cage sidebands"),
    ],
)
def test_decline_without_geometry_gives_order_and_sidebands(make_machine, part, order, sidebands):
    verdict = make_machine(part=part, impacts=1.5).classify(**NO_GEOMETRY)
    assert verdict.label is None
    assert verdict.has_impacts
    assert verdict.impact_order == pytest.approx(order, abs=0.02)
    assert f"{verdict.impact_order:.2f} × shaft speed" in verdict.reason
    assert sidebands in verdict.reason


def test_healthy_needs_no_geometry(make_machine):
    assert make_machine().classify(**NO_GEOMETRY).label == "healthy"


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    "facts",
    [
        {"bpfo": 3.05, "bpfi": 4.95, "bsf": None, "ftf": None},
        {"bpfo": 7.09, "bpfi": 8.91, "bsf": None, "ftf": None},
        {"bpfo": 4.41, "bpfi": 6.59, "bsf": None, "ftf": None},  # the inner race's sideband
        {"rpm": 876},
        {"rpm": 1400},
        {"rpm": 3504},
    ],
    ids=str,
)
def test_wrong_facts_give_no_wrong_label(make_machine, part, facts):
    verdict = make_machine(part=part, impacts=1.5).classify(**facts)
    assert verdict.label in (None, part)
    assert verdict.has_impacts


def test_ball_is_not_named_in_window_too_short_to_resolve_cage(make_machine):
    verdict = make_machine(part="ball", impacts=1.5, seconds=0.4).classify()
    assert (verdict.label, verdict.has_impacts) == (None, True)


def test_race_orders_are_enough_to_name_ball(make_machine):
    assert make_machine(part="ball", impacts=1.5).classify(bsf=None, ftf=None).label == "ball"


def test_ball_at_order_of_race_needs_cage_sidebands(make_machine):
    geometry = {"balls": 12, "diameter_ratio": 0.2, "impacts": 1.5}  # both at order 4.8
    assert make_machine(part="outer", **geometry).classify().label == "outer"
    assert "more than one part" in make_machine(part="ball", **geometry).classify().reason


@pytest.mark.parametrize("diameter_ratio", [0.197, 0.2, 0.203])  # BSF within 2% of BPFO
@pytest.mark.parametrize("part", ["ball", "outer"])
def test_ball_at_order_of_race_is_ambiguous_in_short_window(make_machine, part, diameter_ratio):
    machine = make_machine(
        part=part, impacts=1.5, balls=12, diameter_ratio=diameter_ratio, seconds=0.4
    )
    verdict = machine.classify(bsf=None, ftf=None)
    assert verdict.label is None
    assert "the outer race and a ball; record for longer" in verdict.reason


def test_outer_race_far_from_ball_order_is_named_in_short_window(make_machine):
    assert make_machine(impacts=1.5, seconds=0.4).classify().label == "outer"


def test_outer_race_is_named_without_shaft_peak(make_machine):
    verdict = make_machine(impacts=1.5, tones=0, rpm_error=0.03).classify()
    assert (verdict.label, verdict.is_speed_measured) == ("outer", False)
    assert verdict.speed_rpm == pytest.approx(60 * 29.2 * 1.03)


def test_single_foreign_peak_is_not_taken_for_shaft(make_machine):
    machine = make_machine(impacts=1.5, tones=0)
    belt = np.sin(2 * np.pi * 0.92 * machine.shaft_hz * np.arange(24_000) / 12_000)
    verdict = machine.classify(machine.simulate_vibration() + belt)
    assert (verdict.label, verdict.is_speed_measured) == ("outer", False)


def test_speed_is_followed_beyond_tolerance(make_machine):
    machine = make_machine(impacts=1.5, seconds=10, speed_ramp=0.3, rpm_error=-0.1)
    windows = machine.classify().decision.windows
    assert [window.parts for window in windows] == [["outer"]] * len(windows)
    assert windows[-1].window.spectrum.speed.frequency_hz > 1.2 * machine.facts.rpm / 60


@pytest.mark.parametrize("rpm_error", [-0.05, 0.02])
@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_shaft_harmonics_raise_no_alarm(make_machine, order, rpm_error):
    machine = make_machine(
        shaft_impacts=2, impacts_per_revolution=order, rpm_error=rpm_error, **NEAR_INTEGER_ORDERS
    )
    assert machine.classify().label not in PARTS


@pytest.mark.parametrize("hum_hz", [100.1, 119.9])
@pytest.mark.parametrize("order", ["bpfo", "bpfi", "bsf"])
@pytest.mark.parametrize("offset", [0, 0.01])
def test_hum_at_fault_frequency_raises_no_alarm(make_machine, hum_hz, order, offset):
    shaft_hz = hum_hz * (1 + offset) / make_machine().orders[order]
    machine = make_machine(hum=2, hum_hz=hum_hz, shaft_hz=shaft_hz)
    assert machine.classify().label not in PARTS


def test_race_masked_by_hum_is_declined(make_machine):
    shaft_hz = 100 / make_machine().orders["bpfo"]
    verdict = make_machine(hum=2, shaft_hz=shaft_hz).classify()
    assert "coincide" in verdict.reason


def test_fault_at_harmonic_of_absent_hum_is_named(make_machine):
    shaft_hz = 150 / make_machine().orders["bpfo"]
    assert make_machine(impacts=2, shaft_hz=shaft_hz).classify().label == "outer"


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
@pytest.mark.parametrize("ball_count", [8, 10])  # orders 3.99, 4.06 and 6.1 are near 2 × poles
def test_unstated_inverter_raises_no_alarm(make_machine, pole_pairs, ball_count):
    machine = make_machine(shaft_hz=21, balls=ball_count, diameter_ratio=1.9 / ball_count)
    supply_hz, time = 21 * pole_pairs * 1.015, np.arange(24_000) / 12_000
    carrier = sum(np.sin(2 * np.pi * (4000 + k * supply_hz) * time) for k in range(-8, 9, 2))
    is_at_bpfo = (ball_count, pole_pairs) == (10, 2)
    verdict = machine.classify(machine.simulate_vibration() + carrier)
    assert verdict.label == (None if is_at_bpfo else "healthy")


def test_supply_frequency_separates_inverter_from_outer_race(make_machine):
    geometry = {"balls": 10, "diameter_ratio": 0.18, "shaft_hz": 20}  # BPFO is order 4.1
    inverter = make_machine(hum=0.7, hum_hz=82, **geometry)
    assert "give --supply-hz" in inverter.classify().reason
    assert inverter.classify(supply_hz=41).label is None
    assert make_machine(hum=3, hum_hz=82, **geometry).classify().label is None
    assert make_machine(impacts=0.6, **geometry).classify(supply_hz=20.3).label == "outer"


def test_single_peak_and_even_harmonics_name_no_part(make_machine):
    assert make_machine(modulation_depth=0.6).classify().label is None
    even_hz = 2 * make_machine().orders["bpfo"] * make_machine().shaft_hz
    assert make_machine(hum=2, hum_hz=even_hz).classify().label is None


@pytest.mark.parametrize("start_s", [0, 31, 50])
def test_brief_fault_in_long_recording_is_named(make_machine, start_s):
    machine = make_machine(impacts=1.5, seconds=10, wander=0, shaft_hz=29)
    samples = np.tile(make_machine(wander=0, shaft_hz=29).simulate_vibration(), 30)
    samples[:, 12_000 * start_s : 12_000 * (start_s + 10)] = machine.simulate_vibration()
    verdict = machine.classify(samples)
    assert verdict.label == "outer"
    assert verdict.agreement < 0.3
    assert start_s - 2 < verdict.decision.deciding.window.start_s < start_s + 10


def test_one_second_of_impacts_prevents_healthy(make_machine):
    machine = make_machine(seconds=15)
    samples = machine.simulate_vibration()
    assert machine.classify(samples).label == "healthy"
    samples[:, 72_000:84_000] = make_machine(impacts=2, seconds=1).simulate_vibration()
    verdict = machine.classify(samples)
    assert verdict.label is None
    assert "from 4.9 to 7.6 s fit the outer race, but do not last" in verdict.reason


def test_lazy_signal_is_read_completely_in_bounded_memory(make_machine):
    machine = make_machine(shaft_hz=29, wander=0)
    signal = CountingSignal(machine.simulate_vibration(), repeat_count=100)
    machine.classify()  # loads the model
    tracemalloc.start()
    verdict = machine.classify(signal)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    starts, stops = np.array(signal.spans).T
    assert verdict.label == "healthy"
    assert (starts[0], stops[-1]) == (0, signal.shape[1])
    assert (starts[1:] < stops[:-1]).all()
    assert peak_bytes < 0.6 * 8 * signal.shape[1]  # of the whole signal in float64


def clip_samples(samples):
    return np.clip(samples, -0.5, 0.5)


def integrate_to_1_khz(samples):
    hz = fft.rfftfreq(samples.shape[1], 1 / 12_000)
    return fft.irfft(fft.rfft(samples) * ((hz > 10) & (hz < 1000)) / (1j * np.maximum(hz, 1)))


def make_current(samples):
    return 100 * np.sin(2 * np.pi * 50 * np.arange(samples.shape[1]) / 12_000) + 0.1 * samples


def truncate_samples(samples):
    return samples[:, :4800]


def flatten_second_half(samples):
    return np.hstack([samples, np.zeros((1, 3 * samples.shape[1]))])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (clip_samples, "clipped"),
        (integrate_to_1_khz, "record unfiltered acceleration"),
        (make_current, "record unfiltered acceleration"),
        (truncate_samples, "too short"),
        (flatten_second_half, "flat for part"),
        (np.zeros_like, "check the sensor"),
    ],
)
def test_poor_signal_is_never_healthy_or_misnamed(make_labelled_machine, label, change, reason):
    machine = make_labelled_machine()
    verdict = machine.classify(change(machine.simulate_vibration()))
    if label == "healthy":
        assert verdict.label is None
        assert reason in verdict.reason
    assert verdict.label in (None, label)


@pytest.mark.parametrize("unit", ["mm/s", "ips", "µm"])
def test_stated_velocity_or_displacement_is_never_healthy(make_machine, unit):
    channels = [Channel(name="x", unit=unit)]
    assert f"a signal in {unit}" in make_machine().classify(channels=channels).reason
    assert make_machine(impacts=1.5).classify(channels=channels).label == "outer"


def test_only_acceleration_channels_are_analysed(make_machine):
    samples = np.vstack(
        [make_machine(impacts=2).simulate_vibration(), make_machine().simulate_vibration()]
    )
    for other in ({"sensor": "current"}, {"unit": "A"}, {"unit": "mm/s"}):
        channels = [Channel(name="a", **other), Channel(name="b", unit="g")]
        assert make_machine().classify(samples, channels).label == "healthy"
    verdict = make_machine().classify(samples[:1], [Channel(name="a", unit="A")])
    assert (verdict.label, verdict.strength) == (None, None)
    assert "it is current" in verdict.reason


def test_strongest_channel_decides_and_dead_channel_is_ignored(make_machine):
    channels = [
        np.zeros(24_000),
        make_machine().simulate_vibration(),
        make_machine(impacts=1).simulate_vibration(),
    ]
    assert make_machine().classify(np.vstack(channels)).label == "outer"


def test_noise_or_hum_alone_is_declined(make_machine):
    machine = make_machine(tones=0, shaft_hz=49.5)
    hum = np.sin(2 * np.pi * 50 * np.arange(24_000) / 12_000)
    for samples in (machine.simulate_vibration(), machine.simulate_vibration() + hum):
        assert "is the motor on" in machine.classify(samples).reason


@pytest.mark.parametrize("harmonics", [[1], [1, 2, 3, 5]], ids=str)
@pytest.mark.parametrize("mains_hz", [50, 50.04, 60])
@pytest.mark.parametrize("speed_ratio", [0.485, 0.88, 0.987])  # 0.88 reaches the sidelobes only
def test_mains_hum_is_no_evidence_of_rotation(make_machine, speed_ratio, mains_hz, harmonics):
    machine = make_machine(tones=0, shaft_hz=speed_ratio * mains_hz, seconds=2.3)
    samples = machine.simulate_vibration()
    phase = 2 * np.pi * mains_hz * np.arange(samples.shape[1]) / 12_000
    verdict = machine.classify(samples + sum(5 / k * np.sin(k * phase) for k in harmonics))
    assert verdict.label is None
    assert "is the motor on" in verdict.reason
    assert not verdict.is_speed_measured
    assert verdict.speed_rpm == pytest.approx(machine.facts.rpm)


@pytest.mark.parametrize("shaft_hz", [30, 50])
def test_shaft_at_synchronous_speed_is_cleared_with_another_tone(make_machine, shaft_hz):
    machine = make_machine(shaft_hz=shaft_hz, wander=0)
    tone = 0.3 * np.sin(2 * np.pi * 437 * np.arange(24_000) / 12_000)
    verdict = machine.classify(machine.simulate_vibration() + tone)
    assert (verdict.label, verdict.is_speed_measured) == ("healthy", True)


@pytest.mark.parametrize("shaft_hz", [49.3, 49.7, 59.6])
def test_two_pole_motor_with_only_shaft_peak_is_cleared(make_machine, shaft_hz):
    machine = make_machine(tones=0, shaft_hz=shaft_hz)
    shaft_tone = np.sin(2 * np.pi * shaft_hz * np.arange(24_000) / 12_000)
    verdict = machine.classify(machine.simulate_vibration() + shaft_tone)
    assert (verdict.label, verdict.is_speed_measured) == ("healthy", True)


def test_strong_unbalance_is_given_as_reason_and_hides_no_fault(make_machine):
    unbalance = 60 * np.sin(2 * np.pi * 29.2 * np.arange(24_000) / 12_000)
    healthy, faulty = make_machine(wander=0), make_machine(wander=0, impacts=1.5)
    samples = healthy.simulate_vibration()
    assert "check for unbalance" in healthy.classify(samples + unbalance).reason
    assert "unbalance" not in healthy.classify(make_current(samples), rpm=2950).reason
    assert faulty.classify(faulty.simulate_vibration() + unbalance).label == "outer"


def test_strong_resonance_without_impacts_is_declined(make_machine):
    samples = make_machine().simulate_vibration()
    gain = np.where(fft.rfftfreq(24_000, 1 / 12_000) > 1500, 5, 1)
    assert "14 dB over" in make_machine().classify(fft.irfft(fft.rfft(samples) * gain)).reason


def test_judge_accepts_any_orientation_integers_and_inexact_rate(make_machine):
    machine = make_machine(impacts=1, sample_rate=10_000)
    counts = (3000 * machine.simulate_vibration()).astype(np.int16)
    for samples in (counts, counts.T, counts[0]):
        assert judge(samples, sample_rate=9999.99, facts=machine.facts).label == "outer"


@pytest.mark.parametrize(
    ("changes", "facts", "message"),
    [
        ({}, {"rpm": None}, "positive --rpm"),
        ({}, {"bpfi": float("nan")}, "positive --bpfi, in multiples"),
        ({}, {"bpfo": None}, "positive --bpfo"),
        ({}, NO_GEOMETRY | {"bsf": 4.7}, "positive --bpfo"),
        ({}, {"bpfo": 105, "bpfi": 158}, "not in Hz"),
        ({}, {"bpfo": 5.4, "bpfi": 3.6}, "1 < bpfo < bpfi"),
        ({}, {"supply_hz": -50}, "positive --supply-hz"),
        ({}, {"rpm": 1e6}, "too fast"),
        ({}, {"rpm": 29.2}, "needs 10.3 s"),
        ({"seconds": 0.1}, {}, "lasts 0.1 s"),
        ({"sample_rate": 8000}, {}, "at least 10000 Hz"),
        ({"impacts": np.nan}, {}, "NaN"),
    ],
)
def test_unusable_input_raises_clear_error(make_machine, changes, facts, message):
    with pytest.raises(MotordiagError, match=message):
        make_machine(**changes).classify(**facts)


def test_empty_recording_is_too_short():
    with pytest.raises(MotordiagError, match="lasts 0 s"):
        judge(np.zeros((1, 0)), sample_rate=12_000, facts=Facts(rpm=1800))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_random_healthy_machine_is_never_faulty(make_machine, seed):
    rng = np.random.default_rng(seed)
    shaft_hz, ball_count = np.exp(rng.uniform(np.log(3), np.log(120))), int(rng.integers(7, 18))
    machine = make_machine(
        shaft_hz=shaft_hz,
        seconds=max(0.21, np.exp(rng.uniform(np.log(5.5), np.log(40))) / shaft_hz / 0.93),
        sample_rate=rng.choice([12_000, 25_600]) if shaft_hz < 100 else 25_600,
        balls=ball_count,
        diameter_ratio=rng.uniform(1.45, 2) / ball_count,
        rpm_error=rng.uniform(-0.07, 0.07),
        speed_ramp=rng.choice([0, 0.1]),
        shaft_impacts=rng.choice([0, 1]),
        hum=rng.choice([0, 1]),
        seed=seed,
    )
    assert machine.classify().label in ("healthy", None)


def test_judge_imports_no_slow_module():
    script = "import sys, motordiag.bearing.verdict; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {"scipy.signal", "scipy.stats", "scipy.optimize", "pandas", "sklearn", "onnx", "numba"}
    assert slow.isdisjoint(modules)

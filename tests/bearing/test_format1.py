import numpy as np
import pytest
from scipy.signal import resample_poly

from motordiag.bearing.format1 import compute_deciding_spectrum, extract_indicators
from motordiag.errors import MotordiagError

FAULTS = ["inner", "outer", "ball"]
# Eight balls put the outer race at order 3.05, the ball at 3.99 and the inner race at 4.95.
NEAR_ORDERS = {"balls": 8, "diameter_ratio": 0.237}


@pytest.fixture(params=["healthy", *FAULTS])
def label(request):
    return request.param


@pytest.fixture
def make_labelled(make_machine, label):
    fault = {"impacts": 0.1} if label == "healthy" else {"part": label, "impacts": 1.5}
    return lambda **changes: make_machine(**fault, **changes)


@pytest.fixture
def extract_features(format1_settings):
    return lambda samples, facts, sample_rate=12_000: (
        extract_indicators(
            samples, sample_rate=sample_rate, facts=facts, settings=format1_settings
        ).features
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sample_rate": 10_000},
        {"sample_rate": 48_828, "shaft_hz": 25, "balls": 8, "diameter_ratio": 0.189},
        {"sample_rate": 97_656, "resonance_hz": 22_000},
        {"sample_rate": 20_000, "seconds": 1.024, "shaft_hz": 33.3, "balls": 16},
        {"sample_rate": 64_000, "shaft_hz": 15, **NEAR_ORDERS},
        {"seconds": 0.5},
        {"seconds": 20},
        {"shaft_hz": 5.2, "seconds": 8},
        {"shaft_hz": 59},
        {"rpm_error": 0.02, **NEAR_ORDERS},
        {"rpm_error": -0.02, **NEAR_ORDERS},
        {"slip": -0.015},
        {"shaft_impacts": 0.7},
        {"hum": 0.7},
        {"random_impacts": 0.7},
    ],
    ids=str,
)
def test_label_is_correct_on_any_rig(make_labelled, label, changes):
    assert make_labelled(**changes).diagnose().label == label


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (-1e9, 0), (0.01, 500)])
def test_indicators_are_invariant_to_gain_and_offset(make_machine, extract_features, gain, offset):
    faulty = make_machine(impacts=0.4)
    before = extract_features(faulty.simulate_vibration(), faulty.facts)
    assert before[1] > 0.1
    assert extract_features(
        gain * faulty.simulate_vibration() + offset, faulty.facts
    ) == pytest.approx(before, 1e-4)


def test_indicators_barely_depend_on_length_and_rate(make_machine, extract_features):
    faulty = make_machine(impacts=0.7, seconds=12)
    samples = faulty.simulate_vibration()
    whole = pytest.approx(extract_features(samples, faulty.facts)[1], rel=0.15)
    assert extract_features(samples[:, :12_000], faulty.facts)[1] == whole
    assert (
        extract_features(resample_poly(samples[0, :24_000], 5, 6), faulty.facts, 10_000)[1] == whole
    )
    assert (
        extract_features(resample_poly(samples[0, :24_000], 4, 1), faulty.facts, 48_000)[1] == whole
    )


def test_long_recording_does_not_amplify_weak_impacts(make_machine):
    assert make_machine(impacts=0.2, seconds=60).diagnose().label == "healthy"


def test_declines_between_thresholds(make_machine):
    verdicts = [make_machine(impacts=size).diagnose() for size in np.arange(0.15, 0.6, 0.02)]
    labels = [verdict.label for verdict in verdicts]
    assert list(dict.fromkeys(labels)) == ["healthy", None, "outer"]
    assert "outer fault's indicator" in verdicts[labels.index(None)].reason


@pytest.mark.parametrize("rpm_error", [-0.02, 0, 0.02])
@pytest.mark.parametrize("impacts_per_revolution", [1, 2, 3, 4, 5])
def test_shaft_harmonics_near_fault_frequency_raise_no_alarm(
    make_machine, impacts_per_revolution, rpm_error
):
    loose = make_machine(
        shaft_impacts=2,
        impacts_per_revolution=impacts_per_revolution,
        rpm_error=rpm_error,
        **NEAR_ORDERS,
    )
    # Three or five impacts per revolution could mask a race fault.
    assert loose.diagnose().label == (None if impacts_per_revolution in (3, 5) else "healthy")


@pytest.mark.parametrize("hum_hz", [100.1, 119.9])
@pytest.mark.parametrize("order", ["bpfo", "bpfi", "bsf"])
@pytest.mark.parametrize("offset", [0, 0.01])
def test_hum_on_a_fault_frequency_raises_no_alarm(make_machine, hum_hz, order, offset):
    shaft_hz = hum_hz * (1 + offset) / make_machine().orders[order]
    assert make_machine(hum=2, hum_hz=hum_hz, shaft_hz=shaft_hz).diagnose().label not in FAULTS


def test_fault_masked_by_hum_is_declined(make_machine):
    verdict = make_machine(impacts=2, shaft_hz=100 / make_machine().orders["bpfo"]).diagnose()
    assert verdict.label is None
    assert "coincide" in verdict.reason


def test_fault_at_harmonic_of_absent_hum_is_detected(make_machine):
    assert (
        make_machine(impacts=2, shaft_hz=150 / make_machine().orders["bpfo"]).diagnose().label
        == "outer"
    )


def test_supply_hz_excludes_inverter_hum(make_machine):
    driven = make_machine(hum=2, hum_hz=82, shaft_hz=82 / make_machine().orders["bpfo"])
    assert driven.diagnose().label == "outer"
    assert driven.diagnose(supply_hz=41).label is None


@pytest.mark.parametrize("part", FAULTS)
@pytest.mark.parametrize("rpm", [1500, 2100])
def test_fault_with_wrong_rpm_is_not_healthy(make_machine, part, rpm):
    assert make_machine(part=part, impacts=1.5).diagnose(rpm=rpm).label != "healthy"


def test_single_peak_and_even_harmonics_are_healthy(make_machine):
    assert make_machine(modulation_depth=0.4).diagnose().label == "healthy"
    twice = 2 * make_machine().orders["bpfo"] * make_machine().shaft_hz
    assert make_machine(hum=2, hum_hz=twice).diagnose().label == "healthy"


def test_bsf_and_ftf_are_derived_from_race_orders(make_machine):
    assert make_machine(part="ball", impacts=1.5).diagnose(bsf=None, ftf=None).label == "ball"


def test_verdict_has_probabilities(make_machine):
    verdict = make_machine(part="inner", impacts=1.5, seconds=6).diagnose()
    assert list(verdict.probabilities) == ["healthy", *FAULTS]
    assert sum(verdict.probabilities.values()) == pytest.approx(1)
    assert verdict.confidence == verdict.probabilities["inner"] > 0.9
    assert (verdict.agreement, verdict.reason) == (1, None)


def test_bsf_equal_to_bpfo_requires_cage_peak(make_machine):
    twelve = {"balls": 12, "diameter_ratio": 0.2, "impacts": 1.5}  # both at order 4.8
    assert make_machine(part="outer", **twelve).diagnose().label == "outer"
    assert "more than one part" in make_machine(part="ball", **twelve).diagnose().reason


def test_uses_best_channel_and_ignores_flat_ones(make_machine):
    channels = [
        np.zeros((1, 24_000)),
        make_machine().simulate_vibration(),
        make_machine(impacts=1).simulate_vibration(),
    ]
    assert make_machine().diagnose(np.vstack(channels)).label == "outer"


def test_declines_flat_signal_and_stopped_machine(make_machine):
    dead = make_machine().diagnose(np.full((1, 24_000), 2.5))
    standing = make_machine(tones=0).diagnose()
    assert (dead.label, standing.label) == (None, None)
    assert "check the sensor" in dead.reason
    assert "is the motor on" in standing.reason


def test_accepts_integers_and_inexact_rate(make_machine):
    faulty = make_machine(impacts=1, sample_rate=10_000)
    counts = (3000 * faulty.simulate_vibration()).astype(np.int16)
    assert make_machine(sample_rate=9999.99).diagnose(counts).label == "outer"


@pytest.mark.parametrize(
    ("changes", "facts", "message"),
    [
        ({}, {"rpm": None}, "positive --rpm"),
        ({}, {"bpfi": float("nan")}, "positive --bpfi, in multiples"),
        ({}, {"bpfo": 105, "bpfi": 158}, "not in Hz"),
        ({}, {"bpfo": 5.4, "bpfi": 3.6}, "1 < bpfo < bpfi"),
        ({}, {"rpm": 1e6}, "needs less than 2000 Hz"),
        ({}, {"rpm": 29.2}, "needs 10.3 s"),
        ({"seconds": 0.1}, {}, "lasts 0.1 s"),
        ({"sample_rate": 8000}, {}, "at least 10000 Hz"),
        ({"impacts": np.nan}, {}, "NaN"),
    ],
)
def test_invalid_input_is_rejected(make_machine, changes, facts, message):
    with pytest.raises(MotordiagError, match=message):
        make_machine(**changes).diagnose(**facts)


def test_deciding_spectrum_peaks_at_bpfo_of_faulty_channel(make_machine, format1_settings):
    faulty = make_machine(impacts=1, seconds=4)
    samples = np.vstack([make_machine(seconds=4).simulate_vibration(), faulty.simulate_vibration()])
    options = {"sample_rate": 12_000, "facts": faulty.facts, "settings": format1_settings}
    hz, power = compute_deciding_spectrum(samples, **options)
    assert hz[power.argmax()] == pytest.approx(faulty.orders["bpfo"] * faulty.shaft_hz, rel=0.01)
    assert [len(array) for array in compute_deciding_spectrum(0 * samples, **options)] == [0, 0]

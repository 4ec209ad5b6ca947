"""`baseline`, `trend` and `temperature`, which compare a motor with its own recordings."""

from datetime import date, timedelta

import numpy as np
import pytest

import motordiag
from motordiag.assessment.bearing import BearingResult, judge_unexplained_impacts
from motordiag.assessment.findings import make_finding
from motordiag.assessment.fleet import read_assessment_params

VIBRATION = {"sample_rate": 4000, "unit": "m/s2", "rpm": 1470, "specimen": "M1"}
CURRENT = {"sample_rate": 1000, "sensor": "current", "specimen": "M1"}
HEALTHY = {"label": "healthy"}
VELOCITIES = {24.5: 1, 49: 0.3, 73.5: 0.1}


@pytest.fixture
def compare(write_manifest):
    """Return a function that assesses one array after baseline arrays."""

    def assess(baseline, samples, shared_columns, **columns):
        rows = [*((array, HEALTHY) for array in baseline), (samples, columns)]
        return motordiag.assess(manifest=write_manifest(rows, **shared_columns))[-1]

    return assess


@pytest.fixture
def baseline(make_vibration):
    return [make_vibration(VELOCITIES, noise=0.02, seed=seed) for seed in (1, 2, 3)]


@pytest.mark.parametrize(
    ("changes", "status", "detail"),
    [
        ({}, "normal", "No significant change from 3"),
        ({24.5: 10 ** (9 / 20)}, "warning", "1× up 9 dB: unbalance or a bent shaft. Compared"),
        ({49: 3}, "alarm", "2× up 20 dB: misalignment"),
        ({1260: 0.05}, "alarm", "Band at 1300 Hz up"),
        ({24.5: 0.02}, "warning", "1× down 3"),
    ],
)
def test_baseline_names_what_moved(compare, baseline, make_vibration, changes, status, detail):
    samples = make_vibration(VELOCITIES | changes, noise=0.02)
    finding = compare(baseline, samples, VIBRATION).get_finding("baseline")
    assert finding.status == status
    assert detail in finding.detail


def test_baseline_ignores_unit_length_rate_and_slip(compare, baseline, make_vibration):
    velocities = {1.02 * hz: velocity for hz, velocity in VELOCITIES.items()}
    samples = make_vibration(velocities, noise=0.02 * np.sqrt(2), sample_rate=8000, seconds=5)
    assessment = compare(baseline, samples / 9.80665, VIBRATION, unit="g", sample_rate=8000)
    assert assessment.get_finding("baseline").status == "normal"


@pytest.mark.parametrize(
    ("columns", "gain", "remedy"),
    [
        ({"rpm": 980}, 10, "980 rpm"),
        ({"condition": "full load"}, 10, "'full load'"),
        ({"specimen": "M2"}, 10, "no vibration baseline"),
        ({"unit": "mm/s"}, 10, "same names and units"),
        ({}, 0.01, "motor runs"),
        ({}, 0, "is dead"),
    ],
)
def test_uncovered_recording_is_unknown(compare, baseline, columns, gain, remedy):
    finding = compare(baseline, gain * baseline[0], VIBRATION, **columns).get_finding("baseline")
    assert finding.status == "unknown"
    assert remedy in finding.detail


@pytest.mark.parametrize("column", ["rpm", "rated_rpm"])
def test_unstated_change_of_speed_is_unknown(compare, baseline, make_vibration, column):
    samples = make_vibration({0.7 * hz: value for hz, value in VELOCITIES.items()}, noise=0.02)
    assessment = compare(baseline, samples, VIBRATION | {"rpm": None, column: 1470})
    assert assessment.get_finding("baseline").status == "unknown"


def test_nameplate_on_one_row_applies_to_specimen(write_manifest, baseline):
    rows = [(baseline[0], {}), (baseline[1], {"power_kw": 5}), (baseline[2], {"specimen": "M2"})]
    assessments = motordiag.assess(manifest=write_manifest(rows, **VIBRATION))
    assert [assessment.status for assessment in assessments] == ["normal", "normal", "unknown"]


def test_two_recordings_are_no_baseline(compare, baseline):
    finding = compare(baseline[:2], baseline[2], VIBRATION).get_finding("baseline")
    assert finding.status == "unknown"
    assert finding.detail.endswith("at 1470 rpm, and this `specimen` has 2. Add 1 more.")


def test_change_names_numbered_channel(compare, baseline):
    pairs = [np.column_stack([samples, samples[::-1]]) for samples in baseline]
    assessment = compare(pairs, pairs[0] * [1, 10], VIBRATION | {"channel_names": "5+6"})
    assert "dB on channel 6" in assessment.get_finding("baseline").detail


@pytest.mark.parametrize(("strength", "expected"), [(2.2, "unknown"), (2.6, "warning")])
def test_unexplained_impacts_warn_from_twice_healthy_strength(strength, expected):
    result, *healthy = (
        BearingResult(make_finding("bearing", "warning", "Impacts.", value=value), (), 5.7)
        for value in (strength, 1.1, 1.2, 3)
    )
    limits = read_assessment_params().baseline
    assert judge_unexplained_impacts(result, healthy, limits).status == expected


def test_unexplained_impacts_of_baseline_do_not_warn(write_manifest, make_vibration):
    def make_impacts(order, amplitude, seed):
        samples = make_vibration(VELOCITIES, sample_rate=12_000, seconds=4, noise=0.1, seed=seed)
        elapsed_s = np.arange(len(samples)) / 12_000 % (1 / (order * 24.5))
        return samples + amplitude * np.exp(-900 * elapsed_s) * np.sin(2e4 * elapsed_s)

    rows = [(make_impacts(5.7, 0.4, seed), HEALTHY) for seed in range(3)]
    rows += [
        (make_impacts(5.7, 0.4, 3), {}),
        (make_impacts(5.7, 2, 4), {}),
        (make_impacts(4.3, 0.4, 5), {}),
        (make_impacts(5.7, 0.4, 6), {"specimen": "M2"}),
        (make_impacts(5.7, 0.4, 7), {"channel_names": "NDE"}),
        (make_impacts(3.05, 2, 8), {}),
    ]
    columns = VIBRATION | {"sample_rate": 12_000, "bpfo": 3.05, "bpfi": 4.95}
    assessments = motordiag.assess(manifest=write_manifest(rows, **columns))
    statuses = [assessment.get_finding("bearing").status for assessment in assessments]
    assert statuses == ["unknown"] * 4 + ["warning"] * 4 + ["alarm"]


def test_mislabelled_baseline_recording_is_flagged_and_masks_nothing(write_manifest, baseline):
    rows = [*((array, HEALTHY) for array in [*baseline, 10 * baseline[0]]), (10 * baseline[1], {})]
    assessments = motordiag.assess(manifest=write_manifest(rows, **VIBRATION))
    statuses = [assessment.get_finding("baseline").status for assessment in assessments]
    assert statuses == ["normal"] * 3 + ["alarm"] * 2


@pytest.mark.parametrize(
    ("gain", "negative", "expected"),
    [(1, 0.03, "normal"), (1, -0.04, "warning"), (1.5, 0.03, "unknown"), (1.5, 0.2j, "alarm")],
)
def test_current_baseline_separates_load_from_unbalance(
    compare, make_current, gain, negative, expected
):
    baseline = [make_current(negative=0.03, seconds=2, seed=seed) for seed in (1, 2, 3)]
    samples = gain * make_current(negative=negative, seconds=2)
    assert compare(baseline, samples, CURRENT).get_finding("baseline").status == expected


def test_current_baseline_ignores_column_order(compare, make_current):
    baseline = [make_current(negative=0.08j, seconds=2, seed=seed) for seed in (1, 2, 3)]
    columns = CURRENT | {"channel_names": "Ia+Ib+Ic"}
    assessment = compare(baseline, baseline[0][:, [2, 0, 1]], columns, channel_names="Ic+Ia+Ib")
    assert assessment.get_finding("baseline").status == "normal"


def test_temperature_without_baseline_gives_figures_only(assess_check, make_frame):
    frame = make_frame(spot=70)
    frame[0, 5, 5] = 300  # a defective pixel
    finding = assess_check("temperature", frame)
    assert (finding.status, finding.value) == ("unknown", pytest.approx(90, abs=0.2))
    assert "K over the background of 20.0 °C" in finding.detail


@pytest.mark.parametrize(
    ("frame_options", "expected"),
    [
        ({"background": 35}, "normal"),
        ({"spot": 16}, "normal"),
        ({"spot": 35}, "warning"),
        ({"spot": 45}, "alarm"),
        ({"spot": 0, "body": 0}, "unknown"),
    ],
)
def test_temperature_rise_is_judged_against_baseline(compare, make_frame, frame_options, expected):
    baseline = [make_frame(seed=seed) for seed in (1, 2, 3)]
    assessment = compare(baseline, make_frame(**frame_options), {"specimen": "M1"})
    assert assessment.get_finding("temperature").status == assessment.status == expected


def test_frames_without_temperatures_are_unknown(assess_check, make_frame):
    finding = assess_check("temperature", make_frame().astype(np.uint8))
    assert (finding.status, finding.value) == ("unknown", None)


@pytest.fixture
def list_trends(write_manifest, make_vibration):
    """Return a function from the 1× levels in dB, ten days apart, to their `trend` findings."""

    def assess(levels_db):
        rows = [
            (
                make_vibration({24.5: 10 ** (level_db / 20)}, seconds=1, seed=index),
                {
                    "time": date(2026, 1, 1) + timedelta(10 * index),
                    **(HEALTHY if index < 3 else {}),
                },
            )
            for index, level_db in enumerate(levels_db)
        ]
        assessments = motordiag.assess(manifest=write_manifest(rows[::-1], **VIBRATION))
        return [assessment.get_finding("trend") for assessment in assessments[::-1]]

    return assess


def test_trend_is_slope_of_deviation_per_day(list_trends):
    trends = list_trends([0, 0, 0, 0, 2.4, 4.8, 7.2, 9.6, 12])  # 2 standard deviations per step
    assert [trend.status for trend in trends[:4]] == ["unknown"] * 3 + ["normal"]
    assert (trends[-1].status, trends[-1].value) == ("warning", pytest.approx(0.2, rel=0.02))
    assert "first lasting warning was on 2026-03-02" in trends[-1].detail


def test_slow_rise_is_found(list_trends):
    assert list_trends([0, 0, 0, *np.arange(0, 8, 0.5)])[-1].status == "warning"


def test_single_spike_is_no_trend_and_no_lasting_warning(list_trends):
    trends = list_trends([0, 0, 0, 0, 0, 15, 0, 0, 0])
    assert "warning" not in [trend.status for trend in trends]
    assert not any("lasting" in trend.detail for trend in trends)


def test_plateau_after_step_is_steady(list_trends):
    trend = list_trends([0] * 6 + [12] * 8)[-1]
    assert trend.status == "normal"
    assert "2026-03-02" in trend.detail

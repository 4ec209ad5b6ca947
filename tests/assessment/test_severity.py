"""`vibration_severity` against sinusoids of known RMS velocity."""

import numpy as np
import pytest

CHECK = "vibration_severity"
OPTIONS = {"sample_rate": 4000, "unit": "m/s2", "rpm": 1470}
MEDIUM = {"power_kw": 30, "support": "rigid"}


@pytest.mark.parametrize(("unit", "scale"), [("m/s2", 1), ("g", 1 / 9.80665), ("mm/s²", 1000)])
def test_value_is_rms_velocity_within_band(assess_check, make_vibration, unit, scale):
    samples = scale * make_vibration({4: 9, 24.5: 1.2, 310: 0.5, 1500: 3})
    finding = assess_check(CHECK, samples, **OPTIONS | MEDIUM | {"unit": unit})
    assert (finding.value, finding.unit) == (pytest.approx(1.3, rel=0.01), "mm/s")


def test_velocity_input_is_not_integrated(assess_check):
    samples = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 24.51 * np.arange(8000) / 4000)
    finding = assess_check(CHECK, samples, **OPTIONS | MEDIUM | {"unit": "in/s"})
    assert finding.value == pytest.approx(2.54, rel=0.01)


@pytest.mark.parametrize(
    ("power_kw", "support", "boundaries"),
    [
        (14, None, (0.71, 1.8, 4.5)),
        (15, "rigid", (1.4, 2.8, 4.5)),
        (300, "flexible", (2.3, 4.5, 7.1)),
        (301, "rigid", (2.3, 4.5, 7.1)),
        (900, "flexible", (3.5, 7.1, 11)),
    ],
)
def test_zones_follow_iso_10816(assess_check, make_vibration, power_kw, support, boundaries):
    statuses = {"A": "normal", "B": "normal", "C": "warning", "D": "alarm"}
    for index, boundary in enumerate(boundaries):
        for scale, zone in ((0.98, "ABCD"[index]), (1.02, "ABCD"[index + 1])):
            samples = make_vibration({24.5: scale * boundary})
            finding = assess_check(CHECK, samples, **OPTIONS, power_kw=power_kw, support=support)
            assert finding.status == statuses[zone]
            assert f"zone {zone}" in finding.detail


@pytest.mark.parametrize("rpm", [300, 600])
def test_band_includes_shaft_line_of_slow_machine(assess_check, make_vibration, rpm):
    samples = make_vibration({rpm / 60: 3}, seconds=8)
    finding = assess_check(CHECK, samples, **OPTIONS | MEDIUM | {"rpm": rpm})
    assert finding.value == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    ("velocities", "expected"),
    [
        ({24.5: 5, 49: 1}, "1×: unbalance"),
        ({24.5: 2, 49: 5}, "2×: misalignment"),
        ({24.5 * order: 2 for order in range(1, 9)}, "looseness"),
        ({24.5: 1, 137: 5}, "137.0 Hz"),
    ],
)
def test_high_level_names_its_orders(assess_check, make_vibration, velocities, expected):
    assert expected in assess_check(CHECK, make_vibration(velocities), **OPTIONS, **MEDIUM).detail


@pytest.mark.parametrize(
    ("signal_options", "options", "remedy"),
    [
        ({}, {"unit": None, "sensor": "vibration"}, "`unit`"),
        ({}, {"unit": "V", "sensor": "vibration"}, "`unit`"),
        ({}, {"power_kw": None}, "`power_kw`"),
        ({"seconds": 0.1}, {}, "Record 0.4 s"),
        ({"sample_rate": 1000}, {"sample_rate": 1000}, "Record at 2500 Hz"),
    ],
)
def test_missing_input_is_unknown(assess_check, make_vibration, signal_options, options, remedy):
    samples = make_vibration({24.5: 1}, **signal_options)
    finding = assess_check(CHECK, samples, **OPTIONS | MEDIUM | options)
    assert finding.status == "unknown"
    assert remedy in finding.detail


@pytest.mark.parametrize(("velocity", "expected"), [(1, "normal"), (3.5, "unknown"), (8, "alarm")])
def test_missing_support_decides_only_what_both_supports_share(
    assess_check, make_vibration, velocity, expected
):
    samples = make_vibration({24.5: velocity})
    assert assess_check(CHECK, samples, **OPTIONS, power_kw=30).status == expected


def test_dead_clipped_or_stopped_signal_is_not_normal(assess_check, make_vibration):
    running = make_vibration({24.5: 1})
    for samples in (
        np.zeros(8000),
        running.clip(-0.1, 0.1),
        make_vibration({}),
        make_vibration({100: 0.02}),
    ):
        assert assess_check(CHECK, samples, **OPTIONS, **MEDIUM).status == "unknown"


@pytest.mark.parametrize(
    ("velocities", "speed", "expected"),
    [
        ({5: 8, 137: 0.1}, {}, "unknown"),
        ({2.5: 8, 137: 0.1}, {}, "unknown"),
        ({8.8: 4, 137: 0.1}, {}, "unknown"),
        ({5: 8, 137: 0.1}, {"rated_rpm": 1470}, "unknown"),
        ({5: 8, 25: 0.5}, {"rated_rpm": 1470}, "unknown"),  # 5× passes for the rated speed
        ({5: 8, 137: 0.1}, {"rpm": 300}, "alarm"),
        ({5: 8, 25: 0.5}, {"rpm": 1500}, "normal"),
        ({7: 8, 24.5: 0.5}, {"rated_rpm": 1470}, "normal"),
        ({5: 1, 137: 0.1}, {}, "normal"),
        ({5: 8, 137: 3}, {}, "warning"),
    ],
)
def test_line_below_band_needs_confirmed_speed(
    assess_check, make_vibration, velocities, speed, expected
):
    samples = make_vibration(velocities, seconds=4)
    finding = assess_check(CHECK, samples, **OPTIONS | MEDIUM | {"rpm": None} | speed)
    assert finding.status == expected
    assert ("Give the actual `rpm`" in finding.detail) == (expected in ("unknown", "warning"))


@pytest.mark.parametrize("seed", range(10))
def test_sensor_drift_is_no_line_below_band(assess_check, make_vibration, seed):
    drift = 0.02 * np.random.default_rng(seed).normal(size=24_000).cumsum()
    samples = make_vibration({137: 1}, seconds=6) + drift
    assert assess_check(CHECK, samples, **OPTIONS | MEDIUM | {"rpm": None}).status == "normal"

"""`rotor_bars` and `current_unbalance` against currents with known lines."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import motordiag
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, FLUX, simulate

SIGNAL = {"sample_rate": 1000, "sensor": "current"}
NAMEPLATE = {"poles": 4, "rated_rpm": 1440}


def list_lines(slip, sideband_db, *, supply_hz=50.0, pole_pairs=2, has_eccentricity=True):
    shaft_hz = supply_hz * (1 - slip) / pole_pairs
    lines = {supply_hz * (1 + sign * 2 * slip): sideband_db for sign in (-1, 1)}
    return lines | {supply_hz + sign * shaft_hz: -50 for sign in (-1, 1) if has_eccentricity}


@pytest.mark.parametrize(
    ("level_db", "expected"), [(-60, "normal"), (-45, "warning"), (-32, "alarm")]
)
def test_sideband_level_and_speed_are_measured(make_current, level_db, expected):
    samples = make_current(list_lines(0.031, level_db, supply_hz=49.93), supply_hz=49.93)
    (assessment,) = motordiag.assess(samples, **SIGNAL, **NAMEPLATE)
    finding = assessment.get_finding("rotor_bars")
    assert (finding.status, finding.value) == (expected, pytest.approx(level_db, abs=0.5))
    assert assessment.speed_rpm == pytest.approx(30 * 49.93 * (1 - 0.031), abs=0.5)


def test_sidebands_are_found_on_any_machine(assess_check, make_current):
    @settings(max_examples=12, deadline=None, derandomize=True)
    @given(
        st.integers(1, 4),
        st.sampled_from([50, 60]),
        st.sampled_from([1, 0.6]),
        st.floats(0.015, 0.05),
    )
    def check(pole_pairs, rated_hz, speed_fraction, rated_slip):
        supply_hz, slip = speed_fraction * rated_hz, 0.8 * rated_slip / speed_fraction
        lines = list_lines(slip, -35, supply_hz=supply_hz, pole_pairs=pole_pairs)
        rated_rpm = 60 * rated_hz / pole_pairs * (1 - rated_slip)
        samples = make_current(lines, supply_hz=supply_hz)
        finding = assess_check("rotor_bars", samples, **SIGNAL, rated_rpm=rated_rpm)
        assert finding.value == pytest.approx(-35, abs=0.5)

    check()


def test_slot_harmonics_give_slip(assess_check, make_current):
    slot_hz = 48 * 25 * (1 - 0.031)
    lines = list_lines(0.031, -35, has_eccentricity=False) | {slot_hz - 50: -50, slot_hz + 50: -50}
    lines[50 * (5 - 6 * 0.031)] = -60  # the winding's fifth space harmonic
    samples = make_current(lines, sample_rate=4000, seconds=5)
    finding = assess_check("rotor_bars", samples, **SIGNAL | NAMEPLATE | {"sample_rate": 4000})
    assert finding.value == pytest.approx(-35, abs=0.5)


@pytest.mark.parametrize("rpm", [None, 1430])
def test_pair_at_another_slip_is_no_broken_bar(assess_check, make_current, rpm):
    samples = make_current(list_lines(0.025, -70) | {45.3: -35, 54.7: -35})
    assert assess_check("rotor_bars", samples, **SIGNAL, **NAMEPLATE, rpm=rpm).status == "normal"


@pytest.mark.parametrize(
    ("rpm", "expected"), [(None, "unknown"), (1455, "alarm"), (1441, "unknown"), (1440, "unknown")]
)
def test_sidebands_do_not_confirm_themselves(assess_check, make_current, rpm, expected):
    samples = make_current(list_lines(0.03, -35, has_eccentricity=False))
    assert assess_check("rotor_bars", samples, **SIGNAL, **NAMEPLATE, rpm=rpm).status == expected


@pytest.mark.parametrize(
    ("slip", "signal_options", "options", "remedy"),
    [
        (0.008, {}, {}, "30% load"),
        (0.03, {"seconds": 1}, {}, "cannot resolve"),
        (0.03, {"noise": 0.3}, {"rpm": 1455}, "masks"),
        (0.03, {}, {"poles": None, "rated_rpm": None}, "`poles`"),
        (0.03, {}, {"rpm": 2950}, "Check `rpm`"),
        (0.03, {}, {"poles": 2}, "Check both"),
        (0.03, {}, {"supply_hz": 60}, "sample rate"),
        (0.03, {}, {"sensor": None}, "`sensor`"),
    ],
)
def test_unfit_recording_is_unknown(
    assess_check, make_current, slip, signal_options, options, remedy
):
    samples = make_current(list_lines(slip, -70), **signal_options)
    finding = assess_check("rotor_bars", samples, **SIGNAL | NAMEPLATE | options)
    assert finding.status == "unknown"
    assert remedy in finding.detail


@pytest.mark.parametrize(
    "samples", [np.zeros((4000, 3)), np.random.default_rng(0).normal(size=(4000, 3))]
)
def test_stopped_motor_is_unknown(samples):
    assert motordiag.assess(samples, **SIGNAL, **NAMEPLATE)[0].status == "unknown"


def simulate_run(faults, channels):
    return simulate(
        Motor(), faults, channels, sample_rate=1000, seconds=5, startup_s=0, load=1, seed=1
    ).T


@pytest.mark.parametrize(("severity", "expected"), [(0, "normal"), (0.6, "alarm")])
def test_stray_flux_shows_broken_bars(assess_check, severity, expected):
    samples = simulate_run(Faults(broken_bars=severity), FLUX)
    finding = assess_check("rotor_bars", samples, sample_rate=1000, sensor="flux", rated_rpm=1728)
    assert finding.status == expected


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize(("percent", "expected"), [(4, "normal"), (15, "warning"), (25, "alarm")])
def test_negative_sequence_in_either_phase_order(
    assess_check, make_current, order, percent, expected
):
    samples = make_current(negative=percent / 100 * np.exp(1j), seconds=2)[:, order]
    finding = assess_check("current_unbalance", samples, **SIGNAL)
    assert (finding.status, finding.value) == (expected, pytest.approx(percent, abs=0.1))


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize("phase", "rst")
def test_simulated_stator_short_names_its_phase(assess_check, order, phase):
    samples = simulate_run(Faults(stator_short=0.3, shorted_phase=phase), CURRENT)[:, order]
    names = [CURRENT[index].name for index in order]
    finding = assess_check("current_unbalance", samples, **SIGNAL, channels=names)
    # Both sequences gain 0.3, at the voltage's angle; the channels' gains vary by 4%.
    assert finding.value == pytest.approx(100 * 0.3 / abs(1 + 0.3 * (0.8 + 0.6j)), abs=3)
    assert f"phase current_{phase}." in finding.detail
    assert "supply looks the same" in finding.detail


@pytest.mark.parametrize("gains", [(1, -1, 1), (1, 0, 1), (1, 10, 1)])
def test_clamp_fault_is_no_stator_short(assess_check, make_current, gains):
    finding = assess_check("current_unbalance", make_current(seconds=2) * gains, **SIGNAL)
    assert finding.status == "unknown"
    assert "clamp" in finding.detail


def test_open_phase_is_an_alarm(assess_check, make_current):
    samples = make_current(seconds=2)[:, :1] * (1, -1, 0)
    finding = assess_check("current_unbalance", samples, **SIGNAL)
    assert (finding.status, finding.value) == ("alarm", pytest.approx(100))
    assert "ch3" in finding.detail


def test_nameplate_speed_does_not_stand_for_slip(assess_check, make_current):
    samples = make_current({46: -35, 54: -35})  # a belt's pair, at the rated pole-pass frequency
    assert assess_check("rotor_bars", samples, **SIGNAL, **NAMEPLATE, rpm=1440).status == "unknown"


def test_unbalance_needs_three_phases(assess_check, make_current):
    finding = assess_check("current_unbalance", make_current(seconds=2)[:, :2], **SIGNAL)
    assert finding.status == "unknown"

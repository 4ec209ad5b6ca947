import pytest
from pytest import approx

from motordiag.layout import Facts
from motordiag.transforms import fault_frequencies as ff

MOTOR = Facts(rpm=1440, supply_hz=50, bpfo=3.5)  # a shaft at 24 Hz and a slip of 0.04


def test_bearing_orders_match_6205_catalogue():
    orders = ff.bearing_orders(
        balls=9, ball_diameter=0.3126, pitch_diameter=1.537, contact_angle_deg=0
    )
    assert orders == approx({"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 4.7135, "ftf": 0.3983}, 1e-4)


def test_contact_angle_is_in_degrees():
    orders = ff.bearing_orders(balls=10, ball_diameter=2, pitch_diameter=10, contact_angle_deg=60)
    assert orders == approx({"bpfo": 4.5, "bpfi": 5.5, "bsf": 4.95, "ftf": 0.45})


@pytest.mark.parametrize(
    ("supply_hz", "shaft_hz", "expected"),
    [(50, 48, 0.04), (50, 24, 0.04), (60, 19, 0.05), (60, 30, 0), (60, 30.1, 0), (50, 70, 0)],
)
def test_slip_infers_pole_pairs(supply_hz, shaft_hz, expected):
    assert ff.compute_slip(supply_hz, shaft_hz) == approx(expected)


def test_equations_match_worked_examples():
    assert ff.compute_bearing_sidebands(50, 84, k=2) == approx([118, 218])
    assert ff.compute_broken_bar_sidebands(50, 0.04, k=2) == approx([42, 58])
    assert ff.compute_rotation_sidebands(50, 24, k=2) == approx([2, 98])
    assert ff.compute_broken_bar_radial_flux(50, 24, 0.04, k=2) == approx([42, 58, 66, 82])
    assert ff.compute_broken_bar_axial_flux(50, 0.04) == approx([2, 6])
    assert ff.compute_eccentricity_vibration(50, 24) == approx([76, 124])
    assert ff.compute_misalignment_current(50, 0.04, k=3) == approx([44, 56])


@pytest.mark.parametrize(("order", "frequencies"), [(0, [622, 722]), (1, [598, 646, 698, 746])])
def test_dynamic_eccentricity_splits_slot_harmonics(order, frequencies):
    assert (
        ff.compute_eccentricity_slot_harmonics(50, 24, rotor_slots=28, order=order, k=1)
        == frequencies
    )


@pytest.mark.parametrize(
    ("sensor", "outer_race", "eccentricity", "others"),
    [
        (None, [84], [76, 124], set()),
        ("vibration", [84], [76, 124], set()),
        ("current", [34, 134], [26, 74], {"misalignment"}),
        ("flux", [34, 134], [26, 74], {"broken bar, axial"}),
    ],
)
def test_frequencies_depend_on_sensor(sensor, outer_race, eccentricity, others):
    frequencies = ff.compute_fault_frequencies(sensor, MOTOR)
    assert frequencies.pop("outer race") == approx(outer_race)
    assert frequencies.pop("eccentricity") == approx(eccentricity)
    assert set(frequencies) == {"supply", "shaft", "broken bar"} | others


def test_frequencies_without_facts_are_omitted():
    assert ff.compute_fault_frequencies("current", Facts()) == {}
    assert ff.compute_fault_frequencies("current", Facts(supply_hz=50, bpfo=3.5)) == {
        "supply": [50]
    }
    assert ff.compute_fault_frequencies("current", Facts(rpm=1440, bpfo=3.5)) == {"shaft": [24]}
    assert "broken bar" not in ff.compute_fault_frequencies(
        "current", Facts(rpm=1500, supply_hz=50)
    )

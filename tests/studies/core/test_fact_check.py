import pytest

from motordiag.config import FactCheckParams, read_default_params
from motordiag.layout import Facts
from motordiag.studies.core.fact_check import FactCheck

PARAMS = FactCheckParams(**read_default_params()["ensemble"]["train"]["gate"]["facts"])


@pytest.mark.parametrize(
    ("name", "trained", "accepted", "declined"),
    [
        ("rpm", [1200, 3000], [600, 2000, 5000], [30, 400, 9000]),
        ("rpm", [1750], [1600, 1800], [29.2, 875, 3500]),
        ("supply_hz", [60], [59, 61], [50, 3600]),
        ("bpfo", [3.585], [3.6], [3.05, 107]),
    ],
)
def test_accepted_range_grows_with_the_training_range(name, trained, accepted, declined):
    check = FactCheck.fit([Facts(**{name: value}) for value in trained], PARAMS)
    for value in accepted:
        assert check.find_violation(Facts(**{name: value})) is None
    for value in declined:
        assert check.find_violation(Facts(**{name: value}))[:2] == (name, value)


def test_fact_that_either_side_lacks_is_not_checked():
    check = FactCheck.fit([Facts(rpm=1500), Facts()], PARAMS)
    assert check.find_violation(Facts(supply_hz=400)) is None


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (Facts(rpm=900, supply_hz=30), "rpm"),
        (Facts(supply_hz=30), "supply_hz"),
        (Facts(rpm=1500, supply_hz=50), None),
    ],
)
def test_operating_point_is_a_speed_that_varies_and_is_always_stated(second, expected):
    assert FactCheck.fit([Facts(rpm=1500, supply_hz=50), second], PARAMS).speed_name == expected

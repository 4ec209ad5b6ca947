import numpy as np
import pytest
from numpy.testing import assert_allclose

from motordiag.errors import MotordiagError
from motordiag.studies.timefreq.images import compute_dost, invert_dost


@pytest.mark.parametrize("shape", [(3, 64, 64), (1, 8, 32), (2, 2)])
def test_dost_is_unitary_and_invertible(shape):
    images = np.random.default_rng(0).random(shape, np.float32)
    coefficients = compute_dost(images)
    assert np.linalg.norm(coefficients) == pytest.approx(np.linalg.norm(images), 1e-5)
    assert_allclose(invert_dost(coefficients), images, atol=1e-5)


@pytest.mark.parametrize(
    ("cycles", "band"),
    [
        (-32, [0]),
        (-16, range(1, 17)),
        (-1, [31]),
        (0, [32]),
        (1, [33]),
        (3, [34, 35]),
        (8, range(40, 48)),
        (31, range(48, 64)),
    ],
)
def test_sinusoid_fills_its_dyadic_band_uniformly(cycles, band):
    wave = np.tile(np.exp(2j * np.pi * cycles * np.arange(64) / 64), (64, 1))
    expected = np.zeros((64, 64))
    expected[32, band] = 64 / np.sqrt(len(band))
    assert_allclose(np.abs(compute_dost(wave)), expected, atol=1e-4)


def test_impulse_keeps_its_position_within_band():
    image = np.zeros((64, 64))
    image[12, 40] = 1
    finest = np.abs(compute_dost(image))[48:, 48:]
    assert np.argwhere(finest > 1e-5).tolist() == [[3, 10]]


def test_size_must_be_power_of_two():
    with pytest.raises(MotordiagError, match=r"power of two.* 50"):
        compute_dost(np.zeros((50, 50)))

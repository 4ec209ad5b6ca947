import numpy as np
import pytest
from numpy.testing import assert_array_equal

from motordiag.transforms.heat import perturb_frames


def apply_perturbation(frames, sigma=0, mean=0, blur=0):
    return perturb_frames(frames, np.random.default_rng(0), sigma=sigma, mean=mean, blur=blur)


def test_zero_perturbation_is_identity():
    frames = np.arange(256, dtype=np.uint8).reshape(4, 8, 8)
    assert_array_equal(apply_perturbation(frames), frames, strict=True)


def test_noise_has_requested_mean_and_std():
    frames = apply_perturbation(np.full((4, 100, 100), 100, np.uint8), sigma=15, mean=5)
    assert [frames.mean(), frames.std()] == pytest.approx([105, 15], abs=0.2)


def test_noise_is_clipped_to_uint8():
    dark, bright = apply_perturbation(np.array([[[0] * 500], [[255] * 500]], np.uint8), sigma=8)
    assert dark.max() < 50
    assert bright.min() > 205


@pytest.mark.parametrize("kernel", [[1, 2, 1], [1, 4, 6, 4, 1]])
def test_blur_impulse_response_is_binomial(kernel):
    point = np.pad(np.array([[255]], np.uint8), 5)
    expected = np.pad(255 * np.outer(kernel, kernel) / sum(kernel) ** 2, 5 - len(kernel) // 2)
    assert_array_equal(apply_perturbation(point[None], blur=len(kernel))[0], expected.round())

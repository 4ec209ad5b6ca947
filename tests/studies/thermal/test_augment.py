import numpy as np
from numpy.testing import assert_array_equal
from pytest import approx
from scipy import ndimage

from motordiag.studies.thermal.network import augment_frames
from motordiag.studies.thermal.parameters import AugmentParams

GREY = np.full((200, 41, 81), 100, np.uint8)
# A spot 20 pixels to the right of the centre.
SPOT = np.zeros_like(GREY)
SPOT[:, 19:22, 59:62] = 200


def augment(frames, seed=0, **limits):
    params = AugmentParams(**dict.fromkeys(AugmentParams.model_fields, 0) | limits)
    return augment_frames(frames, np.random.default_rng(seed), params)


def locate_spots(frames):
    y, x = np.transpose([ndimage.center_of_mass(frame) for frame in frames])
    return (x - 40) + 1j * (y - 20)


def get_range(values):
    return [values.min(), values.max()]


def test_zero_limits_return_the_frames_unchanged():
    assert_array_equal(augment(SPOT), SPOT.astype(np.float32), strict=True)


def test_rotation_is_about_the_centre():
    spots = locate_spots(augment(SPOT, rotation_deg=15))
    assert get_range(np.angle(spots, deg=True)) == approx([-15, 15], abs=0.5)
    assert np.abs(spots) == approx(20, abs=0.1)


def test_shift_is_a_fraction_of_each_side():
    offsets = locate_spots(augment(SPOT, shift=0.1)) - 20
    assert get_range(offsets.real) == approx([-8.1, 8.1], abs=0.3)
    assert get_range(offsets.imag) == approx([-4.1, 4.1], abs=0.3)


def test_zoom_scales_about_the_centre():
    assert get_range(locate_spots(augment(SPOT, zoom=0.15)).real) == approx([17, 23], abs=0.2)


def test_brightness_scales_the_levels_and_saturates():
    assert get_range(augment(GREY, brightness=0.15)) == approx([85, 115], abs=1)
    assert augment(SPOT, brightness=0.5).max() == 255


def test_gaussian_noise_is_added_to_noise_share_of_the_frames():
    deviations = augment(GREY, noise_sigma=2, noise_share=0.3).std(axis=(1, 2))
    assert np.mean(deviations > 0) == approx(0.3, abs=0.08)
    assert deviations[deviations > 0] == approx(2, abs=0.1)


def test_salt_and_pepper_are_equally_frequent():
    frames = augment(GREY, salt_pepper=0.1, noise_share=1)
    assert [np.mean(frames == level) for level in (0, 255)] == approx([0.05, 0.05], abs=1e-3)


def test_output_depends_only_on_the_generator():
    limits = dict.fromkeys(AugmentParams.model_fields, 0.2)
    first, repeated, other = (augment(SPOT, seed, **limits) for seed in (1, 1, 2))
    assert_array_equal(first, repeated)
    assert not np.array_equal(first, other)

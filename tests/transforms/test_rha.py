import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import measure, morphology

from motordiag.transforms.heat import (
    compute_heating_area_steps,
    describe_areas,
    extract_heating_areas,
)


@pytest.fixture
def frames():
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.normal(0, 600, (4, 45, 60)), (0, 3, 3))
    return (50 + blobs + rng.normal(0, 20, blobs.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("alpha", "seed_size"), [(0.35, 3), (0.5, 5)])
def test_each_step_matches_scikit_image(frames, alpha, seed_size):
    areas = extract_heating_areas(frames, alpha=alpha, seed_size=seed_size)
    for frame, area in zip(frames, areas, strict=True):
        mask = frame >= alpha * frame.max()
        seed = morphology.erosion(mask, np.ones((seed_size, seed_size)))
        reconstruction = morphology.reconstruction(seed, mask) > 0
        assert seed.sum() < reconstruction.sum() < mask.sum()
        steps = compute_heating_area_steps(frame, alpha=alpha, seed_size=seed_size)
        expected = [frame, 255 * mask, 255 * seed, 255 * reconstruction, frame * reconstruction]
        assert_array_equal(list(steps.values()), expected)
        assert_array_equal(area, frame * reconstruction, strict=True)


def test_threshold_is_inclusive():
    frames = np.array([[[200, 100, 99]]], np.uint8)
    assert extract_heating_areas(frames, alpha=0.5, seed_size=1).tolist() == [[[200, 100, 0]]]


def test_descriptors_match_scikit_image(frames):
    areas = extract_heating_areas(frames, alpha=0.6, seed_size=3)
    descriptors = describe_areas(areas)
    for row, area in enumerate(areas):
        (region,) = measure.regionprops((area > 0).astype(int), area)
        assert {name: column[row] for name, column in descriptors.items()} == pytest.approx(
            {
                "area": region.area,
                "centre_x": region.centroid[1],
                "centre_y": region.centroid[0],
                "width": region.image.shape[1],
                "height": region.image.shape[0],
                "eccentricity": region.eccentricity,
                "mean_level": region.intensity_mean,
                "max_level": region.intensity_max,
            }
        )


def test_single_hot_pixel_gives_zero_descriptors():
    frames = np.zeros((1, 8, 8), np.uint8)
    frames[0, 4, 4] = 255
    descriptors = describe_areas(extract_heating_areas(frames, alpha=0.35, seed_size=3))
    assert_array_equal(list(descriptors.values()), 0)

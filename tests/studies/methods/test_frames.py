import numpy as np
import pytest

from motordiag.layout import Facts, FrameLayout
from motordiag.studies.methods.frame_features import featurize, get_feature_names
from motordiag.transforms.heat import (
    compute_heat_above_ambient,
    compute_peak_heat,
    estimate_noise_std,
    perturb_frames,
)

LAYOUT = FrameLayout(height=240, width=320)


def make_frame(rise, ambient=0, left=80, spot=0):
    frame = np.full((240, 320), ambient, np.uint8)
    frame[64:176, left : left + 144] += rise
    frame[96:144, left : left + 32] += spot
    return frame


def add_noise(frame, sigma):
    return perturb_frames(frame[None], np.random.default_rng(0), sigma=sigma, mean=0, blur=0)[0]


@pytest.fixture
def extract_features(frame_params):
    return lambda *frames: featurize(np.array(frames), LAYOUT, Facts(), frame_params)


@pytest.mark.parametrize("ambient", [0, 100])
@pytest.mark.parametrize("sigma", [0, 5, 15])
def test_noise_estimate_is_unaffected_by_clipping(ambient, sigma):
    assert estimate_noise_std(add_noise(make_frame(6, ambient), sigma)) == pytest.approx(
        sigma, rel=0.05
    )


def test_clipped_noise_does_not_bias_heat():
    frame = add_noise(make_frame(10), 15)
    assert frame[80:160, 100:200].mean() - frame[:60].mean() < 7
    heat = compute_heat_above_ambient(frame, cells=40, smoothing=1.5)
    assert heat[12:18, 14:24].mean() == pytest.approx(10, abs=0.7)
    assert compute_peak_heat(heat, fraction=0.05) == pytest.approx(10, abs=1)


def test_features_are_invariant_to_ambient_and_translation(extract_features, frame_params):
    first, second = extract_features(make_frame(100), make_frame(100, ambient=50, left=120))
    assert np.exp(first[0]) == pytest.approx(100 + frame_params.faint, abs=1)
    assert second == pytest.approx(first, abs=0.01)


def test_hot_spot_raises_its_grid_point(extract_features, frame_params):
    (features,) = extract_features(make_frame(100, spot=40))
    names = get_feature_names(LAYOUT, frame_params)
    assert names[1 + features[1:].argmax()] == "heat/share at row 7, column 4"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (240, 320)])
def test_uniform_frame_of_any_size_has_no_heat(extract_features, frame_params, shape):
    (features,) = extract_features(np.full(shape, 90, np.uint8))
    assert features[0] == pytest.approx(np.log(frame_params.faint), abs=1e-4)
    assert features[1:] == pytest.approx(0, abs=1e-4)

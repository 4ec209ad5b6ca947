from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motordiag.errors import MotordiagError
from motordiag.studies.gramian.transforms import (
    compute_gadf,
    compute_gasf,
    compute_mtf,
    compute_paa,
    compute_recurrence_plot,
    fuse_images,
    rescale_series,
)

RAW = np.random.default_rng(0).standard_normal((4, 3, 20), np.float32)
SERIES = rescale_series(RAW, scope="channel")


def encode_channels(encoder, x):
    return np.stack([encoder.transform(channel) for channel in x.swapaxes(0, 1)], axis=-1)


@pytest.mark.parametrize(
    ("encode", "method"), [(compute_gasf, "summation"), (compute_gadf, "difference")]
)
def test_gramian_fields_match_pyts(pyts, encode, method):
    expected = encode_channels(pyts.GramianAngularField(method=method), RAW.astype(float))
    assert_allclose(encode(SERIES), expected, atol=1e-5)


def test_gramian_fields_of_three_points():
    x = np.array([[[-1, 0, 1]]], np.float32)
    assert compute_gasf(x)[0, ..., 0].tolist() == [[1, 0, -1], [0, -1, 0], [-1, 0, 1]]
    assert compute_gadf(x)[0, ..., 0].tolist() == [[0, 1, 0], [-1, 0, 1], [0, -1, 0]]


@pytest.mark.parametrize(("dimension", "delay"), [(1, 1), (2, 1), (3, 4)])
def test_recurrence_matches_pyts_on_the_padded_series(pyts, dimension, delay):
    padded = np.pad(SERIES, [(0, 0), (0, 0), (0, (dimension - 1) * delay)], "edge")
    expected = encode_channels(pyts.RecurrencePlot(dimension, delay, threshold=0.6), padded)
    assert_array_equal(
        compute_recurrence_plot(SERIES, threshold=0.6, dimension=dimension, delay=delay), expected
    )


@pytest.mark.usefixtures("pyts")
def test_mtf_holds_transition_probabilities_per_channel():
    x = np.array([[[-1, -0.5, 0.5, 1], [-1, 1, -0.5, 0.5]]], np.float32)
    rising, alternating = compute_mtf(x, bins=2)[0].transpose(2, 0, 1)
    assert rising.tolist() == [[0.5] * 4] * 2 + [[0, 0, 1, 1]] * 2
    assert alternating.tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]] * 2


@pytest.mark.usefixtures("pyts")
@pytest.mark.parametrize(
    "encode",
    [
        compute_gasf,
        compute_gadf,
        partial(compute_recurrence_plot, threshold=0.2, dimension=2, delay=1),
        partial(compute_mtf, bins=4),
        lambda x: fuse_images([compute_gasf(x), compute_gadf(x)]),
    ],
)
def test_image_is_independent_of_batch(encode):
    batch = encode(SERIES)
    assert (batch.shape, batch.dtype) == ((4, 20, 20, 3), np.float32)
    assert_array_equal(batch[2:3], encode(SERIES[2:3]))


@pytest.mark.parametrize("points", [5, 7, 20, 33])
def test_paa_returns_piecewise_means(points):
    expected = RAW.repeat(points, axis=-1).reshape(4, 3, points, 20).mean(axis=-1)
    assert_allclose(compute_paa(RAW, points=points), expected, atol=1e-6)


def test_only_window_scope_preserves_channel_unbalance():
    x = np.array([[[0, 4, 8], [2, 4, 6]]], np.float32)
    assert rescale_series(x, scope="channel").tolist() == [[[-1, 0, 1], [-1, 0, 1]]]
    assert rescale_series(x, scope="window").tolist() == [[[-1, 0, 1], [-0.5, 0, 0.5]]]


@pytest.mark.parametrize("scope", ["channel", "window"])
def test_flat_channel_is_rejected(scope):
    x = RAW.copy()
    x[3, 1] = 0.1
    with pytest.raises(MotordiagError, match="channel 2 is flat"):
        rescale_series(compute_paa(x, points=7), scope=scope)


def test_fusion_is_independent_of_encoding_range():
    wide, narrow, flat = np.array([[-1, 0, 1, 1], [0, 1, 0, 1], [1] * 4]).reshape(3, 1, 2, 2, 1)
    assert fuse_images([wide, narrow]).ravel().tolist() == [0, 0.75, 0.5, 1]
    assert fuse_images([wide, flat]).ravel().tolist() == [0, 0.25, 0.5, 0.5]

"""Image encodings of time series.

Each encoder maps `x` (n, channels, points), scaled to [−1, 1], to float32 images
(n, points, points, channels).
"""

from typing import Literal

import numpy as np

from motordiag.errors import MotordiagError


def compute_paa(x: np.ndarray, *, points: int) -> np.ndarray:
    """Return the piecewise aggregate approximation, float32 (..., points), of (..., samples).

    Each point is the mean of an equal interval. A sample on a border is split between the two.
    """
    samples = x.shape[-1]
    borders = np.linspace(0, samples, points + 1)
    indices = np.minimum(borders.astype(int), samples - 1)
    # Summing about the first sample keeps a constant series exactly constant.
    deviations = np.subtract(x, x[..., :1], dtype=float)
    integral = (
        deviations.cumsum(axis=-1)[..., indices]
        - (indices + 1 - borders) * deviations[..., indices]
    )
    return np.asarray((x[..., :1] + np.diff(integral) * (points / samples)).astype(np.float32))


def rescale_series(x: np.ndarray, *, scope: Literal["channel", "window"]) -> np.ndarray:
    """Return `x` (n, channels, points) scaled to [−1, 1], by channel or by window.

    Scaling a window's channels together preserves their unbalance. A flat channel is an error.
    """
    low, high = x.min(axis=-1, keepdims=True), x.max(axis=-1, keepdims=True)
    if (low == high).any():
        channel = np.nonzero(low == high)[1][0] + 1
        raise MotordiagError(
            f"channel {channel} is flat for a whole window, so it has no image. "
            "Check the sensor, or leave out the channel or that part of the recording."
        )
    if scope == "window":
        low, high = low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True)
    return np.asarray((2 * ((x - low) / (high - low)) - 1).astype(np.float32, copy=False))


def compute_gasf(x: np.ndarray) -> np.ndarray:
    """Return the Gramian angular summation field cos(φi + φj), where x = cos φ."""
    sine = _compute_sine(x)
    return _sum_outer_products([x, sine], [x, -sine])


def compute_gadf(x: np.ndarray) -> np.ndarray:
    """Return the Gramian angular difference field sin(φi − φj), where x = cos φ."""
    sine = _compute_sine(x)
    return _sum_outer_products([sine, x], [x, -sine])


def compute_recurrence_plot(
    x: np.ndarray, *, threshold: float, dimension: int, delay: int
) -> np.ndarray:
    """Return 1 where the states at i and j are less than `threshold` apart, else 0.

    A state is `dimension` values, `delay` points apart. The series' last value is repeated to
    complete the last states, so that the image keeps its size.
    """
    points = x.shape[-1]
    lags = [x[..., np.minimum(np.arange(points) + k * delay, points - 1)] for k in range(dimension)]
    norm, ones = np.square(lags).sum(axis=0), np.ones_like(x)
    squared_distance = _sum_outer_products(
        [norm, ones, *lags], [ones, norm, *(-2 * lag for lag in lags)]
    )
    return np.asarray(np.less(squared_distance, threshold**2, out=squared_distance))


def compute_mtf(x: np.ndarray, *, bins: int) -> np.ndarray:
    """Return the Markov transition field: P(quantile bin at j follows quantile bin at i)."""
    from pyts.image import MarkovTransitionField

    points = x.shape[-1]
    fields = MarkovTransitionField(n_bins=bins).transform(x.reshape(-1, points).astype(float))
    return np.moveaxis(fields.reshape(*x.shape, points), 1, -1).astype(np.float32, order="C")


def fuse_images(images: list[np.ndarray]) -> np.ndarray:
    """Return the float32 mean of equally shaped encodings, after scaling each image to [0, 1]."""
    total = np.zeros(images[0].shape, np.float32)
    for image in images:
        shifted = image - image.min(axis=(1, 2, 3), keepdims=True)
        span = shifted.max(axis=(1, 2, 3), keepdims=True)
        total += shifted / np.where(span > 0, span, 1)
    return total / len(images)


def _compute_sine(cosine: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(((1 - cosine) * (1 + cosine)).clip(0)))


def _sum_outer_products(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
    """Return the sum over k of left[k][i] × right[k][j], in each channel.

    Arranging the right factors in a block-diagonal matrix lets one product per window write
    the image with its channels last.
    """
    n, channels, points = left[0].shape
    rows = np.stack(left, axis=2, dtype=np.float32).reshape(n, -1, points)
    columns = np.zeros((n, channels, len(right), points, channels), np.float32)
    for channel in range(channels):
        for term, factor in enumerate(right):
            columns[:, channel, term, :, channel] = factor[:, channel]
    images = rows.mT @ columns.reshape(n, -1, points * channels)
    return images.reshape(n, points, points, channels)

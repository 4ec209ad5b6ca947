"""The noise floor and the peaks of a power spectrum, in the precision of the input."""

import numpy as np

FLOOR_POINTS = 64  # a block's median is taken from about this many of its points
# The floor is never further than this power ratio under its maximum, where rounding errors lie.
MAX_FLOOR_RANGE = 1e9
SIDELOBE_BINS = 8


def compute_power(spectrum: np.ndarray) -> np.ndarray:
    """Return the squared magnitude of a complex array, in its own precision."""
    return np.square(spectrum.real) + np.square(spectrum.imag)


def estimate_noise_floor(power: np.ndarray, width: float) -> np.ndarray:
    """Return the mean noise power under each point of the last axis, unaffected by peaks.

    It interpolates the medians of consecutive blocks of `width` points.
    """
    *leading, point_count = power.shape
    size = max(1, min(int(width), point_count))
    blocks = power[..., : point_count // size * size].reshape(*leading, -1, size)
    blocks = np.sort(blocks[..., :: max(1, size // FLOOR_POINTS)])
    levels = blocks[..., blocks.shape[-1] // 2] / np.float32(np.log(2))  # exponential distribution
    levels = np.concatenate([levels[..., :1], levels, levels[..., -1:], levels[..., -1:]], axis=-1)
    ramp = np.arange(size, dtype=np.float32) / size
    floor = (levels[..., :-1, None] + np.diff(levels)[..., None] * ramp).reshape(*leading, -1)
    floor = floor[..., size // 2 : size // 2 + point_count]
    return np.asarray(
        np.maximum(floor, levels.max(axis=-1, keepdims=True) / MAX_FLOOR_RANGE + 1e-30)
    )


def find_peaks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of a 1-D array's local maxima, and their interpolated positions."""
    indices = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    left, centre, right = values[indices - 1], values[indices], values[indices + 1]
    return indices, indices + (left - right) / (2 * ((left - centre) + (right - centre)))


def is_sidelobe(bins: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return which peaks of an unwindowed spectrum are leakage of a stronger peak nearby.

    `bins` are the peaks' positions in units of the resolution. Leakage stays under
    1 / (π × distance); half as much again allows for noise.
    """
    distance = np.abs(bins[:, None] - bins)
    leakage = 1.5 * amplitudes / (np.pi * np.maximum(distance, 1))
    return np.any((amplitudes[:, None] < leakage) & (distance < SIDELOBE_BINS), axis=1)

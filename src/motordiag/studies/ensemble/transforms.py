"""The eight time-domain indicators of a window."""

from typing import Literal

import cv2
import numpy as np

from motordiag.errors import MotordiagError

INDICATORS = (
    "std",
    "kurtosis",
    "fifth_moment",
    "sixth_moment",
    "rms",
    "skewness",
    "teager_kaiser",
    "entropy",
)
SAMPLES_PER_BLOCK = 2**16  # keeps the intermediate arrays in the processor's cache


def compute_indicators(
    x: np.ndarray, *, entropy: Literal["shannon", "sample"], bins: int, order: int, tolerance: float
) -> np.ndarray:
    """Return the `INDICATORS` as float32 (n, channels, 8) for windows `x` (n, channels, samples).

    Moments are standardised, and zero for a flat window. Shannon entropy is in bits, over `bins`
    equal bins that span the window. Sample entropy matches templates of `order` samples to within
    `tolerance` standard deviations.
    """
    min_samples = order + 2 if entropy == "sample" else 3
    if x.shape[-1] < min_samples:
        raise MotordiagError(
            f"window_s: the indicators need at least {min_samples} samples, and a window has "
            f"{x.shape[-1]}. Lengthen the windows."
        )
    rows = x.reshape(-1, x.shape[-1])
    table = np.empty((len(rows), len(INDICATORS)), np.float32)
    step = max(1, SAMPLES_PER_BLOCK // x.shape[-1])
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        # Scaling each row to [0, 1] first keeps float32 accurate at any offset or gain.
        low = block.min(axis=1, keepdims=True)
        span = block.max(axis=1, keepdims=True) - low
        scaled = ((block - low) / _replace_zeros(span)).astype(np.float32, copy=False)
        mean, std, standard = _standardise(scaled)
        columns = _compute_moments(standard) | {
            "std": span[:, 0] * std,
            "rms": np.hypot(low[:, 0] + span[:, 0] * mean, span[:, 0] * std),
            "teager_kaiser": _compute_teager_kaiser(block),
        }
        if entropy == "shannon":
            columns["entropy"] = _compute_shannon_entropy(scaled, bins)
        else:
            from motordiag.studies.ensemble.sample_entropy import compute_sample_entropy

            columns["entropy"] = compute_sample_entropy(standard, order=order, tolerance=tolerance)
        table[start : start + step] = np.transpose([columns[name] for name in INDICATORS])
    return table.reshape(*x.shape[:-1], len(INDICATORS))


def _standardise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean = rows.mean(axis=1)
    standard = rows - mean[:, None]
    std = np.sqrt(_average_product(standard, standard))
    standard /= _replace_zeros(std)[:, None]
    return mean, std, standard


def _compute_moments(standard: np.ndarray) -> dict[str, np.ndarray]:
    square = standard * standard
    cube = square * standard
    return {
        "skewness": _average_product(square, standard),
        "kurtosis": _average_product(square, square),
        "fifth_moment": _average_product(square, cube),
        "sixth_moment": _average_product(cube, cube),
    }


def _compute_teager_kaiser(rows: np.ndarray) -> np.ndarray:
    """Return the mean of x[n]² − x[n−1]·x[n+1], summed by parts to avoid cancellation."""
    steps = np.diff(rows)
    inner = np.vecdot(steps[:, 1:-1], steps[:, 1:-1]) + np.vecdot(steps[:, :-1], steps[:, 1:])
    ends = rows[:, 1] * steps[:, 0] - rows[:, -2] * steps[:, -1]
    return np.asarray((inner + ends) / (rows.shape[1] - 2))


def _compute_shannon_entropy(scaled: np.ndarray, bins: int) -> np.ndarray:
    indices = (scaled * bins).astype(np.min_scalar_type(bins))[:, None]
    histograms = [cv2.calcHist([row], [0], None, [bins + 1], [0, bins + 1]) for row in indices]
    counts = np.reshape(histograms, (len(scaled), bins + 1))
    counts[:, -2] += counts[:, -1]  # the maximum belongs to the last bin
    probabilities = counts[:, :-1] / scaled.shape[1]
    return np.asarray(np.vecdot(probabilities, np.log2(1 / _replace_zeros(probabilities))))


def _average_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.vecdot(a, b) / a.shape[-1])


def _replace_zeros(divisor: np.ndarray) -> np.ndarray:
    return np.where(divisor > 0, divisor, 1)

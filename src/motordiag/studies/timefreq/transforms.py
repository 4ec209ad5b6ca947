"""Short-time transforms: the STFT, the Fourier synchrosqueezed transform (FSST) and MUSIC.

`window` and `hop` are in samples.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motordiag.errors import MotordiagError

SAMPLES_PER_BLOCK = 2**16  # keeps the intermediate arrays in the processor's cache


def compute_stft(x: np.ndarray, *, window: int, hop: int) -> np.ndarray:
    """Return the power (n, window // 2 + 1, times) of `x` (n, samples) under a Hamming window."""
    frames = split_frames(x.astype(np.float32, copy=False), window=window, hop=hop)
    power = np.empty((*frames.shape[:2], window // 2 + 1), np.float32)
    step = max(1, SAMPLES_PER_BLOCK // (frames.shape[1] * window))
    for start in range(0, len(x), step):
        windowed = np.multiply(
            frames[start : start + step], _make_hamming_window(window), order="C"
        )
        block = power[start : start + step].reshape(-1, power.shape[2])
        np.square(np.abs(_compute_rfft(windowed.reshape(-1, window)), out=block), out=block)
    return power.mT


@cache
def _make_hamming_window(window: int) -> np.ndarray:
    return np.hamming(window).astype(np.float32)


def split_frames(x: np.ndarray, *, window: int, hop: int) -> np.ndarray:
    """Return a view (n, times, window) of every whole frame of `x` (n, samples), unpadded."""
    if window > x.shape[-1]:
        raise MotordiagError(
            f"window: a frame of {window} samples does not fit a segment of {x.shape[-1]}. "
            "Shorten the transform's window or lengthen the segments."
        )
    return sliding_window_view(x, window, axis=-1)[:, ::hop]


def _compute_rfft(rows: np.ndarray) -> np.ndarray:
    """Return `numpy.fft.rfft` of float32 rows, computed by OpenCV's faster transform."""
    count, length = rows.shape
    parts = np.zeros((count, length // 2 * 2 + 2), np.float32)
    cv2.dft(rows, dst=parts[:, 1 : length + 1], flags=cv2.DFT_ROWS)
    # OpenCV leaves out the imaginary part of the first bin, which is zero.
    parts[:, 0], parts[:, 1] = parts[:, 1], 0
    return parts.view(np.complex64)


FSST_FRAMES_PER_BLOCK = 128  # keeps the intermediate arrays in the processor's cache


def compute_fsst(x: np.ndarray, *, window: int, beta: float, hop: int) -> np.ndarray:
    """Return the power (n, window // 2 + 1, times) of `x` (n, samples) under a Kaiser window.

    Each STFT coefficient V moves to the bin of its instantaneous frequency, f − Im(V' / V) / 2π,
    where V' is the STFT under the window's derivative.
    """
    frames = split_frames(x.astype(np.float32, copy=False), window=window, hop=hop)
    bins, middle = np.arange(window // 2 + 1), window // 2
    taper = np.kaiser(2 * middle + 1, beta)[:window].astype(np.float32)
    derivative = np.fft.irfft(1j * bins * np.fft.rfft(taper), window).astype(np.float32)
    # Coefficients add up in phase only if time is counted from the middle of the frame.
    centring = np.exp(2j * np.pi * bins * middle / window).astype(np.complex64)
    power = np.empty((*frames.shape[:2], len(bins)), np.float32)
    for image, segments in zip(power, frames, strict=True):
        for start in range(0, len(segments), FSST_FRAMES_PER_BLOCK):
            block = slice(start, start + FSST_FRAMES_PER_BLOCK)
            stft = _compute_rfft(segments[block] * taper)
            targets = _compute_instantaneous_bins(stft, _compute_rfft(segments[block] * derivative))
            np.square(np.abs(_sum_into_bins(stft * centring, targets)), out=image[block])
    return power.mT


def _compute_instantaneous_bins(stft: np.ndarray, derivative_stft: np.ndarray) -> np.ndarray:
    bins = np.arange(stft.shape[1], dtype=np.float32)
    energy = np.abs(stft) ** 2 + np.finfo(np.float32).tiny
    frequency = bins - (derivative_stft * stft.conj()).imag / energy
    # A real signal's spectrum is mirrored at zero.
    return np.asarray(np.rint(np.abs(frequency).clip(0, bins[-1])).astype(np.intp))


def _sum_into_bins(coefficients: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sums = np.zeros_like(coefficients)
    row_starts = np.arange(0, sums.size, sums.shape[1])[:, None]
    np.add.at(sums.ravel(), (targets + row_starts).ravel(), coefficients.ravel())
    return sums


MUSIC_FRAMES_PER_BLOCK = 64  # bounds the memory that the snapshots need


def compute_music(x: np.ndarray, *, window: int, hop: int, order: int, grid: int) -> np.ndarray:
    """Return the pseudospectrum (n, grid // 2 + 1, times) of the frames of `x` (n, samples).

    `order` is the size of the signal subspace, two per real tone, and snapshots are twice as
    long. They are used forwards and backwards. `grid` points span the whole sample rate.
    """
    if 2 * order >= window:
        raise MotordiagError(
            f"order: MUSIC of order {order} needs a window above {2 * order} samples, "
            f"not {window}. Lower the order or lengthen the window."
        )
    frames = split_frames(x, window=window, hop=hop)
    phase = 2 * np.pi * np.outer(np.arange(order) + 0.5, np.fft.rfftfreq(grid))
    steering = np.sqrt(2) * np.array([np.cos(phase), np.sin(phase)])
    power = np.empty((*frames.shape[:2], grid // 2 + 1), np.float32)
    for image, segments in zip(power, frames, strict=True):
        for start in range(0, len(segments), MUSIC_FRAMES_PER_BLOCK):
            block = slice(start, start + MUSIC_FRAMES_PER_BLOCK)
            projection = _compute_noise_subspace(segments[block], order) @ steering
            distance = np.einsum("thvf,thvf->tf", projection, projection)
            image[block] = 1 / (distance + np.finfo(float).eps)
    return power.mT


def _compute_noise_subspace(frames: np.ndarray, order: int) -> np.ndarray:
    """Return eigenvectors as rows (times, 2, order, order), zero for the signal subspace.

    Each eigenvector of a forward-backward covariance is even or odd about its middle, so two
    problems of half the size give them all, each as its second half.
    """
    snapshots = np.ascontiguousarray(sliding_window_view(frames.astype(float), 2 * order, axis=-1))
    half = np.eye(order)
    even_and_odd = np.array([np.vstack([sign * half[::-1], half]) for sign in (1, -1)])
    covariance = (snapshots.mT @ snapshots)[:, None]
    values, vectors = np.linalg.eigh(even_and_odd.mT @ covariance @ even_and_odd)
    ranks = values.reshape(len(frames), -1).argsort().argsort().reshape(values.shape)
    return np.asarray(vectors.mT * (ranks < order)[..., None])

"""From time-frequency power to the network's input image, in colour, in grey or as its DOST.

The DOST is the two-dimensional discrete orthonormal Stockwell transform.
"""

from functools import cache
from typing import Literal

import cv2
import numpy as np

from motordiag.errors import MotordiagError


def compute_dost(images: np.ndarray) -> np.ndarray:
    """Return the complex DOST of `images` (..., height, width), with zero frequency centred.

    The shape is unchanged. Both sides must be powers of two.
    """
    height, width = images.shape[-2:]
    return np.asarray(
        _make_dost_basis(height) @ images.astype(np.complex64) @ _make_dost_basis(width).T
    )


def invert_dost(coefficients: np.ndarray) -> np.ndarray:
    """Return the real images (..., height, width) whose DOST is `coefficients`."""
    height, width = coefficients.shape[-2:]
    return np.asarray(
        (_make_dost_basis(height).conj().T @ coefficients @ _make_dost_basis(width).conj()).real
    )


@cache
def _make_dost_basis(size: int) -> np.ndarray:
    """Return the 1-D DOST matrix: a unitary FFT, then its inverse inside each dyadic band."""
    if size < 2 or size.bit_count() != 1:
        raise MotordiagError(f"size: the DOST needs a power of two, such as 64, not {size}.")
    octaves = [2**power for power in range(size.bit_length() - 2)]
    widths = [1, *reversed(octaves), 1, *octaves]
    spectrum = np.fft.fftshift(np.fft.fft(np.eye(size), norm="ortho"), axes=0)
    bands = np.split(spectrum, np.cumsum(widths)[:-1])
    return np.vstack([np.fft.ifft(band, axis=0, norm="ortho") for band in bands], dtype="complex64")


_LEVELS = np.arange(256, dtype=np.uint8)
PARULA = cv2.applyColorMap(_LEVELS, cv2.COLORMAP_PARULA).reshape(256, 3)[:, ::-1]
# The weights of MATLAB's rgb2gray.
PARULA_GREY = np.rint(PARULA @ [0.298936, 0.587043, 0.114021]).astype(np.uint8)


def render_images(
    power: np.ndarray,
    *,
    size: int,
    range_db: float,
    image: Literal["rgb", "grey", "dost"],
    rendering: Literal["real", "magnitude", "log"],
    clip: float,
) -> np.ndarray:
    """Return uint8 images (n, size, size, 3 or 1) of `power` (n, frequencies, times).

    Low frequencies are at the bottom, and the colours span `range_db` below each image's own peak.
    Grey is made from the colours, and the DOST from grey on a scale of 0 to 1. `rendering` shows
    its real part within ±`clip`, its magnitude up to `clip`, or that in dB over `range_db`.
    """
    resized = np.array([_resize(item, size)[::-1] for item in power])
    levels = _quantise(_scale_decibels(resized, range_db))
    if image == "rgb":
        return PARULA.take(levels, axis=0)
    grey = PARULA_GREY.take(levels)
    if image == "grey":
        return grey[..., None]
    coefficients = compute_dost(grey / np.float32(255))
    if rendering == "real":
        fractions = (coefficients.real / clip + 1) / 2
    elif rendering == "magnitude":
        fractions = np.abs(coefficients) / clip
    else:
        fractions = _scale_decibels(np.abs(coefficients) ** 2, range_db)
    return _quantise(fractions)[..., None]


def _resize(power: np.ndarray, size: int) -> np.ndarray:
    # One axis at a time: OpenCV stops averaging areas when either axis grows.
    by_time = cv2.resize(power.T, (len(power), size), interpolation=cv2.INTER_AREA)
    return cv2.resize(by_time, (size, size), interpolation=cv2.INTER_AREA).T


def _scale_decibels(power: np.ndarray, range_db: float) -> np.ndarray:
    """Return 1 at each image's peak and 0 at `range_db` below it. Zero power is below 0."""
    tiny = np.finfo(np.float32).tiny
    peak = power.max(axis=(1, 2), keepdims=True)
    return np.asarray(1 + 10 / range_db * np.log10(power / (peak + tiny) + tiny))


def _quantise(fractions: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(255 * fractions.clip(0, 1)).astype(np.uint8))

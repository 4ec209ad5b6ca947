"""Infrared frames of a motor that drives a gearbox and a generator."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

HEIGHT, WIDTH = 240, 320
SPAN_C = (20.0, 50.0)
AMBIENT_C = 22.0
NOISE_C = 0.15

# Variation between runs, as standard deviations.
AMBIENT_SIGMA_C = 0.4
LOAD_SIGMA = 0.04  # of the logarithm of all rises together
SOURCE_SIGMA = 0.08  # of the logarithm of each
CAMERA_SHIFT = 4  # pixels
CAMERA_ZOOM = 0.02
CAMERA_JITTER = 0.7  # pixels, from frame to frame


class HeatSource(NamedTuple):
    """A warm area: its centre and half-sizes in pixels, and its rise over ambient in °C."""

    x: float
    y: float
    half_width: float
    half_height: float
    rise_c: float
    exponent: int = 2  # 2 is a Gaussian; higher values give sharper edges


DRIVE_TRAIN = (
    HeatSource(80, 125, 52, 40, 13, exponent=8),  # motor
    HeatSource(80, 78, 16, 10, 7, exponent=8),  # terminal box
    HeatSource(150, 125, 22, 8, 6, exponent=8),  # coupling
    HeatSource(195, 120, 27, 36, 8, exponent=8),  # gearbox
    HeatSource(265, 128, 32, 27, 6, exponent=8),  # generator
    HeatSource(160, 182, 140, 10, 2, exponent=8),  # bed
)


def simulate_thermal_frames(
    fault: Sequence[HeatSource],
    *,
    supply_hz: float,
    frames: int,
    warm_up: float,
    seed: Sequence[int],
) -> Iterator[np.ndarray]:
    """Yield each frame as uint8 (1, HEIGHT, WIDTH), with levels 0 to 255 covering `SPAN_C`.

    The temperature rises during the first `warm_up` frames, and is steady afterwards.
    """
    rng = np.random.default_rng(seed)
    sources = [*DRIVE_TRAIN, *fault]
    load = np.sqrt(supply_hz / 60) * rng.lognormal(sigma=LOAD_SIGMA)
    gains = load * rng.lognormal(sigma=SOURCE_SIGMA, size=len(sources))
    ambient = rng.normal(AMBIENT_C, AMBIENT_SIGMA_C)
    shift, zoom = rng.normal(0, CAMERA_SHIFT, 2), rng.lognormal(sigma=CAMERA_ZOOM)
    for frame in range(frames):
        # Four time constants, 98% of the rise, have passed when the warm-up ends.
        rise_fraction = 1 - np.exp(-4 * frame / warm_up) if warm_up else 1
        x, y = (
            (np.arange(size) - size / 2) / zoom + size / 2 + rng.normal(offset, CAMERA_JITTER)
            for size, offset in zip((WIDTH, HEIGHT), shift, strict=True)
        )
        rise = sum(
            gain * _compute_rise(source, x, y) for gain, source in zip(gains, sources, strict=True)
        )
        celsius = rng.normal(ambient + rise_fraction * rise, NOISE_C)
        yield np.array([np.interp(celsius, SPAN_C, (0, 255)).round()], dtype=np.uint8)


def _compute_rise(source: HeatSource, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    horizontal = np.exp(-(((x - source.x) / source.half_width) ** source.exponent))
    vertical = np.exp(-(((y - source.y) / source.half_height) ** source.exponent))
    return np.outer(source.rise_c * vertical, horizontal)

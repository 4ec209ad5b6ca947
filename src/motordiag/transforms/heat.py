"""Infrared frames: relevant heating areas, heat above ambient, and camera noise and blur."""

import cv2
import numpy as np
from scipy.special import ndtr

NOISE_TILE_SIZE = 16  # pixels a side

# The mean of max(0, z + unit Gaussian noise) for each z, to correct for clipping at level 0.
_Z_SCORES = np.linspace(-3, 5, 161)
_CLIPPED_MEANS = _Z_SCORES * ndtr(_Z_SCORES) + np.exp(-(_Z_SCORES**2) / 2) / np.sqrt(2 * np.pi)


def compute_heating_area_steps(
    frame: np.ndarray, *, alpha: float, seed_size: int
) -> dict[str, np.ndarray]:
    """Return each step from a frame to its relevant heating areas, all uint8 (height, width).

    `mask` holds the pixels at or above `alpha` times the frame's maximum. `seed` is its erosion by
    a square of `seed_size` pixels, `reconstruction` the seed's dilation inside the mask, and
    `result` the frame with zeros elsewhere.
    """
    mask = frame >= int(np.ceil(alpha * int(frame.max())))
    seed = cv2.erode(mask.view(np.uint8), np.ones((seed_size, seed_size), np.uint8))
    # Reconstruction by dilation keeps exactly the 8-connected components that hold a seed pixel.
    count, components = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    component_levels = np.zeros(count, np.uint8)
    component_levels[components[seed.view(bool)]] = 255
    reconstruction = component_levels.take(np.asarray(components))
    return {
        "frame": frame,
        "mask": mask * np.uint8(255),
        "seed": seed * np.uint8(255),
        "reconstruction": reconstruction,
        "result": frame & reconstruction,
    }


def extract_heating_areas(frames: np.ndarray, *, alpha: float, seed_size: int) -> np.ndarray:
    """Return uint8 `frames` (n, height, width) with zeros outside their relevant heating areas."""
    areas = np.empty_like(frames)
    for area, frame in zip(areas, frames, strict=True):
        area[:] = compute_heating_area_steps(frame, alpha=alpha, seed_size=seed_size)["result"]
    return areas


def describe_areas(areas: np.ndarray) -> dict[str, np.ndarray]:
    """Return the size, position, shape and intensity (n,) of the nonzero pixels of each frame.

    `areas` is (n, height, width). Lengths are in pixels and intensities in levels. An empty frame
    gives zeros.
    """
    rows = [_describe_area(area) for area in areas]
    return {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}


def _describe_area(area: np.ndarray) -> dict[str, float]:
    moments = cv2.moments(area, binaryImage=True)
    pixel_count = max(moments["m00"], 1)
    _, _, width, height = cv2.boundingRect(area)
    covariance = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    minor, major = np.linalg.eigvalsh(covariance).clip(0)
    return {
        "area": moments["m00"],
        "centre_x": moments["m10"] / pixel_count,
        "centre_y": moments["m01"] / pixel_count,
        "width": width,
        "height": height,
        "eccentricity": np.sqrt(1 - minor / major) if major else 0,
        "mean_level": area.sum() / pixel_count,
        "max_level": area.max(),
    }


def estimate_noise_std(frame: np.ndarray) -> float:
    """Return the standard deviation in levels of the noise in a frame (height, width).

    It uses only the pixels above each tile's median, which are never clipped at level 0.
    """
    size = NOISE_TILE_SIZE
    rows, columns = (max(1, length // size) for length in frame.shape)
    tiles = cv2.resize(frame, (columns * size, rows * size), interpolation=cv2.INTER_NEAREST)
    tiles = tiles.reshape(rows, size, columns, size).swapaxes(1, 2).reshape(-1, size**2)
    excess = np.maximum(tiles - np.median(tiles, axis=1, keepdims=True), 0)
    return float(np.sqrt(2 * np.median(np.square(excess).mean(axis=1))))


def compute_heat_above_ambient(frame: np.ndarray, *, cells: int, smoothing: float) -> np.ndarray:
    """Return a heat map (rows, `cells`) in levels above its median, which is taken as ambient.

    Averaging into cells, and a Gaussian of `smoothing` cells, remove noise and hide blur. Noise
    that was clipped at level 0 would bias cold cells upwards, so that bias is subtracted.
    """
    height, width = frame.shape
    size = (cells, max(1, round(cells * height / width)))
    means: np.ndarray = cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    means = cv2.GaussianBlur(means, (0, 0), smoothing).astype(float)
    if noise_std := estimate_noise_std(frame):
        means += noise_std * np.interp(
            means / noise_std, _CLIPPED_MEANS, _Z_SCORES - _CLIPPED_MEANS
        )
    return np.asarray(means - np.median(means))


def compute_peak_heat(heat: np.ndarray, *, fraction: float) -> float:
    """Return the mean of the hottest `fraction` of a heat map, in its unit."""
    return float(heat[heat >= np.quantile(heat, 1 - fraction)].mean())


def sample_heat_grid(
    heat: np.ndarray, weights: np.ndarray, *, size: int, half_width: float
) -> np.ndarray:
    """Return a heat map resampled on a grid (size, size) that is centred on the machine.

    `weights` has the shape of `heat`, and is the degree to which each cell belongs to the machine.
    The grid spans `half_width` standard deviations of those weights to each side of their centroid.
    """
    weights = weights + 1e-9  # a uniform frame has none
    offsets = np.linspace(-half_width, half_width, size)
    coordinates = []
    for profile in (weights.sum(axis=0), weights.sum(axis=1)):
        indices = np.arange(len(profile))
        centre = np.average(indices, weights=profile)
        std = np.sqrt(np.average((indices - centre) ** 2, weights=profile))
        coordinates.append(centre + offsets * std)
    x, y = np.array(np.meshgrid(*coordinates), np.float32)
    return cv2.remap(heat, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def perturb_frames(
    frames: np.ndarray, rng: np.random.Generator, *, sigma: float, mean: float, blur: int
) -> np.ndarray:
    """Return uint8 `frames` (n, height, width) blurred, and then with Gaussian noise added.

    `blur` is the kernel size in pixels, or 0 for none. `sigma` and `mean` are in levels.
    """
    perturbed = np.empty_like(frames)
    for output, frame in zip(perturbed, frames, strict=True):
        blurred = cv2.GaussianBlur(frame, (blur, blur), 0) if blur else frame
        noise = sigma * rng.standard_normal(frame.shape, np.float32) if sigma else 0
        output[:] = np.rint(blurred.astype(np.float32) + mean + noise).clip(0, 255)
    return perturbed

"""The signature features of infrared frames."""

import numpy as np

from motordiag.layout import Facts, FrameLayout
from motordiag.studies.methods.parameters import FrameFeatureParams
from motordiag.transforms.heat import (
    compute_heat_above_ambient,
    compute_peak_heat,
    sample_heat_grid,
)


def get_feature_names(layout: FrameLayout, params: FrameFeatureParams) -> tuple[str, ...]:
    """Return the name of each column of `featurize`. Stored models select columns by name."""
    numbers = range(1, params.grid + 1)
    grid = (f"heat/share at row {row}, column {column}" for row in numbers for column in numbers)
    return ("heat/peak above ambient", *grid)


def featurize(
    windows: np.ndarray, layout: FrameLayout, facts: Facts, params: FrameFeatureParams
) -> np.ndarray:
    """Return float32 (n, 1 + grid²) for uint8 frames (n, height, width).

    A row is the logarithm of the peak heat in levels, then the grid in fractions of that peak.
    """
    return np.array([_featurize_frame(frame, params) for frame in windows], dtype=np.float32)


def compute_heat_maps(
    frame: np.ndarray, params: FrameFeatureParams
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return a frame's heat map (rows, cells), its grid (grid, grid) and its peak, in levels."""
    heat = compute_heat_above_ambient(frame, cells=params.cells, smoothing=params.smoothing)
    peak = compute_peak_heat(heat, fraction=params.peak_fraction)
    # Less than one level is indistinguishable from a uniform frame.
    weights = np.interp(heat / max(1.0, peak), params.body_ramp, (0, 1))
    grid = sample_heat_grid(heat, weights, size=params.grid, half_width=params.grid_half_width)
    return heat, grid, peak


def _featurize_frame(frame: np.ndarray, params: FrameFeatureParams) -> np.ndarray:
    _, grid, peak = compute_heat_maps(frame, params)
    # Dividing by the peak alone would amplify the noise of a machine that is barely warm.
    scale = peak + params.faint
    return np.append(np.log(scale), grid / scale)

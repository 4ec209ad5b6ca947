"""The input range check: whether a recording's profile lies within that of the training data.

A profile is a few class-independent measures of each window, such as its level. Stored models
hold ranges of these measures, so changing one needs a new format version.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from motordiag.arrays import ArrayLike, MemmapArray
from motordiag.config import Margin, ProfileParams, RangeCheckParams
from motordiag.layout import FrozenModel, Kind
from motordiag.transforms.windowing import FrameWindowing, SignalWindowing, Windowing

# The columns of each measure in a profile, in the order in which they are checked.
MEASURES: dict[Kind, dict[str, slice]] = {
    "signal": {
        "stuck": slice(0, 1),
        "level": slice(1, 2),
        "lines": slice(2, 3),
        "beyond_hum": slice(3, 4),
        "flatness": slice(4, 5),
        "floor": slice(5, 6),
        "shape": slice(6, None),
    },
    "frames": {"contrast": slice(0, 1), "scene": slice(2, None), "background": slice(1, 2)},
    "features": {"level": slice(None)},
}
MAX_WINDOWS_PER_CLASS = 20_000  # enough for a quantile, and bounds the memory
# Octave edges, as fractions of the Nyquist frequency. Above the last, anti-alias filters differ.
OCTAVE_EDGES = np.append(0, 0.8 / 2.0 ** np.arange(8, -1, -1))
MIN_RELATIVE_POWER = 1e-6  # of the mean power; rounding the samples may remove anything weaker
# Bins on each side of a peak that belong to it, and the further ones that measure its floor.
PEAK_HALF_WIDTH, FLOOR_BINS = 2, 12
# Frames are averaged to grids so coarse that noise and blur hardly change them.
CONTRAST_GRID, SCENE_GRID = (16, 12), (8, 6)
MIN_CONTRAST = 0.01  # levels; keeps the measures of a blank frame finite


class RangeViolation(NamedTuple):
    """A measure that lies beyond its margin."""

    measure: str
    channel: int
    distance: float  # from the training range, in the measure's unit; negative below it


class InputRangeCheck(FrozenModel):
    """The range (channels, measures) of the training profiles, and the margins around it."""

    low: list[list[float]]
    high: list[list[float]]
    margins: dict[str, Margin]

    @classmethod
    def fit(
        cls,
        profiles: ArrayLike,
        window_indices: np.ndarray,
        targets: np.ndarray,
        params: RangeCheckParams,
    ) -> Self:
        """Fit to `profiles[window_indices]`, trimming each class apart so that a rare one stays."""
        bounds = []
        for target in np.unique(targets):
            members = window_indices[targets == target]
            sample = profiles[members[:: -(-len(members) // MAX_WINDOWS_PER_CLASS)]].astype(float)
            bounds.append(np.quantile(sample, [params.trim, 1 - params.trim], axis=0).round(4))
        return cls(
            low=np.min(bounds, axis=(0, 1)).tolist(),
            high=np.max(bounds, axis=(0, 1)).tolist(),
            margins=params.model_dump(exclude=set(RangeCheckParams.model_fields)),
        )

    def find_violation(self, profiles: np.ndarray, kind: Kind) -> RangeViolation | None:
        """Return the first measure whose mean over a recording's `profiles` exceeds its margin.

        A measure of several values, such as a shape, counts by their root mean square.
        """
        mean = profiles.mean(axis=0, dtype=float)
        distances = mean - mean.clip(self.low, self.high)
        for measure, columns in MEASURES[kind].items():
            part, (below, above) = distances[:, columns], self.margins[measure]
            excess = np.mean((part / np.where(part < 0, below, above)) ** 2, axis=1)
            if excess.max() > 1:
                worst = part[excess.argmax()]
                distance = np.copysign(np.sqrt(np.mean(worst**2)), worst.sum())
                return RangeViolation(measure, int(excess.argmax()), float(distance))
        return None


def open_profiles(directory: Path) -> MemmapArray:
    """Return the profiles that the `preprocess` or `featurize` stage keeps in `directory`."""
    return MemmapArray(directory / "profiles.npy")


def embed_profiles(profiles: np.ndarray, kind: Kind, gain: float = 1) -> np.ndarray:
    """Return what `profiles` (windows, channels, measures) add to an embedding: (windows, columns).

    They give a network the level and the spectrum that its images hide. Frames and tables add
    nothing. The result is that of a signal multiplied by `gain`.
    """
    if kind != "signal":
        return np.empty((len(profiles), 0), np.float32)
    measures, scaled = MEASURES[kind], profiles.copy()
    for name in ("level", "floor"):
        scaled[..., measures[name]] += 20 * np.log10(gain)
    return scaled[..., measures["stuck"].stop :].reshape(len(profiles), -1)


def compute_profiles(recording: ArrayLike, windowing: Windowing) -> Iterator[np.ndarray]:
    """Yield the profiles (windows, channels, measures) of all windows, a block at a time."""
    match windowing:
        case SignalWindowing(source, params):
            # A study's own scaling would hide the level, so the base class cuts the windows.
            for block in SignalWindowing(source, params).iter_windows(recording):
                yield _profile_signals(block, windowing.sample_rate, params.profile)
        case FrameWindowing():
            for block in windowing.iter_windows(recording):
                yield np.array([[_profile_frame(frame)] for frame in block])
        case _:
            for block in windowing.iter_windows(recording):
                yield 20 * np.log10(np.abs(block[:, None]) + 1e-15)


def _profile_frame(frame: np.ndarray) -> np.ndarray:
    import cv2

    cells = cv2.resize(frame.astype(np.float32), CONTRAST_GRID, interpolation=cv2.INTER_AREA)
    contrast = cells.std() + MIN_CONTRAST
    scene = cv2.resize((cells - cells.mean()) / contrast, SCENE_GRID, interpolation=cv2.INTER_AREA)
    return np.hstack([20 * np.log10(contrast), np.quantile(cells, 0.25), scene.ravel()])


def _profile_signals(block: np.ndarray, sample_rate: float, params: ProfileParams) -> np.ndarray:
    size = block.shape[-1]
    stuck = (block[..., 1:] == block[..., :-1]).mean(axis=-1)
    centred = block - block.mean(axis=-1, keepdims=True, dtype=float)
    level = _power_to_db(np.mean(centred**2, axis=-1))
    edges = np.unique(np.ceil(OCTAVE_EDGES * size / 2).astype(int).clip(min=1))
    power = np.abs(np.fft.rfft(centred * np.hanning(size))[..., 1 : edges[-1]]) ** 2 + 1e-30
    power = power / power.mean(axis=-1, keepdims=True) + MIN_RELATIVE_POWER
    shape = np.add.reduceat(power, edges[:-1] - 1, axis=-1) / np.diff(edges)
    spectrum_db = _power_to_db(power)
    flatness = spectrum_db.mean(axis=-1)
    prominence = _compute_prominence(spectrum_db)
    is_mains = _mark_mains_bins(spectrum_db.shape[-1], sample_rate / size, params)
    # The highest peak of noise of any colour, which a line must exceed.
    noise_db = _power_to_db(np.exp(np.euler_gamma) * np.log(prominence.shape[-1]))
    lines = [
        np.log2(np.maximum(peaks.max(axis=-1) - noise_db, params.min_line_db))
        for peaks in (prominence, np.where(is_mains, -np.inf, prominence))
    ]
    return np.dstack([stuck, level, *lines, flatness, level + flatness, _power_to_db(shape)])


def _compute_prominence(spectrum_db: np.ndarray) -> np.ndarray:
    """Return each bin's dB above the floor on its higher side, so that a slope is no peak."""
    bin_count, half_width = spectrum_db.shape[-1], PEAK_HALF_WIDTH + FLOOR_BINS
    sums = np.pad(spectrum_db, [(0, 0), (0, 0), (half_width + 1, half_width)], "edge").cumsum(-1)
    means = (sums[..., FLOOR_BINS:] - sums[..., :-FLOOR_BINS]) / FLOOR_BINS
    floor_db: np.ndarray = np.maximum(means[..., :bin_count], means[..., -bin_count:])
    return np.asarray(spectrum_db - floor_db)


@cache
def _mark_mains_bins(bin_count: int, step_hz: float, params: ProfileParams) -> np.ndarray:
    mains_hz = np.outer(params.mains_hz, np.arange(1, params.mains_harmonics + 1)).ravel()
    distances = np.abs(np.arange(1, bin_count + 1)[:, None] * step_hz - mains_hz)
    return (distances - params.mains_tolerance * mains_hz).min(axis=1) <= PEAK_HALF_WIDTH * step_hz


def _power_to_db(power: np.ndarray) -> np.ndarray:
    return np.asarray(10 * np.log10(power + 1e-30))

"""Fit the out-of-distribution detector, and set its limits on held-out recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from motordiag.config import NoveltyParams
from motordiag.models.novelty import (
    FeatureBlock,
    NoveltyDetector,
    PrototypeModel,
    SpeedRange,
    combine_blocks,
    compute_squared_distances,
)

# These bound the size of the stored detector and the time to fit it.
MAX_PROTOTYPES_PER_CLASS = 24
MAX_COMPONENTS = 32
MAX_COVARIANCE_ROWS = 256
KMEANS_ITERATIONS = 5
# The noise of the windows dominates the covariance. This fraction of each recording's offset from
# its class is added, which defines the covariance where a recording has a single window.
RECORDING_OFFSET_WEIGHT = 0.1
MIN_RELATIVE_DEVIATION = 1e-3  # of a column's, for one that is constant within each class
MIN_DISTANCE = 1e-3  # keeps the scales positive where validation rows equal training rows
MIN_LOG_SPEED_DEVIATION = 0.05  # speeds that differ less, as through slip, give no reliable slope


@dataclass(frozen=True)
class EmbeddedWindows:
    """Windows in the order of their recordings. Every array has one row per window."""

    embeddings: np.ndarray  # (windows, columns)
    targets: np.ndarray  # class indices
    recordings: np.ndarray  # ascending; windows that `diagnose` would average share a value
    log_speeds: np.ndarray

    def select(self, indices: np.ndarray) -> Self:
        """Return the windows at `indices`, or where that mask is set."""
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def average(self, max_windows: int | None = None) -> Self:
        """Return the mean of each recording, or of each run of `max_windows` within it.

        A shorter remainder is dropped, unless it is the whole recording.
        """
        size = max_windows or len(self.recordings)
        positions = np.arange(len(self.recordings)) - self.recordings.searchsorted(self.recordings)
        starts = np.flatnonzero(positions % size == 0)
        counts = np.diff(starts, append=len(positions))
        means = np.add.reduceat(self.embeddings, starts, dtype=float) / counts[:, None]
        averaged = type(self)(
            means, self.targets[starts], self.recordings[starts], self.log_speeds[starts]
        )
        return averaged.select((counts == size) | (positions[starts] == 0))


def fit_detector(
    training: EmbeddedWindows,
    splits: Sequence[tuple[EmbeddedWindows, EmbeddedWindows]],
    blocks: dict[str, np.ndarray],
    params: NoveltyParams,
    *,
    class_count: int,
    is_independent: bool,
) -> NoveltyDetector:
    """Fit prototypes to `training`, with limits from the (training, validation) `splits`.

    `blocks` gives each block's column indices by name. `is_independent` tells whether the
    validation windows come from other recordings than the training windows. If not, they
    understate how recordings differ, and `params.min_separation` bounds the limits from below.
    """
    folds = [(fit_prototypes(part, blocks, params), validation) for part, validation in splits]

    def compute_distances(max_windows: int | None) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each fold's distances (rows, blocks) and targets (rows,) of known classes."""
        results = []
        for model, validation in folds:
            means = validation.average(max_windows)
            distances = model.compute_distances(means.embeddings, means.log_speeds, means.targets)
            is_known = np.isfinite(distances).all(axis=1)
            results.append((distances[is_known].clip(min=MIN_DISTANCE), means.targets[is_known]))
        return results

    whole = compute_distances(None)
    all_distances, all_targets = map(np.concatenate, zip(*whole, strict=True))
    scales = _fit_scales(all_distances, all_targets, class_count, params)
    # One unusual group, such as the only one without load, would raise the limit beyond any fault.
    medians = np.array([np.median(combine_blocks(d / scales[y])) for d, y in whole])
    typical_folds = np.flatnonzero(medians <= params.max_group_ratio * np.median(medians))
    recording_count = sum(len(whole[index][1]) for index in typical_folds)
    margin = params.margin + params.small_sample_margin / recording_count

    def compute_limit(max_windows: int) -> float:
        results = compute_distances(max_windows)
        scores = [combine_blocks(d / scales[y]) for d, y in map(results.__getitem__, typical_folds)]
        return float(margin * np.quantile(np.concatenate(scores), params.quantile))

    longest = max(np.unique_counts(part.recordings).counts.max() for _, part in splits)
    window_counts = np.unique(np.minimum(2 ** np.arange(int(longest).bit_length() + 1), longest))
    limits = np.maximum.accumulate([compute_limit(n) for n in window_counts[::-1]])[::-1]
    model = fit_prototypes(training, blocks, params)
    if not is_independent:
        limits = limits.clip(
            min=params.min_separation * _measure_separation(model, training, scales)
        )
    return NoveltyDetector(
        model=model, scales=scales, window_counts=window_counts, limits=limits, params=params
    )


def fit_prototypes(
    windows: EmbeddedWindows, blocks: dict[str, np.ndarray], params: NoveltyParams
) -> PrototypeModel:
    """Fit each of `blocks`, which gives column indices by name. All classes share one slope."""
    log_speeds = windows.log_speeds
    speeds = SpeedRange(
        low=log_speeds.min(),
        high=log_speeds.max(),
        mean=log_speeds.mean(),
        variance=log_speeds.var() + MIN_LOG_SPEED_DEVIATION**2,
        leverage=params.leverage,
    )
    fitted = (_fit_block(*block, windows, speeds, params.shrinkage) for block in blocks.items())
    return PrototypeModel(speeds=speeds, blocks=tuple(fitted))


def _fit_block(
    name: str, columns: np.ndarray, windows: EmbeddedWindows, speeds: SpeedRange, shrinkage: float
) -> FeatureBlock:
    values, offsets = windows.embeddings[:, columns].astype(float), windows.log_speeds - speeds.mean
    # Within classes, so that a class recorded at a speed of its own does not bias the slope.
    within = offsets - _broadcast_means(offsets[:, None], windows.targets)[:, 0]
    slope = within @ values / (within @ within + len(within) * MIN_LOG_SPEED_DEVIATION**2)
    detrended = values - np.outer(offsets, slope)
    recording_means = _broadcast_means(detrended, windows.recordings)
    class_means = _broadcast_means(detrended, windows.targets)
    residuals = detrended - recording_means
    residuals += RECORDING_OFFSET_WEIGHT * (recording_means - class_means)
    variance = np.mean(residuals**2, axis=0) + MIN_RELATIVE_DEVIATION**2 * values.var(axis=0)
    variance += _compute_speed_variance(values - _broadcast_means(values, windows.targets), within)
    scale = np.sqrt(np.where(np.ptp(values, axis=0) > 0, variance, max(variance.mean(), 1e-12)))

    sample = residuals[:: -(-len(residuals) // MAX_COVARIANCE_ROWS)] / scale
    _, singular_values, axes = np.linalg.svd(sample, full_matrices=False)
    eigenvalues = singular_values[:MAX_COMPONENTS] ** 2 / len(sample)
    weights = np.sqrt(1 - np.sqrt(shrinkage / (eigenvalues + shrinkage)))
    block = FeatureBlock(
        name=name,
        columns=columns,
        centre=detrended.mean(axis=0),
        slope=slope,
        scale=scale,
        components=weights[:, None] * axes[:MAX_COMPONENTS],
        prototypes=np.empty((0, len(columns))),
        prototype_classes=np.empty(0, int),
    )
    means = windows.average()
    whitened = block.whiten(means.embeddings, means.log_speeds - speeds.mean)
    classes = np.unique(means.targets)
    prototypes = [_select_prototypes(whitened[means.targets == target]) for target in classes]
    labels = np.repeat(classes, [len(part) for part in prototypes])
    return FeatureBlock.model_validate(
        dict(block) | {"prototypes": np.concatenate(prototypes), "prototype_classes": labels}
    )


def _compute_speed_variance(deviations: np.ndarray, speed_deviations: np.ndarray) -> np.ndarray:
    """Return the variance (columns,) that an imprecise speed adds to columns that depend on it.

    Both arguments are deviations from the class means. Without this term, a column that is a
    function of the speed alone would be infinitely far off at any speed not seen in training.
    """
    tiny = np.finfo(np.float32).eps ** 2
    slope = speed_deviations @ deviations / (speed_deviations @ speed_deviations + tiny)
    explained = slope**2 * speed_deviations.var() / (deviations.var(axis=0) + tiny)
    return np.asarray(explained**2 * (slope * MIN_LOG_SPEED_DEVIATION) ** 2)


def _select_prototypes(points: np.ndarray) -> np.ndarray:
    """Return the mean of `points`, then the points or, if they are many, their k-means centres.

    The centres start at the farthest points, so that a rare operating point keeps one.
    """
    mean = points.mean(axis=0, keepdims=True)
    if len(points) < MAX_PROTOTYPES_PER_CLASS:
        return np.vstack([mean, points])
    centres = mean
    while len(centres) < MAX_PROTOTYPES_PER_CLASS - 1:
        farthest = compute_squared_distances(points, centres).min(axis=1).argmax()
        centres = np.vstack([centres, points[farthest]])
    for _ in range(KMEANS_ITERATIONS):
        clusters = compute_squared_distances(points, centres).argmin(axis=1)
        centres = np.array([points[clusters == k].mean(axis=0) for k in np.unique(clusters)])
    return np.vstack([mean, centres])


def _fit_scales(
    distances: np.ndarray, targets: np.ndarray, class_count: int, params: NoveltyParams
) -> np.ndarray:
    """Return (classes, blocks): each class's median distance, shrunk towards that of all."""
    pooled = np.median(distances, axis=0)
    scales = np.tile(pooled, (class_count, 1))
    for target, count in zip(*np.unique_counts(targets), strict=True):
        ratio = np.median(distances[targets == target], axis=0) / pooled
        scales[target] *= ratio ** (params.class_weight * (1 - 1 / count))
    return scales


def _measure_separation(
    model: PrototypeModel, windows: EmbeddedWindows, scales: np.ndarray
) -> float:
    """Return the median score of the training recordings against their nearest other class."""
    means, scores = windows.average(), []
    for target in np.unique(means.targets):
        classes = np.full(len(means.targets), target)
        distances = model.compute_distances(means.embeddings, means.log_speeds, classes)
        scores.append(
            np.where(means.targets == target, np.inf, combine_blocks(distances / scales[target]))
        )
    return float(np.median(np.min(scores, axis=0))) if len(scores) > 1 else 0.0


def _broadcast_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return `values` (rows, columns) with each row replaced by the mean of its group."""
    _, indices, counts = np.unique(groups, return_inverse=True, return_counts=True)
    grouped = values[np.argsort(indices, kind="stable")]
    sums = np.add.reduceat(grouped, counts.cumsum() - counts)
    return np.asarray((sums / counts[:, None])[indices])

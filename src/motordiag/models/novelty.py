"""Out-of-distribution detection: the Mahalanobis distance from a recording to a class's prototypes.

A recording is represented by the mean embedding of its windows. Diagnosis imports this module, so
it needs only NumPy. Stored models hold these records, so changing a formula needs a new format.
"""

import base64
import io
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, PositiveFloat, model_validator

from motordiag.config import NoveltyParams
from motordiag.layout import FrozenModel

SPEED_GRID_SIZE = 17  # candidates within the training range, for a recording without a speed


def _decode_array(value: object) -> np.ndarray:
    if isinstance(value, str):
        value = np.lib.format.read_array(io.BytesIO(base64.b64decode(value)), allow_pickle=False)
    array = np.asarray(value)
    if array.dtype.kind not in "if" or not np.isfinite(array).all():
        raise ValueError("should be an array of finite numbers")
    return array.astype(np.int32 if array.dtype.kind == "i" else np.float32)


def _encode_array(array: np.ndarray) -> str:
    np.lib.format.write_array(buffer := io.BytesIO(), np.ascontiguousarray(array))
    return base64.b64encode(buffer.getvalue()).decode()


# An int32 or float32 array, which JSON holds as a `.npy` file in base64.
type StoredArray = Annotated[
    np.ndarray, PlainValidator(_decode_array), PlainSerializer(_encode_array)
]


class SpeedRange(FrozenModel):
    """The natural logarithm of the training recordings' speed. All 0 where it is not stated."""

    low: float
    high: float
    mean: float
    variance: PositiveFloat
    leverage: float  # weight of the squared standard score in the variance of a prediction

    def compute_inflation(self, log_speeds: np.ndarray) -> np.ndarray:
        """Return the factor by which a prediction interval widens away from the mean speed."""
        squared_scores = (log_speeds - self.mean) ** 2 / self.variance
        return np.asarray(np.sqrt(1 + self.leverage * squared_scores))


class FeatureBlock(FrozenModel):
    """One family of embedding columns, with its own covariance and prototypes."""

    name: str
    columns: StoredArray  # (width,) indices into the embedding
    centre: StoredArray  # (width,)
    slope: StoredArray  # (width,) change per unit of log speed
    scale: StoredArray  # (width,) standard deviation of the residuals
    # (components, width): the principal axes of the residuals, each scaled so that
    # I − componentsᵀ components is the inverse square root of the shrunk correlation matrix.
    components: StoredArray
    prototypes: StoredArray  # (prototypes, width), whitened
    prototype_classes: StoredArray  # (prototypes,)

    def whiten(self, embeddings: np.ndarray, speed_offsets: np.ndarray) -> np.ndarray:
        """Return (rows, width) for `embeddings` (rows, all columns), less the effect of speed.

        `speed_offsets` (rows,) are log speeds less their training mean. NaN counts as the mean.
        """
        residuals = embeddings[:, self.columns] - self.centre - np.outer(speed_offsets, self.slope)
        standardised = np.where(np.isnan(residuals), 0.0, residuals / self.scale).astype(float)
        return np.asarray(standardised - standardised @ self.components.T @ self.components)

    def compute_distances(
        self, embeddings: np.ndarray, speed_offsets: np.ndarray, class_indices: np.ndarray
    ) -> np.ndarray:
        """Return (rows,): the RMS difference to the nearest prototype of each row's class.

        It is infinite for a class without prototypes.
        """
        whitened = self.whiten(embeddings, speed_offsets)
        squares = compute_squared_distances(whitened, self.prototypes.astype(float))
        squares[class_indices[:, None] != self.prototype_classes] = np.inf
        return np.asarray(np.sqrt(squares.min(axis=1) / len(self.columns)))


class PrototypeModel(FrozenModel):
    """The training recordings of each class, as a function of speed."""

    speeds: SpeedRange
    blocks: tuple[FeatureBlock, ...]

    def compute_distances(
        self, embeddings: np.ndarray, log_speeds: np.ndarray, class_indices: np.ndarray
    ) -> np.ndarray:
        """Return (rows, blocks) for `embeddings` (rows, columns); the others are (rows,)."""
        offsets = log_speeds - self.speeds.mean
        distances = [b.compute_distances(embeddings, offsets, class_indices) for b in self.blocks]
        return np.asarray((distances / self.speeds.compute_inflation(log_speeds)).T)


class NoveltyScore(NamedTuple):
    """How far a recording lies from a class."""

    distance: float  # 1 is typical of a validation recording
    limit: float  # beyond which it is out of distribution
    block_name: str  # of the block that contributes most


class NoveltyDetector(FrozenModel):
    """A `PrototypeModel`, with the limits that the validation recordings gave."""

    model: PrototypeModel
    scales: StoredArray  # (classes, blocks): a validation recording's typical distance
    # The mean of few windows is noisy, so the limit depends on their number. Both are (limits,).
    window_counts: StoredArray
    limits: StoredArray  # of the RMS over the blocks of distance / scale
    params: NoveltyParams

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not (self.scales > 0).all() or not (self.limits > 0).all():
            raise ValueError("`scales` and `limits` should be positive")
        if self.limits.shape != self.window_counts.shape:
            raise ValueError(f"`limits` should have the shape {self.window_counts.shape}")
        if self.scales.shape[1:] != (len(self.model.blocks),):
            raise ValueError(f"`scales` should have {len(self.model.blocks)} columns")
        return self

    @property
    def absolute_limit(self) -> float:
        """The limit for a whole recording, in standard deviations. It compares between fits."""
        return float(np.median(self.scales) * self.limits[-1])

    def raise_limits(self, min_absolute_limit: float) -> Self:
        """Return a copy whose `absolute_limit` is at least `min_absolute_limit`."""
        factor = max(1, min_absolute_limit / self.absolute_limit)
        return self.model_copy(update={"limits": factor * self.limits})

    def score(
        self, embedding: np.ndarray, *, class_index: int, window_count: int, log_speed: float | None
    ) -> NoveltyScore:
        """Score the mean `embedding` (columns,) of `window_count` windows against one class.

        Without `log_speed`, the speed within the training range that fits best is used.
        """
        speeds = self.model.speeds
        candidates = np.linspace(speeds.low, speeds.high, SPEED_GRID_SIZE)
        log_speeds = np.unique(candidates if log_speed is None else log_speed)
        distances = self.model.compute_distances(
            np.tile(embedding, (len(log_speeds), 1)),
            log_speeds,
            np.full(len(log_speeds), class_index),
        )
        relative = np.nan_to_num(distances / self.scales[class_index], nan=np.inf, posinf=np.inf)
        combined = combine_blocks(relative)
        limit = np.interp(np.log(window_count), np.log(self.window_counts), self.limits)
        block = self.model.blocks[int(relative[combined.argmin()].argmax())]
        return NoveltyScore(float(combined.min()), float(limit), block.name)


def combine_blocks(relative_distances: np.ndarray) -> np.ndarray:
    """Return the RMS (rows,) over the blocks, so that a wide block counts as a narrow one."""
    return np.asarray(np.sqrt(np.mean(relative_distances**2, axis=1)))


def compute_squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return (len(left), len(right)): the squared Euclidean distance of each pair of rows."""
    squares = np.vecdot(left, left)[:, None] - 2 * left @ right.T + np.vecdot(right, right)
    return np.asarray(squares.clip(min=0))

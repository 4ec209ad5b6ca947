"""The input and the result of every fit, helpers that trainers share, and calibration."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.special import softmax

from motordiag.arrays import MemmapArray

# Maps a batch of feature rows to the model's float32 inputs, by name.
type InputBuilder = Callable[[np.ndarray], dict[str, np.ndarray]]

# The logit of a class that had no training rows.
MISSING_CLASS_LOGIT = -1e9
TEMPERATURES = np.geomspace(2**-4, 2**12, 65)


@dataclass(frozen=True)
class TrainingData:
    """The input of one fit. Reading a row that is not in `rows` is an error: it is test data."""

    features: MemmapArray | np.ndarray  # (all rows, ...); index it with an array of row indices
    names: tuple[str, ...]  # of the columns, where features are vectors
    targets: np.ndarray  # (all rows,) class indices; −1 outside `rows`
    class_count: int
    rows: np.ndarray  # indices of the training rows
    # (training rows, validation rows): splits of `rows`, by the protocol of the test split.
    inner: list[tuple[np.ndarray, np.ndarray]]
    seed: int
    # Set for the final refit: a network then trains on all of `rows` for this many epochs.
    epochs: int | None = None


@dataclass(frozen=True)
class FitResult:
    """A fitted model, with the validation scores that calibrate it."""

    graph: onnx.ModelProto  # float32 inputs; one output, `scores`: (rows, class_count) logits
    validation_rows: np.ndarray
    validation_scores: np.ndarray  # logits for those rows, from a fit that excluded them
    history: list[dict[str, float]] = field(default_factory=list)  # one per epoch or generation
    details: dict[str, Any] = field(default_factory=dict)  # JSON: what the fit selected


def get_thread_count() -> int:
    """Return the number of threads that one fit may use: `OMP_NUM_THREADS`, or one per core."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit if limit.isdecimal() else joblib.cpu_count()))


def split_batches(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Return consecutive slices of `rows`. Only the last is shorter than `batch_size`."""
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]


def sample_stratified(
    rows: np.ndarray, targets: np.ndarray, max_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Return at most `max_rows` of `rows`, in their order and in the classes' proportions.

    `targets` is indexed by `rows`. Every class gets one row before any gets a second.
    """
    quantiles = np.empty(len(rows))
    for target in np.unique(targets[rows]):
        members = np.flatnonzero(targets[rows] == target)
        quantiles[members] = rng.permutation(len(members)) / len(members)
    return rows[np.sort(np.argsort(quantiles, kind="stable")[:max_rows])]


def scan_columns(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return two (columns,) masks for (rows, columns) batches: always finite, and not constant."""
    low, high = np.array(np.inf), np.array(-np.inf)
    for batch in batches:
        low, high = np.minimum(low, batch.min(axis=0)), np.maximum(high, batch.max(axis=0))
    return np.isfinite(low) & np.isfinite(high), low < high


def add_initializers(model: onnx.ModelProto, **arrays: np.ndarray | float) -> None:
    """Add named constants to the graph: integers as int64, everything else as float32."""
    for name, value in arrays.items():
        dtype = np.int64 if np.asarray(value).dtype.kind == "i" else np.float32
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))


def fit_temperature(scores: np.ndarray, targets: np.ndarray, *, recordings: int) -> float:
    """Return the divisor of (rows, classes) validation logits with the lowest Brier score.

    As in Platt scaling, the (rows,) `targets` are smoothed by the number of independent
    `recordings`, so that a few correctly classified recordings do not give a probability of 1.
    """
    class_count, smoothing = scores.shape[1], 1 / (recordings + 2)
    is_target = np.eye(class_count, dtype=bool)[targets]
    expected = np.where(is_target, 1 - smoothing, smoothing / (class_count - 1))
    errors = [np.square(softmax(scores / t, axis=1) - expected).sum() for t in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(errors)])


def append_probabilities(model: onnx.ModelProto, temperature: float) -> None:
    """Replace the output `scores` with `probabilities`, the softmax of scores / `temperature`."""
    graph = model.graph
    add_initializers(model, temperature=float(temperature))
    graph.node.append(helper.make_node("Div", ["scores", "temperature"], ["tempered_scores"]))
    graph.node.append(helper.make_node("Softmax", ["tempered_scores"], ["probabilities"]))
    graph.output[0].name = "probabilities"

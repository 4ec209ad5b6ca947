"""Linear discriminant analysis (LDA) with shrinkage, and its ONNX graph.

The moments are accumulated once, so each other set of columns or shrinkage costs one small solve.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from onnx import parser
from scipy.linalg import cho_factor, cho_solve

from motordiag.models.training import MISSING_CLASS_LOGIT, add_initializers

# Pairs of (rows, columns) features and (rows,) class indices.
type Batches = Iterable[tuple[np.ndarray, np.ndarray]]

# As a fraction of a column's variance. It bounds the weight of a column that is constant
# within each class.
MIN_VARIANCE = 1e-8

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
signature (float[rows, {columns}] features) => (float[rows, {classes}] scores) {{
    selected = Gather <axis = 1> (features, columns)
    missing = IsNaN (selected)
    imputed = Where (missing, centre, selected)
    centred = Sub (imputed, centre)
    scores = Gemm (centred, weights, bias)
}}
"""


@dataclass(frozen=True)
class Discriminant:
    """logits = (features − centre) @ weights + bias"""

    centre: np.ndarray  # (columns,)
    weights: np.ndarray  # (columns, classes)
    bias: np.ndarray  # (classes,)

    def compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return (rows, classes) logits for (rows, columns) features."""
        scores: np.ndarray = (features - self.centre) @ self.weights + self.bias
        return scores

    def to_onnx(self, columns: np.ndarray, column_count: int) -> onnx.ModelProto:
        """Return a graph that reads `columns` of `column_count`, and imputes NaN with the mean."""
        model = parser.parse_model(GRAPH.format(columns=column_count, classes=len(self.bias)))
        add_initializers(model, columns=columns, **vars(self))
        return model


@dataclass(frozen=True)
class Moments:
    """The class means and the pooled covariance of standardised features."""

    centre: np.ndarray  # (columns,) mean
    scale: np.ndarray  # (columns,) standard deviation; infinite for a constant column
    class_means: np.ndarray  # (classes, columns)
    covariance: np.ndarray  # (columns, columns) within classes, or only its diagonal
    has_rows: np.ndarray  # (classes,)

    @classmethod
    def from_batches(cls, batches: Batches, class_count: int, *, diagonal: bool = False) -> Self:
        """Accumulate the moments in one pass, with one batch in memory at a time."""

        def sum_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return np.asarray((left * right).sum(axis=0) if diagonal else left.T @ right)

        origin = counts = sums = squares = np.zeros(1)
        for features, targets in batches:
            # Subtracting the first row avoids cancellation when the mean dwarfs the deviation.
            origin = origin if counts.any() else features[0].astype(float)
            shifted, one_hot = features - origin, np.eye(class_count)[targets]
            counts = counts + one_hot.sum(axis=0)
            sums = sums + one_hot.T @ shifted
            squares = squares + sum_products(shifted, shifted)
        row_count, means = counts.sum(), sums / counts.clip(min=1)[:, None]
        centre = sums.sum(axis=0) / row_count
        variance = (squares if diagonal else squares.diagonal()) / row_count - centre**2
        scale = np.sqrt(np.where(variance > 0, variance, np.inf))
        scatter = squares - sum_products(means, sums)
        covariance = scatter / row_count / sum_products(scale[None], scale[None])
        return cls(origin + centre, scale, (means - centre) / scale, covariance, counts > 0)

    def fit_discriminant(self, families: Iterable[np.ndarray], *, shrinkage: float) -> Discriminant:
        """Return the LDA of the column indices in `families`, with equal class priors.

        Other columns get zero weight. The variances of the widest family grow by the fraction
        `shrinkage`, and those of the others in proportion to their width, so that hundreds of
        spectral bands do not dominate a few physical features.
        """
        families = list(families)
        columns, widths = np.concatenate(families), np.array([len(family) for family in families])
        covariance = self.covariance[columns][:, columns]
        inflation = 1 + shrinkage * np.repeat(widths, widths) / widths.max()
        np.fill_diagonal(covariance, inflation * covariance.diagonal() + MIN_VARIANCE)
        means = self.class_means.T
        weights = np.zeros_like(means)
        weights[columns] = cho_solve(cho_factor(covariance), means[columns])
        bias = np.where(self.has_rows, -0.5 * (means * weights).sum(axis=0), MISSING_CLASS_LOGIT)
        return Discriminant(self.centre, weights / self.scale[:, None], bias)

"""Bagged support vector machines that share one RBF kernel matrix, and their ONNX graph."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import parser
from sklearn import config_context
from sklearn.svm import SVC

from motordiag.models.training import add_initializers

# `BaggedSvm.compute_scores`, after standardising and selecting the columns.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
ensemble (float[rows, {columns}] features) => (float[rows, {classes}] scores)
<float zero = {{0}}, float half = {{0.5}}, float one = {{1}}, float minus_one = {{-1}},
 int64[1] bag_axis = {{1}}>
{{
    centred = Sub (features, centre)
    standardised = Div (centred, scale)
    selected = Gather <axis = 1> (standardised, columns)
    squares = ReduceSumSquare <axes = [1]> (selected)
    partial = Gemm <alpha = -2.0, transB = 1> (selected, support, support_squares)
    distances = Add (partial, squares)
    exponent = Mul (distances, minus_gamma)
    kernel = Exp (exponent)
    flat_margins = Gemm (kernel, weights, intercepts)
    margins = Reshape (flat_margins, margin_shape)

    is_positive = Greater (margins, zero)
    signs = Where (is_positive, one, minus_one)
    pair_votes = MatMul (signs, pair_signs)
    predictions = Hardmax (pair_votes)
    votes = ReduceSum <keepdims = 0> (predictions, bag_axis)

    mean_margins = ReduceMean <axes = [1], keepdims = 0> (margins)
    class_margins = MatMul (mean_margins, mean_pair_signs)
    bounded_margins = Softsign (class_margins)
    tie_breaks = Mul (bounded_margins, half)
    scores = Add (votes, tie_breaks)
}}
"""


@dataclass(frozen=True)
class BaggedSvm:
    """One-vs-one SVMs per bag. A pair's margin is positive for its first class."""

    support: np.ndarray  # (support vectors, features)
    gamma: float
    weights: np.ndarray  # (support vectors, bags, pairs)
    intercepts: np.ndarray  # (bags, pairs)
    pair_signs: np.ndarray  # (pairs, classes): 1 for a pair's first class, -1 for its second

    def compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return (rows, classes): the bags' votes, plus the mean margin mapped to (-0.5, 0.5)."""
        kernel = compute_rbf_kernel(features, self.support, self.gamma)
        margins = np.tensordot(kernel, self.weights, 1) + self.intercepts
        predictions = (np.where(margins > 0, 1.0, -1.0) @ self.pair_signs).argmax(axis=2)
        classes = np.arange(self.pair_signs.shape[1])
        votes = (predictions[..., None] == classes).sum(axis=1)
        class_margins = margins.mean(axis=1) @ self.pair_signs / len(classes)
        return np.asarray(votes + 0.5 * class_margins / (1 + np.abs(class_margins)))

    def to_onnx(
        self, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray
    ) -> onnx.ModelProto:
        """Return a graph that standardises all features, then scores their `columns`."""
        class_count = self.pair_signs.shape[1]
        model = parser.parse_model(GRAPH.format(columns=len(centre), classes=class_count))
        add_initializers(
            model,
            centre=centre,
            scale=scale,
            support=self.support,
            support_squares=np.square(self.support).sum(axis=1),
            minus_gamma=-self.gamma,
            weights=self.weights.reshape(len(self.support), -1),
            intercepts=self.intercepts.ravel(),
            pair_signs=self.pair_signs,
            mean_pair_signs=self.pair_signs / class_count,
            columns=columns,
            margin_shape=np.array([-1, *self.intercepts.shape]),
        )
        return model


def compute_rbf_kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    """Return (len(left), len(right)): exp(-gamma |a - b|²) for each row a and row b."""
    exponent: np.ndarray = left @ (2 * gamma * right.T)
    exponent -= gamma * np.square(left).sum(axis=1, keepdims=True)
    exponent -= gamma * np.square(right).sum(axis=1)
    np.exp(exponent, out=exponent)
    return exponent


def draw_bootstrap_counts(row_count: int, *, bag_count: int, seed: int) -> np.ndarray:
    """Return (bags, rows): how often each bag draws each row. A single bag takes each row once."""
    if bag_count == 1:
        return np.ones((1, row_count), int)
    rng = np.random.default_rng(seed)
    return rng.multinomial(row_count, np.full(row_count, 1 / row_count), size=bag_count)


def fit_bagged_svm(
    features: np.ndarray,
    targets: np.ndarray,
    bootstrap_counts: np.ndarray,
    *,
    class_count: int,
    penalty: float,
    gamma: float,
) -> BaggedSvm:
    """Fit one SVM to (rows, columns) features per row of `bootstrap_counts`.

    `penalty` is the SVM's C. The kernel's coefficient is `gamma` over the column count.
    """
    gamma /= features.shape[1]
    kernel = compute_rbf_kernel(features, features, gamma)
    # Indexed by both classes of a pair, so that a bag can fill in the classes that it drew.
    weights = np.zeros((len(features), len(bootstrap_counts), class_count, class_count))
    intercepts = np.zeros(weights.shape[1:])
    for bag, counts in enumerate(bootstrap_counts):
        rows = np.flatnonzero(counts)
        classes, labels = np.unique(targets[rows], return_inverse=True)
        intercepts[bag, classes] += 1  # a class that the bag did not draw loses to every other
        intercepts[bag, :, classes] -= 1
        if len(classes) == 1:
            continue
        svm = SVC(C=penalty, kernel="precomputed", shrinking=False, random_state=0)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm.fit(kernel[rows].take(rows, axis=1), labels, sample_weight=counts[rows])
        sign = -1 if len(classes) == 2 else 1  # a binary SVC is positive for its second class
        # A support vector has one dual coefficient against each class but its own.
        own, others = labels[svm.support_], np.arange(len(classes) - 1)[:, None]
        others = others + (others >= own)
        pairs = classes[np.minimum(own, others)], classes[np.maximum(own, others)]
        weights[rows[svm.support_], bag, *pairs] = sign * svm.dual_coef_
        intercepts[bag, *classes[np.array(np.triu_indices(len(classes), 1))]] = (
            sign * svm.intercept_
        )
    first, second = np.triu_indices(class_count, 1)
    weights, intercepts = weights[..., first, second], intercepts[..., first, second]
    is_support = np.asarray(weights.any(axis=(1, 2)))
    is_support[0] = True  # ONNX Runtime needs a row, even when no bag drew two classes
    pair_signs = np.eye(class_count)[first] - np.eye(class_count)[second]
    return BaggedSvm(features[is_support], gamma, weights[is_support], intercepts, pair_signs)

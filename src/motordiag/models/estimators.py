"""Fit any scikit-learn classifier, and convert it to ONNX with skl2onnx."""

import warnings
from collections.abc import Callable

import numpy as np
import onnx
from onnx import compose, helper, parser
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from motordiag.errors import MotordiagError
from motordiag.models.parity import check_parity, explain_export_errors, run_graph
from motordiag.models.training import (
    MISSING_CLASS_LOGIT,
    FitResult,
    TrainingData,
    add_initializers,
    sample_stratified,
    scan_columns,
    split_batches,
)

BATCH_SIZE = 256  # rows read from disk at a time
PROBE_ROW_COUNT = 100
MIN_PROBABILITY = 1e-6  # keeps its logarithm finite, and is above float32's rounding error

# The estimator's nodes go between `estimator_input` and `output`.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
estimator (float[rows, {columns}] features) => (float[rows, {classes}] scores) {{
    selected = Gather <axis = 1> (features, columns)
    missing = IsNaN (selected)
    estimator_input = Where (missing, means, selected)
    {transform}
    scores = Gemm (values, class_matrix, class_offsets)
}}
"""
FROM_PROBABILITIES = "clipped = Max (output, min_probability)\n values = Log (clipped)"
FROM_DECISION_VALUES = "values = Identity (output)"


def fit_estimator(
    build: Callable[[], BaseEstimator], data: TrainingData, *, max_rows: int = 5000
) -> FitResult:
    """Fit the classifier or pipeline that `build` returns to at most `max_rows` training rows.

    Rows of any shape are flattened to n values. The graph maps `features`, (rows, n) float32, to
    `scores`, (rows, class_count): log-probabilities, or else decision values. It ignores columns
    that are not finite in every training row, and imputes a NaN elsewhere with the training mean.
    Each `random_state` left at None takes `data.seed`. Validation uses the first inner split, and
    the next ones while their training rows total at most `max_rows`.

    Raise `MotordiagError` if the classifier cannot be converted to a graph that predicts the same.
    """
    rng = np.random.default_rng(data.seed)

    def read_rows(rows: np.ndarray) -> np.ndarray:
        return data.features[rows].reshape(len(rows), -1).astype(np.float32, copy=False)

    is_finite, _ = scan_columns(map(read_rows, split_batches(data.rows, BATCH_SIZE)))
    columns = np.flatnonzero(is_finite)
    if not len(columns):
        raise MotordiagError(
            f"All {len(is_finite)} features are NaN or infinite in some training rows. "
            "Check the method's features, and the manifest columns that they need."
        )

    def fit_rows(rows: np.ndarray) -> tuple[BaseEstimator, np.ndarray]:
        rows = sample_stratified(rows, data.targets, max_rows, rng)
        features, targets = read_rows(rows)[:, columns], data.targets[rows]
        # Most classifiers reject the single class that an inner split can be left with.
        estimator = _seed_estimator(build(), data.seed) if np.ptp(targets) else DummyClassifier()
        means = features.mean(axis=0, dtype=float)
        estimator.fit(features, targets)
        return estimator, means

    total_rows = np.cumsum([len(training_rows) for training_rows, _ in data.inner])
    splits, scores = data.inner[: max(1, int(np.sum(total_rows <= max_rows)))], []
    for training_rows, validation_rows in splits:
        estimator, _ = fit_rows(training_rows)
        for rows in split_batches(validation_rows, BATCH_SIZE):
            scores.append(_compute_scores(estimator, read_rows(rows)[:, columns], data.class_count))

    estimator, means = fit_rows(data.rows)
    probe = read_rows(sample_stratified(data.rows, data.targets, PROBE_ROW_COUNT, rng))
    expected = _compute_scores(estimator, probe[:, columns], data.class_count)
    remedy = "Use an estimator that skl2onnx supports, or move the custom step into the features."
    with explain_export_errors(" ".join(repr(estimator).split()), remedy):
        graph = _convert_estimator(estimator, probe, columns, means, data.class_count)
        check_parity(graph, {"features": probe}, expected)
    return FitResult(
        graph=graph,
        validation_rows=np.concatenate([rows for _, rows in splits]),
        validation_scores=np.concatenate(scores),
        details={"selected": [data.names[column] for column in columns]} if data.names else {},
    )


def _seed_estimator(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    if not hasattr(estimator, "predict_proba") and not hasattr(estimator, "decision_function"):
        raise MotordiagError(
            f"{estimator!r} has neither `predict_proba` nor `decision_function`. "
            "Return a scikit-learn classifier that has one of them."
        )
    params = estimator.get_params()
    unset = [key for key in params if key.endswith("random_state") and params[key] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed))


def _compute_scores(estimator: BaseEstimator, features: np.ndarray, class_count: int) -> np.ndarray:
    """Return (rows, class_count) float32 log-probabilities, or else decision values."""
    if hasattr(estimator, "predict_proba"):
        values = np.log(estimator.predict_proba(features).clip(min=MIN_PROBABILITY))
    elif (values := estimator.decision_function(features)).ndim == 1:
        values = np.column_stack([np.zeros_like(values), values])
    if values.shape[1] != len(estimator.classes_) or _is_one_vs_one(estimator):
        raise MotordiagError(
            f"{estimator!r} must return one score per class, but returns one per pair of classes "
            "or output. For an SVC, set decision_function_shape='ovr'."
        )
    scores = np.full((len(features), class_count), MISSING_CLASS_LOGIT, np.float32)
    scores[:, estimator.classes_] = values
    return scores


def _is_one_vs_one(estimator: BaseEstimator) -> bool:
    """Three classes have three pairs, so the shape of the scores does not tell."""
    classifier = estimator[-1] if hasattr(estimator, "steps") else estimator
    is_ovo = getattr(classifier, "decision_function_shape", None) == "ovo"
    return is_ovo and len(estimator.classes_) > 2 and not hasattr(estimator, "predict_proba")


def _convert_estimator(
    estimator: BaseEstimator,
    probe: np.ndarray,
    columns: np.ndarray,
    means: np.ndarray,
    class_count: int,
) -> onnx.ModelProto:
    """Return the graph of `_compute_scores`, for rows such as the (rows, n) `probe`."""
    features = probe[:, columns]
    converted = _run_skl2onnx(estimator, features)
    has_probabilities = hasattr(estimator, "predict_proba")
    class_matrix = np.eye(class_count)[estimator.classes_]
    class_offsets = np.where(class_matrix.any(axis=0), 0.0, MISSING_CLASS_LOGIT)
    if not has_probabilities and len(estimator.classes_) == 2:
        # A binary decision value d is converted to [d], [-d, d] or [d, -d], by estimator type.
        (output,) = run_graph(converted, [{"estimator_input": features}])
        sign = np.sign(output[:, -1] @ estimator.decision_function(features))
        class_matrix = np.outer(np.eye(output.shape[1])[-1], sign * class_matrix[1])
    transform = FROM_PROBABILITIES if has_probabilities else FROM_DECISION_VALUES
    model = parser.parse_model(
        GRAPH.format(columns=probe.shape[1], classes=class_count, transform=transform)
    )
    nodes = [*model.graph.node[:3], *converted.graph.node, *model.graph.node[3:]]
    graph = helper.make_graph(
        nodes, "estimator", model.graph.input, model.graph.output, converted.graph.initializer
    )
    versions = {"": 17} | {opset.domain: opset.version for opset in converted.opset_import}
    opsets = [helper.make_opsetid(*item) for item in sorted(versions.items())]
    model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
    add_initializers(
        model,
        columns=columns,
        means=means,
        min_probability=MIN_PROBABILITY,
        class_matrix=class_matrix,
        class_offsets=class_offsets,
    )
    return model


def _run_skl2onnx(estimator: BaseEstimator, features: np.ndarray) -> onnx.ModelProto:
    """Return a graph from `estimator_input` to `output`, a tensor. Other names get a prefix."""
    with warnings.catch_warnings(action="ignore"):  # it reads deprecated attributes
        import skl2onnx

        model = skl2onnx.to_onnx(estimator, features[:1], target_opset={"": 17, "ai.onnx.ml": 3})
    model = compose.add_prefix(model, "estimator_", inplace=True)
    graph = model.graph
    output = graph.output[1].name
    # ZipMap turns the scores into dictionaries, and not every converter can be told to omit it.
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        output = node.input[0]
        graph.node.remove(node)
    graph.node.insert(0, helper.make_node("Identity", ["estimator_input"], [graph.input[0].name]))
    graph.node.append(helper.make_node("Cast", [output], ["output"], to=onnx.TensorProto.FLOAT))
    graph.input[0].name = "estimator_input"
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, None))
    return model

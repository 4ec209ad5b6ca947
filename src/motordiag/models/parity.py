"""Check that a converted ONNX graph predicts what its source model does."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
from scipy.special import softmax

from motordiag.errors import MotordiagError

# Rounding to float32 moves every probability slightly, and can move a single row across a
# tree's threshold or change its nearest neighbours.
PROBABILITY_TOLERANCE = 0.01
MAX_MISMATCH_FRACTION = 0.02


@contextmanager
def explain_export_errors(model_name: str, remedy: str) -> Iterator[None]:
    """Raise any failure as a `MotordiagError`. Converters have no common exception type."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
        raise MotordiagError(
            f"{model_name} cannot be exported to ONNX: {cause}. {remedy}"
        ) from error


def run_graph(model: onnx.ModelProto, batches: list[dict[str, np.ndarray]]) -> list[np.ndarray]:
    """Return the first output of `model` for each batch of named inputs, on one CPU thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return [session.run(None, batch)[0] for batch in batches]


def check_parity(
    model: onnx.ModelProto, inputs: dict[str, np.ndarray], expected: np.ndarray
) -> None:
    """Raise `ValueError` unless `model` maps `inputs` to the (rows, classes) logits `expected`.

    The first row is also run alone, because diagnosis uses other batch sizes than this check.
    """
    single, scores = run_graph(model, [{name: x[:1] for name, x in inputs.items()}, inputs])
    for actual, shape in (single.shape, expected[:1].shape), (scores.shape, expected.shape):
        if actual != shape:
            raise ValueError(f"the converted graph returns shape {actual}, expected {shape}")
    errors = np.abs(softmax(scores, axis=1) - softmax(expected, axis=1)).max(axis=1)
    mismatch_count = np.count_nonzero(~(errors <= PROBABILITY_TOLERANCE))
    if mismatch_count > MAX_MISMATCH_FRACTION * len(expected):
        raise ValueError(
            f"the converted graph's probabilities differ by up to {errors.max():.2g} "
            f"for {mismatch_count} of {len(expected)} rows"
        )

"""The embedding of an image: a network's last hidden layer, reduced to a bounded width."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import onnx

EMBEDDING_OUTPUT = "embedding"
# Stored models depend on the width and on the seed.
SKETCH_WIDTH, SKETCH_SEED = 512, 0


def expose_embedding(model: onnx.ModelProto) -> None:
    """Add the input of the last dense layer as the second output, if the graph has such a layer."""
    from onnx import TensorProto, helper

    graph = model.graph
    variables = {tensor.name for tensor in graph.input}
    sources = []
    for node in graph.node:  # in topological order
        if operands := [name for name in node.input if name in variables]:
            variables.update(node.output)
            if node.op_type in ("Gemm", "MatMul") and len(operands) == 1:
                sources += operands
    if sources:
        graph.node.append(helper.make_node("Flatten", sources[-1:], [EMBEDDING_OUTPUT]))
        shape = ["embedding_rows", "embedding_columns"]
        graph.output.append(
            helper.make_tensor_value_info(EMBEDDING_OUTPUT, TensorProto.FLOAT, shape)
        )


def compute_sketch(values: np.ndarray) -> np.ndarray:
    """Return float32 (rows, at most `SKETCH_WIDTH`) for `values` (rows, any width).

    This count sketch preserves Euclidean distances to a few percent, and stores no matrix.
    """
    row_count, width = values.shape
    if width <= SKETCH_WIDTH:
        return values.astype(np.float32)
    order, signs = _make_hash(width)
    signed = np.pad(values[:, order] * signs, [(0, 0), (0, -width % SKETCH_WIDTH)])
    return np.asarray(signed.reshape(row_count, -1, SKETCH_WIDTH).sum(axis=1), np.float32)


@cache
def _make_hash(width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.RandomState(SKETCH_SEED)  # its stream is fixed across NumPy versions
    return rng.permutation(width), rng.choice(np.array([-1, 1], np.float32), width)

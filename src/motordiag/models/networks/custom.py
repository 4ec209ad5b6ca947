"""Fit a Keras network of any layers, and convert it to ONNX with tf2onnx."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import onnx
from onnx import helper

from motordiag.models.networks.backend import keras, tf
from motordiag.models.networks.training import (
    Batch,
    FusedAdam,
    NetworkBuilder,
    build_model,
    compute_logits,
    train_network,
)
from motordiag.models.parity import check_parity, explain_export_errors
from motordiag.models.training import FitResult, InputBuilder, TrainingData

if TYPE_CHECKING:
    from tf2onnx.graph import Graph, Node


def fit_keras_model(
    build: NetworkBuilder,
    data: TrainingData,
    make_inputs: InputBuilder,
    *,
    learning_rate: float,
    batch_size: int,
    epochs: int,
    patience: int | None,
) -> FitResult:
    """Train `build(inputs_by_name, class_count)` with Adam on the cross-entropy.

    `build` returns (batch, class_count) logits, or their softmax. Each layer's own initialiser
    and regulariser apply, seeded by `data.seed`. Training stops after `patience` epochs without a
    lower validation loss, or never with None. Raise `MotordiagError` if the network cannot be
    converted to a graph that predicts the same.
    """
    model = build_model(build, data, make_inputs)
    probe_rows = np.random.default_rng(data.seed).permutation(data.rows)[:batch_size]
    return train_network(
        model,
        FusedAdam(learning_rate),
        data,
        make_inputs,
        batch_size=batch_size,
        epochs=epochs,
        patience=patience,
        initialize=lambda model, rng: None,
        export=partial(convert_model, probe=make_inputs(data.features[probe_rows])),
    )


def convert_model(model: keras.Model, probe: Batch) -> onnx.ModelProto:
    """Return a graph from the named inputs to the logits `scores`, verified on `probe`."""
    import tf2onnx  # after the backend has configured TensorFlow

    tf2onnx.utils.INTERNAL_NAME = 1  # a counter, which would make names depend on earlier fits
    specs = [tf.TensorSpec(tensor.shape, name=name) for name, tensor in model.input.items()]

    def predict(*arrays: tf.Tensor) -> tf.Tensor:
        return compute_logits(model, dict(zip(model.input, arrays, strict=True)), training=False)

    function = tf.function(predict, input_signature=specs, autograph=False)
    layer_types = ", ".join(dict.fromkeys(type(layer).__name__ for layer in model.layers))
    with explain_export_errors(
        f"The Keras network ({layer_types})", "Replace the layer that tf2onnx does not support."
    ):
        exported: onnx.ModelProto = tf2onnx.convert.from_function(
            function, specs, opset=17, custom_op_handlers={"Erfc": (_convert_erfc, [])}
        )[0]
        graph = exported.graph
        graph.ClearField("doc_string")
        graph.node.append(helper.make_node("Identity", [graph.output[0].name], ["scores"]))
        shape = ["rows", model.output.shape[1]]
        graph.output[0].CopyFrom(
            helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, shape)
        )
        expected = function.get_concrete_function()(*(probe[name] for name in model.input))
        check_parity(exported, probe, expected.numpy())
    return exported


def _convert_erfc(graph: Graph, node: Node, name: str, args: list[object]) -> None:
    """Rewrite erfc(x) as 1 − erf(x). GELU uses it, and tf2onnx has no rule for it."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])

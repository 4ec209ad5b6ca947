"""The papers' networks as ONNX graphs, written layer by layer.

`custom.py` converts arbitrary layers with tf2onnx, which takes 35 times as long: 24 s of CPU time
for the multi-input CNN's 20 million weights. Inputs are channels-last, as in Keras; inside the
graph, images are channels-first, as ONNX requires.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from motordiag.models.networks.backend import KerasTensor, keras, layers
from motordiag.models.networks.layers import BinaryLogits, ConvBatchNorm


def to_onnx(model: keras.Model) -> onnx.ModelProto:
    """Return a graph from the model's named image inputs to its output, named `scores`."""
    inputs = [_make_value_info(name, tensor) for name, tensor in model.input.items()]
    graph = helper.make_graph([], "network", inputs, [_make_value_info("scores", model.output)])
    exported = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    writer = _GraphWriter(exported.graph)
    names: dict[str, str] = {}
    for layer in model.layers:
        sources = [names[tensor.name] for tensor in keras.tree.flatten(layer.input)]
        names[layer.output.name] = writer.add_layer(layer, sources)
    exported.graph.node.append(helper.make_node("Identity", [names[model.output.name]], ["scores"]))
    return exported


def _make_value_info(name: str, tensor: KerasTensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", *tensor.shape[1:]])


class _GraphWriter:
    """Each method appends to the graph and returns the name of its output."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph

    def add_layer(self, layer: layers.Layer, sources: list[str]) -> str:
        match layer:
            case layers.InputLayer():
                return self.add_node("Transpose", layer.name, perm=[0, 3, 1, 2])
            case layers.Rescaling(scale=1):
                return self.add_node("Add", *sources, layer.offset.transpose(2, 0, 1))
            case ConvBatchNorm():
                kernel, bias = (tensor.numpy() for tensor in layer.fold_statistics())
                return self.add_conv(sources[0], kernel, bias, layer.stride)
            case layers.Conv2D():
                return self.add_conv(sources[0], layer.kernel.numpy(), layer.bias.numpy(), 1)
            case layers.Dense():
                return self.add_node("Gemm", *sources, *layer.get_weights())
            case layers.ReLU():
                return self.add_node("Relu", *sources)
            case layers.MaxPooling2D():
                return self.add_node(
                    "MaxPool",
                    *sources,
                    kernel_shape=layer.pool_size,
                    strides=layer.strides,
                    auto_pad={"same": "SAME_UPPER", "valid": "VALID"}[layer.padding],
                )
            case layers.GlobalAveragePooling2D():
                return self.add_node("ReduceMean", *sources, axes=[2, 3], keepdims=0)
            case layers.Flatten():
                channels_last = self.add_node("Transpose", *sources, perm=[0, 2, 3, 1])
                return self.add_node("Flatten", channels_last)
            case layers.Dropout():
                return sources[0]
            case layers.Add():
                return self.add_node("Sum", *sources)
            case layers.Average():
                return self.add_node("Mean", *sources)
            case layers.Concatenate():
                return self.add_node("Concat", *sources, axis=1)
            case BinaryLogits():
                return self.add_node("Pad", *sources, np.array([0, 1, 0, 0], np.int64))
        raise TypeError(f"{type(layer).__name__} is not a layer of the papers' networks")

    def add_conv(self, source: str, kernel: np.ndarray, bias: np.ndarray, stride: int) -> str:
        operands = source, kernel.transpose(3, 2, 0, 1), bias
        return self.add_node("Conv", *operands, strides=[stride] * 2, auto_pad="SAME_UPPER")

    def add_node(
        self, operator: str, *operands: str | np.ndarray, **attributes: int | str | Sequence[int]
    ) -> str:
        names = [x if isinstance(x, str) else self.add_constant(x) for x in operands]
        output = f"{operator}_{len(self.graph.node)}"
        node = helper.make_node(operator, names, [output])
        node.attribute.extend(helper.make_attribute(*item) for item in sorted(attributes.items()))
        self.graph.node.append(node)
        return output

    def add_constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

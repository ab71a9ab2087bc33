"""Finding the dense layers of an ONNX graph, and the part of it that depends on some weights."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import TensorProto

#: The operators that gradients can pass. ``torch_graph`` implements each.
DIFFERENTIABLE = frozenset(
    [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Gemm",
        "MatMul",
        "Relu",
        "LeakyRelu",
        "Elu",
        "Sigmoid",
        "Softplus",
        "Tanh",
        "Clip",
        "Identity",
        "Split",
        "Concat",
    ]
)


class DenseLayer(NamedTuple):
    input: str  # The tensor that the layer takes.
    width: int  # Of that tensor.
    weights: tuple[str, ...]  # Its matrix, and its bias if the node has one.
    output: str


def read_model(path: Path) -> onnx.ModelProto:
    """The model with all its weights inside, and each ``Constant`` node as an initializer."""
    model = onnx.load(path)
    graph = model.graph
    for node in list(graph.node):
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    # From this version of the format on, an initializer need not also be an input.
    model.ir_version = max(model.ir_version, 4)
    return model


def dense_layers(graph: onnx.GraphProto, output: str) -> list[DenseLayer]:
    """The float32 layers that ``output`` depends on, in the order in which they run."""
    stored = {t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT}
    layers = []
    for node in nodes_before(graph, output):
        matrix = stored.get(node.input[1]) if node.op_type in ("Gemm", "MatMul") else None
        if matrix and len(matrix.dims) == 2 and node.input[0] not in stored:
            is_transposed = any(a.name == "transB" and a.i for a in node.attribute)
            weights = tuple(name for name in node.input[1:] if name in stored)
            width = matrix.dims[1 if is_transposed else 0]
            layers.append(DenseLayer(node.input[0], width, weights, node.output[0]))
    return layers


def tunable_layers(graph: onnx.GraphProto, output: str) -> list[DenseLayer]:
    """Those of ``dense_layers`` that a gradient can reach from ``output``."""
    dense = dense_layers(graph, output)
    layer_inputs = {layer.input for layer in dense}
    tunable: list[DenseLayer] = []
    for layer in reversed(dense):
        weights = [name for tried in (layer, *tunable) for name in tried.weights]
        nodes = nodes_between(graph, weights, output)
        has_gradient = {node.op_type for node in nodes} <= DIFFERENTIABLE
        if has_gradient and inflows(graph, nodes) <= layer_inputs:
            tunable.insert(0, layer)
    return tunable


def nodes_before(graph: onnx.GraphProto, tensor: str) -> list[onnx.NodeProto]:
    """The nodes that ``tensor`` depends on, in the order in which they run."""
    needed, nodes = {tensor}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def nodes_between(
    graph: onnx.GraphProto, weights: Collection[str], tensor: str
) -> list[onnx.NodeProto]:
    """The nodes through which ``weights`` act on ``tensor``, in the order in which they run."""
    affected, nodes = set(weights), []
    for node in nodes_before(graph, tensor):
        if affected.intersection(node.input):
            affected.update(node.output)
            nodes.append(node)
    return nodes


def inflows(graph: onnx.GraphProto, nodes: Collection[onnx.NodeProto]) -> set[str]:
    """The tensors that ``nodes`` take from the rest of the graph, other than initializers."""
    taken = {name for node in nodes for name in node.input if name}
    made = {name for node in nodes for name in node.output}
    return taken - made - {tensor.name for tensor in graph.initializer}

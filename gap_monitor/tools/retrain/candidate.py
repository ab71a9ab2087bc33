"""``Candidate``: the policy's ONNX graph with some trainable weights, and how to extend a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from gap_monitor.policy.network import PolicyNetwork, load_onnx
from gap_monitor.utils.jit import Floats

Weights = Mapping[str, Floats]


class GraphEditor:
    """Adds nodes to a copy of a model. A tensor is given by its name."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.graph = self.model.graph
        self._names = {name for node in self.graph.node for name in [*node.input, *node.output]}

    def new_name(self, stem: str) -> str:
        name = f"retrain/{stem}_{len(self._names)}"
        while name in self._names:  # The policy may have been retrained before.
            name += "_"
        self._names.add(name)
        return name

    def constant(self, value: object, dtype: type = np.float32, stem: str = "constant") -> str:
        name = self.new_name(stem)
        self.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: int) -> str:
        output = self.new_name(operator)
        self.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def rows(self, tensor: str, width: int) -> str:
        """``tensor`` as float32, in the shape (batch, width)."""
        as_float = self.node("Cast", tensor, to=TensorProto.FLOAT)
        return self.node("Reshape", as_float, self.constant([-1, width], np.int64))

    def rename(self, tensor: str) -> str:
        """Give a tensor a new name in all nodes, which frees its old name for another."""
        name = self.new_name("old")
        for node in self.graph.node:
            for names in (node.input, node.output):
                names[:] = [name if entry == tensor else entry for entry in names]
        return name


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A policy to be trained. With its initial weights, it acts as the one it was built on."""

    model: onnx.ModelProto
    output: str  # The graph's output with the actions.
    head: str  # The tensor (batch, actions) that the output is a copy of.
    #: The trainable initializers, each with the factor on its learning rate.
    learning_rates: dict[str, float]
    #: The width of each tensor that flows from the frozen part of the graph into the trained part.
    features: dict[str, int]

    def initial_weights(self) -> dict[str, Floats]:
        tensors = [t for t in self.model.graph.initializer if t.name in self.learning_rates]
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    def with_weights(self, weights: Weights) -> onnx.ModelProto:
        model = GraphEditor(self.model).model
        for tensor in model.graph.initializer:
            if tensor.name in self.learning_rates:
                tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
        return model

    def probe(self, weights: Weights, action_count: int) -> PolicyNetwork:
        """The network, with the actions and then all features as one output."""
        tensors = {self.head: action_count, **self.features}
        return probe(self.with_weights(weights), self.output, list(tensors.items()))


def probe(model: onnx.ModelProto, output: str, tensors: Sequence[tuple[str, int]]) -> PolicyNetwork:
    """Load ``model`` with these tensors, given with their widths, in the place of ``output``."""
    editor = GraphEditor(model)
    joined = editor.node("Concat", *(editor.rows(*tensor) for tensor in tensors), axis=1)
    (port,) = (port for port in editor.graph.output if port.name == output)
    port.CopyFrom(helper.make_tensor_value_info(joined, TensorProto.FLOAT, None))
    return load_network(editor.model, joined)


def load_network(model: onnx.ModelProto, output: str) -> PolicyNetwork:
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "policy.onnx"))
        return load_onnx(path, output)

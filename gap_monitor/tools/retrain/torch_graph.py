"""The trainable part of a ``Candidate``, run by PyTorch on batches so that it has gradients."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from gap_monitor.tools.retrain.candidate import Candidate, Weights
from gap_monitor.tools.retrain.layers import nodes_between
from gap_monitor.utils.jit import Floats


def _gemm(node: dict[str, Any], a: Any, b: Any, c: Any = None) -> Any:
    product = node.get("alpha", 1.0) * (a @ (b.T if node.get("transB") else b))
    return product if c is None else product + node.get("beta", 1.0) * c


def _split(node: dict[str, Any], x: Any, sizes: Any = None) -> Any:
    sizes = node.get("split") if sizes is None else sizes.tolist()
    return x.split(sizes, -1) if sizes else x.chunk(node["output_count"], -1)


def _clip(node: dict[str, Any], x: Any, low: Any = None, high: Any = None) -> Any:
    low = node.get("min", -torch.inf) if low is None else low.item()
    high = node.get("max", torch.inf) if high is None else high.item()
    return x.clamp(low, high)


#: For each of ``layers.DIFFERENTIABLE``, a function of the node's attributes and its inputs.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Div": lambda _, a, b: a / b,
    "Gemm": _gemm,
    "MatMul": lambda _, a, b: a @ b,
    "Relu": lambda _, x: x.relu(),
    "LeakyRelu": lambda node, x: functional.leaky_relu(x, node.get("alpha", 0.01)),
    "Elu": lambda node, x: functional.elu(x, node.get("alpha", 1.0)),
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Softplus": lambda _, x: functional.softplus(x),
    "Tanh": lambda _, x: x.tanh(),
    "Clip": _clip,
    "Identity": lambda _, x: x,
    "Split": _split,
    "Concat": lambda _, *parts: torch.cat(parts, -1),
}


class TorchGraph(torch.nn.Module):
    """Maps a candidate's features (batch, all features end to end) to actions (batch, actions).

    Its parameters are the changes of the weights, divided by each one's factor on the learning
    rate. Adam moves every parameter at about the same rate, so the weights move at theirs.
    """

    def __init__(self, candidate: Candidate) -> None:
        super().__init__()
        graph = candidate.model.graph
        self._candidate = candidate
        nodes = nodes_between(graph, candidate.learning_rates, candidate.head)
        self._nodes = [(node, _attributes(node)) for node in nodes]
        used = {name for node in nodes for name in node.input}
        self._stored = {
            tensor.name: torch.tensor(numpy_helper.to_array(tensor))
            for tensor in graph.initializer
            if tensor.name in used
        }
        self.changes = torch.nn.ParameterList(
            torch.zeros_like(self._stored[name]) for name in candidate.learning_rates
        )

    def forward(self, features: Any) -> Any:
        widths = self._candidate.features
        tensors = self._stored | self._weights()
        tensors |= zip(widths, features.split(list(widths.values()), -1), strict=True)
        for node, attributes in self._nodes:
            inputs = [tensors[name] if name else None for name in node.input]
            outputs = OPERATORS[node.op_type](attributes, *inputs)
            tensors |= zip(
                node.output, outputs if node.op_type == "Split" else [outputs], strict=True
            )
        return tensors[self._candidate.head].reshape(len(features), -1)

    def weights(self) -> dict[str, Floats]:
        return {name: weight.detach().numpy() for name, weight in self._weights().items()}

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def set_weights(self, weights: Weights) -> None:
        rates = self._candidate.learning_rates.items()
        for (name, rate), change in zip(rates, self.changes, strict=True):
            change.copy_((torch.tensor(weights[name]) - self._stored[name]) / rate)

    def _weights(self) -> dict[str, Any]:
        rates = self._candidate.learning_rates.items()
        return {
            name: self._stored[name] + rate * change
            for (name, rate), change in zip(rates, self.changes, strict=True)
        }


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    return {**attributes, "output_count": len(node.output)}

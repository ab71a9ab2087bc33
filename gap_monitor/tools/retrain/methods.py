"""The ways to make the old network trainable, each as a change of its ONNX graph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from gap_monitor.policy.network import PolicyNetwork
from gap_monitor.tools.retrain import layers
from gap_monitor.tools.retrain.candidate import Candidate, GraphEditor
from gap_monitor.tools.retrain.options import Method
from gap_monitor.tools.retrain.problem import Standardizer
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The width of each hidden layer of a network that is added to the old one.
HIDDEN_WIDTH = 128
RESIDUAL_LAYERS = 2
#: The factor on the learning rate of the old network's own weights. They are far more than a
#: correction needs, and each step moves them all.
FINE_TUNING_RATE = 0.1
#: The name of the teacher's extra input.
PRIVILEGED = "privileged"


@dataclass(frozen=True, kw_only=True)
class OldNetwork:
    """The network to start from, and the sizes of its signals on the fitted unit."""

    model: onnx.ModelProto
    network: PolicyNetwork
    input_widths: dict[str, int]  # Of each input that is not recurrent.
    inputs: Standardizer  # For all those inputs, end to end.
    actions: Standardizer
    action_unit: Floats  # (actions,): a small change of action, as exploration makes.
    max_correction: float  # The most that an added network may change an action.


def default_method(model: onnx.ModelProto, output: str) -> Method:
    """Fine-tuning gains the most, if it can reach all the dense layers."""
    tunable = layers.tunable_layers(model.graph, output)
    is_whole = tunable and tunable == layers.dense_layers(model.graph, output)
    return Method.FINE_TUNE if is_whole else Method.RESIDUAL


def fine_tuned(old: OldNetwork) -> Candidate:
    """Train the network's own layers: all from the last operator on that has no gradient here."""
    graph, output = old.model.graph, old.network.output
    tunable = layers.tunable_layers(graph, output)
    rates = {name: FINE_TUNING_RATE for layer in tunable for name in layer.weights}
    widths = {layer.input: layer.width for layer in layers.dense_layers(graph, output)}
    inflows = layers.inflows(graph, layers.nodes_between(graph, rates, output))
    features = {name: widths[name] for name in sorted(inflows)}
    if not rates:
        raise InputError(
            f"policy {old.network.name} does not end in dense layers that can be fine-tuned; "
            "use --method residual"
        )
    return Candidate(
        model=old.model, output=output, head=output, learning_rates=rates, features=features
    )


def residual(old: OldNetwork, rng: np.random.Generator, privileged_width: int = 0) -> Candidate:
    """Add a small network's correction to the frozen one's action.

    With ``privileged_width``, it has a further input, as a teacher does. The weights for that input
    come last, so that all others have the same names with it and without.
    """
    column = _Column(old, rng)
    first = hidden = column.layer([column.observation])
    for _ in range(RESIDUAL_LAYERS - 1):
        hidden = column.layer([hidden])
    column.correct_action([hidden])
    if privileged_width:
        column.add_input(PRIVILEGED, privileged_width, before=first)
    return column.candidate()


def progressive(old: OldNetwork, rng: np.random.Generator) -> Candidate:
    """Train a column beside the frozen network, fed by each of its layers."""
    dense = layers.dense_layers(old.model.graph, old.network.output)
    if len(dense) < 2:
        raise InputError(
            f"policy {old.network.name} has no hidden layer for a second column to read; "
            "use --method residual"
        )
    column = _Column(old, rng)
    *laterals, last = (column.feature(layer.input, layer.width) for layer in dense[1:])
    hidden = column.layer([column.observation])
    for lateral in laterals:
        hidden = column.layer([hidden, lateral])
    column.correct_action([hidden, last])
    return column.candidate()


class _Column:
    """Builds a network beside the old one. A tensor here is (batch, width), in float32."""

    def __init__(self, old: OldNetwork, rng: np.random.Generator) -> None:
        self._old, self._rng = old, rng
        self._editor = editor = GraphEditor(old.model)
        self._widths: dict[str, int] = {}
        self._features: list[str] = []
        self._weights: list[str] = []
        self._head = ""

        self._old_output = editor.rename(old.network.output)
        self._old_action = self.feature(self._old_output, len(old.action_unit))
        inputs = [editor.rows(name, width) for name, width in old.input_widths.items()]
        joined = editor.node("Concat", *inputs, self._old_action, axis=1)
        mean, gain = np.hstack([old.inputs, old.actions])
        centred = editor.node("Sub", joined, editor.constant(mean))
        #: The old network's inputs and its action, standardized.
        self.observation = self.feature(
            editor.node("Mul", centred, editor.constant(gain)), len(mean)
        )

    def feature(self, tensor: str, width: int) -> str:
        """Make a tensor of the frozen graph available to the column."""
        rows = self._editor.rows(tensor, width)
        self._features.append(rows)
        self._widths[rows] = width
        return rows

    def layer(self, inputs: Sequence[str]) -> str:
        hidden = self._editor.node("Elu", self._dense(inputs, HIDDEN_WIDTH, gain=1.0))
        self._widths[hidden] = HIDDEN_WIDTH
        return hidden

    def correct_action(self, inputs: Sequence[str]) -> None:
        """Make the graph's output the old action plus a bounded correction, which starts at 0."""
        editor, old = self._editor, self._old
        in_units = self._dense(inputs, len(old.action_unit), gain=0.0)
        share = editor.node("Mul", in_units, editor.constant(old.action_unit / old.max_correction))
        correction = editor.node(
            "Mul", editor.node("Tanh", share), editor.constant(old.max_correction)
        )
        self._head = editor.node("Add", self._old_action, correction)

        (port,) = (port for port in editor.graph.output if port.name == old.network.output)
        shaped = editor.node("Reshape", self._head, editor.node("Shape", self._old_output))
        output_type = port.type.tensor_type.elem_type
        editor.graph.node.append(helper.make_node("Cast", [shaped], [port.name], to=output_type))

    def add_input(self, name: str, width: int, before: str) -> None:
        """Add an input to the graph, which acts on the layer that gives the tensor ``before``."""
        editor, graph = self._editor, self._editor.graph
        graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))
        self._features.append(name)
        self._widths[name] = width
        place = next(i for i, node in enumerate(graph.node) if before in node.output)
        later = list(graph.node[place:])
        del graph.node[place:]
        weighted = editor.node("MatMul", name, self._weight(np.zeros((width, HIDDEN_WIDTH))))
        later[0].input[0] = editor.node("Add", later[0].input[0], weighted)
        graph.node.extend(later)

    def candidate(self) -> Candidate:
        return Candidate(
            model=self._editor.model,
            output=self._old.network.output,
            head=self._head,
            learning_rates=dict.fromkeys(self._weights, 1.0),
            features={name: self._widths[name] for name in self._features},
        )

    def _dense(self, inputs: Sequence[str], width: int, gain: float) -> str:
        """A bias, plus a matrix times each of the ``inputs``. ``gain`` is its first spread."""
        total = self._weight(np.zeros(width))
        for tensor in inputs:
            fan_in = self._widths[tensor]
            sigma = gain / math.sqrt(fan_in * len(inputs))
            matrix = self._weight(self._rng.normal(0, sigma, (fan_in, width)))
            total = self._editor.node("Add", self._editor.node("MatMul", tensor, matrix), total)
        return total

    def _weight(self, initial: Floats) -> str:
        self._weights.append(self._editor.constant(initial, stem="weight"))
        return self._weights[-1]

"""What the tests of ``retrain`` share: small networks, and the mark of those that need PyTorch."""

from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from gap_monitor.policy.network import load_onnx
from gap_monitor.tools.retrain import methods
from gap_monitor.tools.retrain.layers import read_model
from gap_monitor.tools.retrain.problem import Standardizer

NEEDS_EXTRA = [
    pytest.mark.extras,
    pytest.mark.skipif(
        not find_spec("stable_baselines3"), reason="needs the retrain extra: make test-extras"
    ),
]
INPUTS, HIDDEN, ACTIONS = 6, 8, 2
MAX_CORRECTION = 0.5
BUILDERS = {
    "fine-tune": lambda old, _: methods.fine_tuned(old),
    "residual": methods.residual,
    "progressive": methods.progressive,
}


def save_mlp(path, activation="Elu", last="Tanh"):
    """A network as trainers export it: it centres, has two layers, and gives means and sigmas."""
    rng = np.random.default_rng(0)
    weights = {
        "mean": rng.normal(size=INPUTS),
        "w1": rng.normal(0, 0.4, (HIDDEN, INPUTS)),
        "b1": rng.normal(size=HIDDEN),
        "w2": rng.normal(0, 0.3, (HIDDEN, 2 * ACTIONS)),
    }
    nodes = [
        helper.make_node("Sub", ["obs", "mean"], ["centred"]),
        helper.make_node("Gemm", ["centred", "w1", "b1"], ["sum"], transB=1),
        helper.make_node(activation, ["sum"], ["hidden"]),
        helper.make_node("MatMul", ["hidden", "w2"], ["both"]),
        helper.make_node("Split", ["both"], ["means", "sigmas"], axis=1),
        helper.make_node(last, ["means"], ["actions"]),
    ]
    graph = helper.make_graph(
        nodes,
        "mlp",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, INPUTS])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, [1, ACTIONS])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"joint_names": "hip,knee"})
    onnx.save(model, path)
    return path


def old_network(path):
    network = load_onnx(path, "actions")
    width = INPUTS // len(network.inputs)
    return methods.OldNetwork(
        model=read_model(path),
        network=network,
        input_widths=dict.fromkeys(network.inputs, width),
        inputs=Standardizer(np.full(INPUTS, 0.1), np.full(INPUTS, 2.0)),
        actions=Standardizer(np.zeros(ACTIONS), np.ones(ACTIONS)),
        action_unit=np.full(ACTIONS, 0.1),
        max_correction=MAX_CORRECTION,
    )


def moved_weights(candidate, sigma):
    rng = np.random.default_rng(1)
    return {
        name: (weight + rng.normal(0, sigma, weight.shape)).astype(np.float32)
        for name, weight in candidate.initial_weights().items()
    }

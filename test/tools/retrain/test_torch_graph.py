"""What PyTorch trains must be what onnxruntime runs."""

import numpy as np
import pytest

from gap_monitor.tools.retrain.layers import DIFFERENTIABLE
from rigs.retraining import (
    ACTIONS,
    BUILDERS,
    INPUTS,
    NEEDS_EXTRA,
    moved_weights,
    old_network,
    save_mlp,
)

pytestmark = NEEDS_EXTRA


@pytest.mark.parametrize("method", BUILDERS)
@pytest.mark.parametrize("activation", ["Elu", "Relu", "LeakyRelu", "Sigmoid", "Softplus", "Tanh"])
def test_torch_gives_the_actions_of_onnxruntime(tmp_path, method, activation):
    import torch

    from gap_monitor.tools.retrain.torch_graph import OPERATORS, TorchGraph

    rng = np.random.default_rng(0)
    candidate = BUILDERS[method](old_network(save_mlp(tmp_path / "old.onnx", activation)), rng)
    graph = TorchGraph(candidate)
    graph.set_weights(moved_weights(candidate, 0.1))
    probe = candidate.probe(graph.weights(), ACTIONS)
    rows = np.array([probe.run([x], np.zeros(0)).ravel() for x in rng.normal(size=(9, INPUTS))])

    actions = graph(torch.tensor(rows[:, ACTIONS:], dtype=torch.float32))
    np.testing.assert_allclose(actions.detach().numpy(), rows[:, :ACTIONS], atol=1e-5)
    actions.sum().backward()
    assert all(change.grad.abs().sum() > 0 for change in graph.changes)
    assert set(OPERATORS) == DIFFERENTIABLE

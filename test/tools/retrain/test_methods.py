"""The changes to a policy's ONNX graph that make it trainable."""

import numpy as np
import onnx
import pytest

from gap_monitor.tools.retrain import methods
from gap_monitor.tools.retrain.candidate import load_network
from gap_monitor.tools.retrain.trim import Trim
from gap_monitor.utils.errors import InputError
from rigs.deployed import save_network
from rigs.retraining import (
    BUILDERS,
    INPUTS,
    MAX_CORRECTION,
    moved_weights,
    old_network,
    save_mlp,
)

OBSERVATIONS = np.random.default_rng(2).normal(size=(20, INPUTS))


def actions_of(model, hidden=0):
    network, state = load_network(model, "actions"), np.zeros(hidden)
    rows = [np.split(row, len(network.inputs)) for row in OBSERVATIONS]
    return np.array([network.run(inputs, state).ravel().copy() for inputs in rows])


def build(method, old):
    return BUILDERS[method](old, np.random.default_rng(0))


@pytest.mark.parametrize("method", BUILDERS)
def test_a_candidate_starts_as_the_old_policy_and_keeps_its_ports_and_metadata(tmp_path, method):
    original = onnx.load(path := save_mlp(tmp_path / "old.onnx"))
    candidate = build(method, old_network(path))
    np.testing.assert_allclose(actions_of(candidate.model), actions_of(original), atol=1e-6)

    trained = candidate.with_weights(moved_weights(candidate, 0.1))
    onnx.checker.check_model(trained, full_check=True)
    assert np.abs(actions_of(trained) - actions_of(original)).max() > 1e-3
    assert trained.graph.input == original.graph.input
    assert trained.graph.output == original.graph.output
    assert trained.metadata_props == original.metadata_props


@pytest.mark.parametrize("method", ["residual", "progressive"])
def test_a_correction_is_bounded_whatever_its_weights(tmp_path, method):
    old = old_network(save_mlp(tmp_path / "old.onnx"))
    candidate = build(method, old)
    wild = candidate.with_weights(moved_weights(candidate, 10.0))
    change = np.abs(actions_of(wild) - actions_of(old.model))
    assert change.max() == pytest.approx(MAX_CORRECTION, abs=1e-5)


def test_a_recurrent_policy_with_two_inputs_keeps_its_state_under_a_residual(tmp_path):
    save_network(path := tmp_path / "old.onnx", {"near": 3, "far": 3}, hidden=4)
    candidate = build("residual", old_network(path))
    expected = actions_of(onnx.load(path), hidden=4)
    np.testing.assert_allclose(actions_of(candidate.model, hidden=4), expected, atol=1e-6)


def test_a_retrained_policy_can_be_retrained(tmp_path):
    first = build("residual", old_network(save_mlp(tmp_path / "old.onnx")))
    onnx.save(once := first.with_weights(moved_weights(first, 0.1)), tmp_path / "once.onnx")
    second = build("residual", old_network(tmp_path / "once.onnx"))
    onnx.checker.check_model(second.model, full_check=True)
    np.testing.assert_allclose(actions_of(second.model), actions_of(once), atol=1e-6)


def test_a_trim_scales_and_shifts_each_action(tmp_path):
    original = onnx.load(save_mlp(tmp_path / "old.onnx"))
    trim = Trim(gain=np.array([1.5, 0.5]), offset=np.array([0.25, -1.0]))
    expected = trim.gain * actions_of(original) + trim.offset
    np.testing.assert_allclose(
        actions_of(trim.applied_to(original, "actions")), expected, atol=1e-6
    )


def test_fine_tuning_stops_at_an_operator_without_a_gradient(tmp_path):
    partly = methods.fine_tuned(old_network(save_mlp(tmp_path / "a.onnx", activation="Sin")))
    assert list(partly.learning_rates) == ["w2"]
    with pytest.raises(InputError, match="does not end in dense layers.*--method residual"):
        methods.fine_tuned(old_network(save_mlp(tmp_path / "b.onnx", last="Sin")))


def test_a_progressive_network_needs_a_hidden_layer(tmp_path):
    save_network(path := tmp_path / "linear.onnx", {"obs": INPUTS})
    with pytest.raises(InputError, match="no hidden layer"):
        build("progressive", old_network(path))


@pytest.mark.parametrize(("activation", "method"), [("Elu", "fine-tune"), ("Sin", "residual")])
def test_the_default_is_fine_tuning_where_that_reaches_every_layer(tmp_path, activation, method):
    model = onnx.load(save_mlp(tmp_path / "old.onnx", activation))
    assert methods.default_method(model, "actions") == method

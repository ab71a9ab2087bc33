"""Contracts that are refused. ``checks/policy/test_comparison.py`` runs those that are not."""

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from rigs.deployed import deploy, save_network
from rigs.leg import ROOT
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")


TERMS = ["joint_position", {"term": "joint_velocity", "scale": 0.1}, "goal", "last_action"]


@pytest.mark.parametrize(
    ("policy", "answer"),
    [
        ({"history": 2}, "takes 8 inputs, but policy.observation gives 16: joint_position 2 x 2, "),
        ({"joints": ["hip"]}, "gives 2 actions, but 1 joints are commanded"),
        ({"observation": None}, "has no contract in it"),
        ({"observation": ["unmeasured", "unmeasured"]}, "give the width of unmeasured and"),
        ({"observation": ["projected_gravity"]}, "needs a base that moves"),
        ({"observation": [{"term": "goal", "period": 1}]}, "period has no effect"),
        ({"observation": [{"term": "goal", "input": "x"}]}, "unknown input 'x'.* Valid: obs"),
        ({"output": "value"}, "unknown output 'value'.* Valid: actions"),
        ({"path": "policy.pt"}, "is a PyTorch file.*torch.onnx.export"),
        ({"external": True}, "give one of"),
    ],
)
def test_a_contract_that_cannot_be_right_is_refused(rig, policy, answer):
    save_network(rig.folder / "policy.onnx", {"obs": 8})
    (rig.folder / "policy.pt").write_bytes(b"PK\x03\x04")
    policy = {"path": "policy.onnx", "observation": TERMS} | policy
    rig.configure(policy=policy, state="joint_states", command="commands", csv=None)
    with pytest.raises(InputError, match=answer):
        rig.replay(bag_of(rig.folder, deploy(lambda *_: np.zeros(2), 0.1)))


@pytest.mark.parametrize(
    ("override", "answer"),
    [
        (
            "policy.observation=[joint_position, goal]",
            r"takes \d+ inputs.* joint_position \d, goal \d",
        ),
        ("policy.path=arm/arm.xml", "no usable ONNX file"),
        ("policy.action_scale=0", "cannot be zero"),
    ],
)
def test_a_contract_that_does_not_fit_the_network(override, answer):
    with pytest.raises(InputError, match=answer):
        offline_monitor(Setup.load(ROOT / "config/arm.yaml", [override]))

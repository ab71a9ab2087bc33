"""Contracts in the forms that frameworks export, against one controller that follows them."""

import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.monitor.builder import offline_monitor
from rigs.contracts import POSE, SCALE, export_policy
from rigs.deployed import deploy
from rigs.messages import bag_of

pytestmark = pytest.mark.usefixtures("undiagnosed")


@pytest.mark.parametrize("kind", ["mjlab", "isaac_lab", "unitree"])
def test_an_imported_contract_gives_the_commands_and_the_gains(rig, kind):
    network = export_policy(rig, kind)

    def controller(q, v, _goal, memory):
        terms = [
            memory.stacked(q[::-1] - POSE).ravel(),
            np.clip(v[::-1], -1, 1) * [0.1, 0.2],
            memory.action,
        ]
        memory.action = network(np.concatenate(terms))
        return (POSE + SCALE * memory.action)[::-1]

    result = rig.replay(bag_of(rig.folder, deploy(controller, 2)))
    assert result["alerts"] == []
    assert result["policy"]["steps"] > 90
    assert result["policy"]["max"] < 1e-3
    setup = rig.setup()
    assert setup.config.rate == 50
    assert setup.robot.actuation.joints.springs(None).tolist() == [[20, 10], [1, 0.5]]


def test_the_config_overrides_the_contract_joint_by_joint(rig):
    export_policy(rig, "unitree")
    setup = rig.setup("actuators.kp={hip: 7}", "policy.action_scale=2")
    assert (setup.robot.actuation.joints.kp.tolist(), setup.policy.scale.tolist()) == (
        [7, 10],
        [2, 2],
    )


@pytest.mark.parametrize("kind", ["mjlab", "isaac_lab", "unitree"])
def test_a_term_that_is_not_known_has_no_sensor(rig, kind):
    export_policy(rig, kind, ("joint_vel", "height_scan"))
    assert "height_scan" in offline_monitor(rig.setup()).check(PolicyCheck).comparison.missing_input


@pytest.mark.parametrize(
    ("kind", "edit", "answer"),
    [
        (
            "unitree",
            ("history_length: 3", "history_length: 4"),
            "takes 10 inputs.* gives 12: joint_pos_rel 2 x 4",
        ),
        ("unitree", ("[1, 0]", "[1, 5]"), "goes up to motor 5, but the robot has 2"),
        ("unitree", ("step_dt", "dt"), "has no 'step_dt'"),
        ("unitree", ("0.02", "0"), "cannot be read"),
        ("unitree", ("joint_ids_map", "map"), "is neither"),
        (
            "isaac_lab",
            ("JointPosition", "InverseKinematics"),
            "can be imported, not InverseKinematicsAction",
        ),
        ("isaac_lab", ("knee", "shin"), "unknown .*joint 'shin'"),
        ("mjlab", ("0.500,0.250", "1,2,3"), "action_scale has 3 values for 2 joints"),
    ],
)
def test_a_contract_that_does_not_fit_is_refused(rig, kind, edit, answer):
    export_policy(rig, kind, edit)
    with pytest.raises(InputError, match=answer):
        rig.setup()

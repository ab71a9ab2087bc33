"""Contracts in the forms that frameworks export, against one controller that follows them."""

import numpy as np
import pytest
import yaml

from deployed import deploy, save_network
from gap_monitor import InputError
from messages import bag_of
from rig import MODEL

pytestmark = pytest.mark.usefixtures("undiagnosed")

POSE, SCALE = np.array([-0.4, 0.2]), np.array([0.5, 0.25])  # Knee first, as the policy has them.
MJLAB = {
    "joint_names": "knee,hip",
    "joint_stiffness": "10.000,20.000",
    "joint_damping": "0.500,1.000",
    "default_joint_pos": "-0.400,0.200",
    "command_names": "",
    "observation_names": "joint_pos,joint_vel,actions",
    "observation_terms_scale": "1.000,0.100;0.200,1.000",
    "observation_terms_clip": "-inf;inf,-1.000;1.000,-inf;inf",
    "observation_terms_history_length": "3.000,0.000,0.000",
    "action_scale": "0.500,0.250",
}


def observation(name, **overloads):
    plain = {"clip": None, "flatten_history_dim": True, "history_length": 0, "scale": None}
    return {
        "name": name,
        "shape": [2],
        "overloads": plain | overloads,
        "extras": {"modifiers": None},
    }


NAMES = {"joint_names": ["knee", "hip"]}
ISAAC_LAB = {
    "actions": [
        {"full_path": "isaaclab.envs.mdp.actions.joint_actions.JointPositionAction", "clip": None}
        | {"scale": SCALE.tolist(), "offset": POSE.tolist(), "shape": [2], **NAMES}
    ],
    "observations": {
        "policy": [
            observation("joint_pos_rel", history_length=3)
            | {"joint_pos_offsets": POSE.tolist(), **NAMES},
            observation("joint_vel_rel", clip=[-1, 1], scale=[0.1, 0.2]) | NAMES,
            observation("last_action"),
        ]
    },
    "articulations": {
        "robot": {"default_joint_stiffness": [10, 20], "default_joint_damping": [0.5, 1], **NAMES}
    },
    "scene": {"dt": 0.02, "decimation": 10, "physics_dt": 0.002},
}
UNITREE = """
joint_ids_map: [1, 0]
step_dt: 0.02
stiffness: [20, 10]
damping: [1, 0.5]
default_joint_pos: [-0.4, 0.2]
actions:
  JointPositionAction:
    clip: [[-100, 100], [-100, 100]]
    scale: [0.5, 0.25]
    offset: [-0.4, 0.2]
    joint_ids: !!python/object/apply:builtins.slice [null, null, null]
observations:
  joint_pos_rel: {params: {}, clip: null, scale: [1.0, 1.0], history_length: 3}
  joint_vel_rel: {params: {}, clip: [-1, 1], scale: [0.1, 0.2], history_length: 1}
  last_action: {params: {}, clip: null, scale: [1.0, 1.0], history_length: 1}
"""
FILES = {"isaac_lab": yaml.safe_dump(ISAAC_LAB), "unitree": UNITREE}


def exported(rig, kind, edit=("", ""), width=10):
    metadata = (
        {key: text.replace(*edit) for key, text in MJLAB.items()} if kind == "mjlab" else None
    )
    network = save_network(rig.folder / "policy.onnx", {"obs": width}, metadata=metadata)
    (rig.folder / "leg.xml").write_text(MODEL[: MODEL.index("<actuator>")] + "</mujoco>")
    (rig.folder / "contract.yaml").write_text(FILES.get(kind, "").replace(*edit))
    policy = {"path": "policy.onnx", "contract": "contract.yaml" if kind in FILES else None}
    rate = 50 if kind == "mjlab" else None
    rig.configure(
        policy=policy, rate=rate, state="joint_states", command="commands", goal=None, csv=None
    )
    return network


@pytest.mark.parametrize("kind", ["mjlab", "isaac_lab", "unitree"])
def test_an_imported_contract_gives_the_commands_and_the_gains(rig, kind):
    network = exported(rig, kind)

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
    exported(rig, "unitree")
    setup = rig.setup("actuators.kp={hip: 7}", "policy.action_scale=2")
    assert (setup.robot.actuation.joints.kp.tolist(), setup.policy.scale.tolist()) == (
        [7, 10],
        [2, 2],
    )


@pytest.mark.parametrize("kind", ["mjlab", "isaac_lab", "unitree"])
def test_a_term_that_is_not_known_has_no_sensor(rig, kind):
    exported(rig, kind, ("joint_vel", "height_scan"))
    assert "height_scan" in rig.setup().monitor().policy_check.lacks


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
    exported(rig, kind, edit)
    with pytest.raises(InputError, match=answer):
        rig.setup()

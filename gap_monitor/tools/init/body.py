"""What a model says about the robot: its joints or rotors, its base, and objects beside it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.mechanics import ModelConfig
from gap_monitor.tools.init.draft import Draft, Entries, Guess
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_scalar, servo_of
from gap_monitor.twin.parts.bodies import free_joint
from gap_monitor.twin.parts.joints import mimics
from gap_monitor.utils.jit import Floats

DESCRIPTION_TOPIC = "robot_description"
#: A model is taken for a multicopter if at least this many sites or bodies are named like rotors.
MIN_ROTORS = 3
#: A rigid body with this many sites is taken for a multicopter, whatever the sites are called.
USUAL_ROTOR_COUNTS = (4, 6, 8)
#: The guessed thrust of all rotors together, in multiples of the weight.
THRUST_TO_WEIGHT = 2
GRAVITY = 9.81  # m/s²

_GRIPPER_NAME = re.compile("grip|finger|jaw", re.IGNORECASE)
_ROTOR_NAME = re.compile("motor|rotor|prop|thrust", re.IGNORECASE)
#: MuJoCo's body 0 is the world.
_FIRST_BODY = 1


@dataclass
class RobotBody:
    """What the other parts of ``init`` need to know of the model. Empty if there is none."""

    joints: list[str] = field(default_factory=list)
    actuation_mode: str | None = None  # The mode of the model's first actuator.
    is_floating: bool = False
    pose: list[float] = field(default_factory=list)  # rad or m: each joint in the first keyframe.
    rotors: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)  # Free bodies other than the robot.

    @property
    def driven(self) -> list[str]:
        """The names of the parts that take commands: the rotors if any, or else the joints."""
        return self.rotors or self.joints

    def keep_joints(self, names: set[str]) -> None:
        self.pose = [q for joint, q in zip(self.joints, self.pose, strict=True) if joint in names]
        self.joints = [joint for joint in self.joints if joint in names]


class _RotorFrame(NamedTuple):
    name: str
    offset: Floats  # (3,) m from the base, along the world's axes.


def draft_body(path: Path | None, description: str, draft: Draft) -> RobotBody:
    """Fill in ``model`` and what follows from it.

    With no ``path``, the model is ``description``: the text on a bag's ``robot_description``.
    """
    draft.model = {"path": path} if path else {"topic": DESCRIPTION_TOPIC}
    model = load_model(ModelConfig.model_validate(draft.model), description).compile()
    actuators = actuators_by_joint(model)
    if not actuators and (rotors := _find_rotors(model)):
        draft.rotors = _rotors_section(model, rotors)
        return RobotBody(is_floating=True, rotors=[rotor.name for rotor in rotors])

    joints = list(actuators) or _independent_joints(model)
    root = int(model.body_rootid[model.joint(joints[0]).bodyid[0]]) if joints else _FIRST_BODY
    free_bodies = [i for i in range(model.nbody) if free_joint(model, i) is not None]
    qpos = model.key_qpos[0] if model.nkey else model.qpos0
    body = RobotBody(
        joints=joints,
        actuation_mode=servo_of(model, actuators[joints[0]][0]).mode if actuators else None,
        is_floating=root in free_bodies,
        pose=[float(qpos[model.joint(joint).qposadr[0]]) for joint in joints],
        objects=[model.body(i).name for i in free_bodies if i != root and model.body(i).name],
    )
    draft.joints = joints or None
    if grippers := [joint for joint in joints if _GRIPPER_NAME.search(joint)]:
        draft.grippers = Guess(grippers, "they close on things, which is no fault")
    if body.is_floating and (imu := _imu_site(model, root)):
        draft.base = {"site": Guess(imu, "the base's signals are those of this site")}
    return body


def _independent_joints(model: mujoco.MjModel) -> list[str]:
    """The named hinges and slides that do not mimic another joint."""
    followers = mimics(model)
    return [
        model.joint(i).name
        for i in range(model.njnt)
        if is_scalar(model, i) and i not in followers and model.joint(i).name
    ]


def _imu_site(model: mujoco.MjModel, body: int) -> str | None:
    sites = [model.site(i).name for i in range(model.nsite) if model.site_bodyid[i] == body]
    return next((site for site in sites if "imu" in site.lower()), None)


def _find_rotors(model: mujoco.MjModel) -> list[_RotorFrame]:
    """The sites, or else the bodies, that look like rotors."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    sites = [data.site(i) for i in range(model.nsite)]
    bodies = [data.body(i) for i in range(_FIRST_BODY + 1, model.nbody)]
    named_sites = [site for site in sites if _ROTOR_NAME.search(site.name)]
    named_bodies = [body for body in bodies if _ROTOR_NAME.search(body.name)]
    if len(named_sites) >= MIN_ROTORS:
        frames = named_sites
    elif len(named_bodies) >= MIN_ROTORS:
        frames = named_bodies
    elif model.njnt <= 1 and len(sites) in USUAL_ROTOR_COUNTS:
        frames = sites
    else:
        frames = []
    return [_RotorFrame(frame.name, frame.xpos - data.xpos[_FIRST_BODY]) for frame in frames]


def _rotors_section(model: mujoco.MjModel, rotors: list[_RotorFrame]) -> Entries:
    # Rotors on one diagonal turn the same way.
    spins = [int(np.sign(rotor.offset[0] * rotor.offset[1]) or 1) for rotor in rotors]
    thrust = THRUST_TO_WEIGHT * GRAVITY * float(model.body_mass.sum()) / len(rotors)
    return {
        "at": Guess([rotor.name for rotor in rotors], "in the order of the commands"),
        "spin": Guess(spins, "as on a PX4 quadcopter: 1 turns clockwise"),
        "max_thrust": Guess(
            float(f"{thrust:.3g}"), "N a rotor, if all together lift twice the weight"
        ),
    }

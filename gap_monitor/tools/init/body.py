"""What a model says about the robot."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

from gap_monitor.config.mechanics import Model
from gap_monitor.tools.init.text import Draft, Guess
from gap_monitor.twin.loading.model import load_model
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_scalar, servo_of
from gap_monitor.twin.parts.bodies import free_joint
from gap_monitor.twin.parts.joints import mimics


@dataclass
class Body:
    """Empty where there is no model."""

    joints: list[str] = field(default_factory=list)
    mode: str | None = None  # Of the model's actuators.
    floats: bool = False
    pose: list[float] = field(default_factory=list)
    rotors: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)

    @property
    def driven(self) -> list[str]:
        return self.rotors or self.joints


def describe_body(path: Path | None, description: str, draft: Draft) -> Body:
    """``description`` is the text of ``robot_description``, for a robot with no file."""
    settings = {"path": path} if path else {"topic": "robot_description"}
    model = load_model(Model.model_validate(settings), description).compile()
    draft["model"] = settings
    actuated = actuators_by_joint(model)
    scalar = [j for j in range(model.njnt) if is_scalar(model, j) and j not in mimics(model)]
    body = Body(list(actuated) or [model.joint(j).name for j in scalar if model.joint(j).name])
    free = [b for b in range(model.nbody) if free_joint(model, b) is not None]
    root = int(model.body_rootid[model.joint(body.joints[0]).bodyid[0]]) if body.joints else 1
    body.floats = root in free
    body.objects = [model.body(b).name for b in free if b != root and model.body(b).name]
    if actuated:
        body.mode = servo_of(model, next(iter(actuated.values()))[0]).mode
    elif rotors := _rotors(model):
        draft["rotors"] = rotors
        return Body(floats=True, rotors=list(rotors["at"].value))
    rest = model.key_qpos[0] if model.nkey else model.qpos0
    body.pose = [float(rest[model.joint(joint).qposadr[0]]) for joint in body.joints]
    draft["joints"] = body.joints
    if grippers := [name for name in body.joints if re.search("grip|finger|jaw", name, re.I)]:
        draft["grippers"] = Guess(grippers, "they close on things, which is no fault")
    sites = [model.site(s).name for s in range(model.nsite) if model.site_bodyid[s] == root]
    if body.floats and (imus := [name for name in sites if "imu" in name.lower()]):
        draft["base"] = {"site": Guess(imus[0], "the base's signals are those of this site")}
    return body


def _rotors(model: mujoco.MjModel) -> Draft | None:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    frames = (
        [data.site(i) for i in range(model.nsite)],
        [data.body(i) for i in range(2, model.nbody)],
    )
    named = (
        [f for f in own if re.search("motor|rotor|prop|thrust", f.name, re.I)] for own in frames
    )
    found = next((own for own in named if len(own) >= 3), [])
    if not found and not model.njnt > 1 and len(frames[0]) in (4, 6, 8):
        found = frames[0]
    if not found:
        return None
    spins = [int(np.sign(np.prod((f.xpos - data.xpos[1])[:2])) or 1) for f in found]
    thrust = 2 * 9.81 * float(model.body_mass.sum()) / len(found)
    return {
        "at": Guess([frame.name for frame in found], "in the order of the commands"),
        "spin": Guess(spins, "as on a PX4 quadcopter: 1 turns clockwise"),
        "max_thrust": Guess(
            float(f"{thrust:.3g}"), "N a rotor, if all together lift twice the weight"
        ),
    }

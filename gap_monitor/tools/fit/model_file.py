"""The user's model with the fitted values in it, as MJCF."""

import difflib
import math
from collections.abc import Sequence

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.tools.fit.parameters import NO_LAG, OF_BODY, Parameter, commanded
from gap_monitor.twin.loading.model import Loaded, load_model
from gap_monitor.twin.parts.actuators import (
    actuators_by_joint,
    is_simple,
    servo_of,
    set_lag,
)
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, one_line

_LIMITED = mujoco.mjtLimited.mjLIMITED_TRUE


class ModelFile:
    """Both sides of the diff are written by MuJoCo, so that it shows only what the fit changed."""

    def __init__(self, config: Config, robot: Robot) -> None:
        self._config, self._description = config, robot.description
        self._strength = robot.actuation.joints.strength
        try:
            self._whole = True
            loaded = self._load()
            self._original = model = loaded.compile()
        except InputError:  # A sensor or a skin needs a mesh that is missing.
            self._whole = False
            loaded = self._load()
            self._original = model = loaded.compile()
        self._before = _text(loaded)
        single = {j: own[0] for j, own in actuators_by_joint(model).items() if len(own) == 1}
        #: By joint, the model's actuator that the twin uses.
        self.actuators = {
            j: a for j in commanded(robot) if (a := single.get(j, -1)) >= 0 and is_simple(model, a)
        }
        modes = dict(zip(commanded(robot), robot.actuation.joints.modes, strict=True))
        #: The joints whose gains the model can hold.
        self.servos = {
            joint
            for joint, a in self.actuators.items()
            if servo_of(model, a).mode
            == {"pd": "position"}.get(modes[joint], modes[joint])
            != "torque"
        }
        self.has_delay = any(
            model.actuator_delay[own[0]] for own in actuators_by_joint(model).values()
        )

    def _load(self) -> Loaded:
        return load_model(self._config.model, self._description, whole=self._whole)

    def written(self, robot: Robot, moved: Sequence[Parameter]) -> tuple[str, str]:
        """The text and its diff. ``robot`` has the values, of which ``moved`` are new."""
        loaded, model = self._load(), robot.model
        spec, quantities = loaded.spec, {(p.part, p.quantity) for p in moved}
        bodies = {part for part, quantity in quantities if quantity in OF_BODY}
        overruled = spec.compiler.settotalmass > 0 or spec.compiler.inertiafromgeom == 1
        for i, body in enumerate(spec.bodies):
            if i and (body.name in bodies or (bodies and overruled)):
                _set_inertia(
                    body, model.body(body.name) if body.name in bodies else self._original.body(i)
                )
        if bodies and overruled:
            spec.compiler.settotalmass = -1
            spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        for name in robot.layout.joints:
            joint, dof = spec.joint(name), model.joint(name).dofadr[0]
            joint.frictionloss, joint.armature = (
                model.dof_frictionloss[dof],
                model.dof_armature[dof],
            )
            joint.damping[0] = model.dof_damping[dof]
            if (name, "zero_offset") in quantities:
                zero = float(model.joint(name).qpos0[0])
                joint.ref = math.degrees(zero) if joint.compiler.degree else zero
        for i, name in enumerate(commanded(robot)):
            if name in self.actuators:
                self._set_actuator(
                    spec, robot, i, name, {q for part, q in quantities if part == name}
                )
        if ("", "contact_friction") in quantities:
            for geom in spec.geoms:
                if geom.contype or geom.conaffinity:
                    geom.friction[0] = model.geom_friction[0, 0]
            for pair in spec.pairs:
                pair.friction[:2] = model.geom_friction[0, 0]
        loaded.compile()
        text = _text(loaded)
        old, new = (own.splitlines(keepends=True) for own in (self._before, text))
        return text, "".join(difflib.unified_diff(old, new, "as given", "model.xml", n=1))

    def _set_actuator(
        self, spec: mujoco.MjSpec, robot: Robot, i: int, joint: str, moved: set[str]
    ) -> None:
        a, servos = self.actuators[joint], robot.actuation.joints
        actuator, was = spec.actuators[a], servo_of(self._original, a)
        gear, strength = actuator.gear[0], servos.strength[i]
        if joint in self.servos:
            kp, kd = strength * servos.kp[i], strength * servos.kd[i]
            if (was.kp, was.kd) != (kp, kd) and (kp or was.mode == "velocity"):
                actuator.gainprm[0] *= kp / was.kp if was.kp else kd / was.kd
                actuator.biasprm[1:3] = 0.0 - np.array([kp, kd]) / gear**2
        elif "strength" in moved and was.mode == "torque":
            # The range is widened alike, since the twin takes its effort limit from their product.
            factor = strength / self._strength[i]
            actuator.gainprm[0] *= factor
            actuator.ctrlrange = actuator.ctrlrange / factor
        lag = robot.model.actuator_dynprm[servos.ids[i], 0]
        if lag > NO_LAG or actuator.dyntype != mujoco.mjtDyn.mjDYN_NONE:
            set_lag(spec, actuator, lag)
        if "effort_limit" in moved:
            limits = robot.model.actuator_forcerange[servos.ids[i]]
            actuator.forcelimited, actuator.forcerange = _LIMITED, limits / abs(gear)
            if self._original.jnt_actfrclimited[self._original.joint(joint).id]:
                spec.joint(joint).actfrcrange = limits
        if self.has_delay:
            actuator.delay = robot.command_delay / 1e9
            actuator.nsample = max(
                actuator.nsample, 2 + math.ceil(actuator.delay / spec.option.timestep)
            )


def _set_inertia(body: mujoco.MjsBody, like: mujoco.MjModel) -> None:
    body.explicitinertial, body.mass = True, like.mass[0]
    body.ipos, body.iquat, body.inertia = like.ipos, like.iquat, like.inertia
    body.fullinertia[0], body.ialt.type = math.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT


def _text(loaded: Loaded) -> str:
    try:
        return str(loaded.spec.to_xml())
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(
            f"model {loaded.name} cannot be saved as MJCF: {one_line(error)}"
        ) from None

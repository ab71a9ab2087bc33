"""The user's model with the fitted values in it, as MJCF. It is edited as a ``mujoco.MjSpec``."""

import difflib
import math
from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.loading.model import LoadedModel, load_model
from gap_monitor.twin.parameters.adjusting import NO_LAG, commanded_joints
from gap_monitor.twin.parameters.bodies import BODY_QUANTITIES
from gap_monitor.twin.parameters.ground import stiffened
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parts.actuators import actuators_by_joint, is_simple, servo_of, set_lag
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, one_line

MODEL_FILE = "model.xml"

#: The part and the quantity of each parameter that the fit has moved.
MovedKeys = set[tuple[str, str]]


class RenderedModel(NamedTuple):
    mjcf: str
    diff: str


class ModelFile:
    """Renders the user's model as MJCF with the fitted values, and a diff against the original.

    Both sides of the diff are written by MuJoCo, so that it shows only what the fit changed.
    """

    def __init__(self, config: Config, robot: Robot) -> None:
        """``robot`` has the values from before the fit."""
        self._settings = config.model
        self._description = robot.description
        self._original_strength = robot.actuation.joints.strength
        self._whole = True
        try:
            loaded = self._load()
            self._original = loaded.compile()
        except InputError:  # A sensor or a skin needs a mesh that is missing.
            self._whole = False
            loaded = self._load()
            self._original = loaded.compile()
        self._original_text = _to_mjcf(loaded)

        by_joint = actuators_by_joint(self._original)
        #: Whether the command delay belongs in the model rather than in the config.
        self.has_delay = any(self._original.actuator_delay[ids[0]] for ids in by_joint.values())
        #: By joint, the model's actuator that the twin uses.
        self.actuators: dict[str, int] = {}
        #: The joints whose gains the model can hold.
        self.servos: set[str] = set()
        for joint, mode in zip(commanded_joints(robot), robot.actuation.joints.modes, strict=True):
            ids = by_joint.get(joint, ())
            if len(ids) != 1 or not is_simple(self._original, ids[0]):
                continue
            self.actuators[joint] = ids[0]
            servo_mode = "position" if mode == "pd" else mode
            if mode != "torque" and servo_of(self._original, ids[0]).mode == servo_mode:
                self.servos.add(joint)

    def _load(self) -> LoadedModel:
        return load_model(self._settings, self._description, whole=self._whole)

    def render(self, robot: Robot, moved: Mapping[Parameter, float]) -> RenderedModel:
        """The fitted model's MJCF and its diff.

        ``robot`` has the fitted values, and ``moved`` holds those that the fit changed.
        """
        loaded = self._load()
        keys = {(parameter.part, parameter.quantity) for parameter in moved}
        self._set_bodies(loaded.spec, robot, keys)
        _set_joints(loaded.spec, robot, keys)
        for joint in self.actuators:
            self._set_actuator(loaded.spec, robot, joint, keys)
        if ("", "contact_friction") in keys:
            _set_contact_friction(loaded.spec, robot.model.geom_friction[0, 0])
        for parameter, value in moved.items():
            if parameter.name == "contact_stiffness":
                _stiffen_contacts(loaded.spec, value / parameter.nominal)
        loaded.compile()
        text = _to_mjcf(loaded)
        old_lines = self._original_text.splitlines(keepends=True)
        new_lines = text.splitlines(keepends=True)
        diff = difflib.unified_diff(old_lines, new_lines, "as given", MODEL_FILE, n=1)
        return RenderedModel(text, "".join(diff))

    def _set_bodies(self, spec: mujoco.MjSpec, robot: Robot, moved: MovedKeys) -> None:
        names = {part for part, quantity in moved if quantity in BODY_QUANTITIES}
        if not names:
            return
        # The compiler's ``settotalmass`` and ``inertiafromgeom`` would overrule the new inertias.
        # Once they are switched off, every body needs an explicit inertia.
        compiler = spec.compiler
        is_overruled = compiler.settotalmass > 0 or compiler.inertiafromgeom == 1
        for index, body in enumerate(spec.bodies[1:], start=1):
            if body.name in names:
                _copy_inertia(robot.model.body(body.name), body)
            elif is_overruled:
                _copy_inertia(self._original.body(index), body)
        if is_overruled:
            compiler.settotalmass = -1
            compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO

    def _set_actuator(
        self, spec: mujoco.MjSpec, robot: Robot, joint: str, moved: MovedKeys
    ) -> None:
        actuator = spec.actuators[self.actuators[joint]]
        self._set_gains(actuator, robot, joint, moved)
        twin_actuator = robot.actuation.joints.ids[commanded_joints(robot).index(joint)]
        lag = robot.model.actuator_dynprm[twin_actuator, 0]
        if lag > NO_LAG or actuator.dyntype != mujoco.mjtDyn.mjDYN_NONE:
            set_lag(spec, actuator, lag)
        if (joint, "effort_limit") in moved:
            limits = robot.model.actuator_forcerange[twin_actuator]
            actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_TRUE
            actuator.forcerange = limits / abs(actuator.gear[0])
            if self._original.jnt_actfrclimited[self._original.joint(joint).id]:
                spec.joint(joint).actfrcrange = limits
        if self.has_delay:
            actuator.delay = robot.command_delay / SECOND
            samples = 2 + math.ceil(actuator.delay / spec.option.timestep)
            actuator.nsample = max(actuator.nsample, samples)

    def _set_gains(
        self, actuator: mujoco.MjsActuator, robot: Robot, joint: str, moved: MovedKeys
    ) -> None:
        """Set an actuator's gains, with the strength multiplied in, as MJCF has no strength."""
        servos = robot.actuation.joints
        index = commanded_joints(robot).index(joint)
        strength = servos.strength[index]
        original = servo_of(self._original, self.actuators[joint])
        if joint in self.servos:
            kp = strength * servos.kp[index]
            kd = strength * servos.kd[index]
            if (original.kp, original.kd) != (kp, kd) and (kp or original.mode == "velocity"):
                actuator.gainprm[0] *= kp / original.kp if original.kp else kd / original.kd
                # Subtracting from zero keeps a gain of 0 from being written as -0.
                actuator.biasprm[1:3] = 0.0 - np.array([kp, kd]) / actuator.gear[0] ** 2
        elif (joint, "strength") in moved and original.mode == "torque":
            factor = strength / self._original_strength[index]
            actuator.gainprm[0] *= factor
            # The twin's effort limit is the gain times ``ctrlrange``, so keep that product the
            # same.
            actuator.ctrlrange = actuator.ctrlrange / factor


def _set_joints(spec: mujoco.MjSpec, robot: Robot, moved: MovedKeys) -> None:
    model = robot.model
    for name in robot.layout.joints:
        joint = spec.joint(name)
        dof = model.joint(name).dofadr[0]
        joint.frictionloss = model.dof_frictionloss[dof]
        joint.armature = model.dof_armature[dof]
        joint.damping[0] = model.dof_damping[dof]
        if (name, "zero_offset") in moved:
            zero = float(model.joint(name).qpos0[0])
            joint.ref = math.degrees(zero) if joint.compiler.degree else zero


def _set_contact_friction(spec: mujoco.MjSpec, friction: float) -> None:
    for geom in spec.geoms:
        if geom.contype or geom.conaffinity:
            geom.friction[0] = friction
    for pair in spec.pairs:
        pair.friction[:2] = friction


def _stiffen_contacts(spec: mujoco.MjSpec, factor: float) -> None:
    colliding = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
    for element in (*colliding, *spec.pairs):
        element.solref = stiffened(element.solref, factor)


def _copy_inertia(source: mujoco.MjModel, body: mujoco.MjsBody) -> None:
    """Give ``body`` the mass and inertia of ``source``, which is a body of a compiled model."""
    body.explicitinertial = True
    body.mass = source.mass[0]
    body.ipos = source.ipos
    body.iquat = source.iquat
    body.inertia = source.inertia
    # Unset the other ways in which the model may have given the inertia and its axes.
    body.fullinertia[0] = math.nan
    body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _to_mjcf(loaded: LoadedModel) -> str:
    try:
        return str(loaded.spec.to_xml())
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(
            f"model {loaded.name} cannot be saved as MJCF: {one_line(error)}"
        ) from None

"""What can be fitted on a robot, how sure the model is taken to be of it, and how it is set."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.stretches import is_grounded
from gap_monitor.twin.parts import drive_kernels as driving
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: s. Stands for no lag, in an actuator that must be able to have one.
NO_LAG = 1e-6
OF_BODY = ("mass", "com_x", "com_y", "com_z", "inertia")
_DRIVE = {
    "wheelbase": (driving.WHEELBASE, "m", 0.1),
    "turn_efficiency": (driving.EFFICIENCY, "", 0.15),
    "max_speed": (driving.MAX_SPEED, "m/s", 0.2),
    "max_wheel_speed": (driving.MAX_WHEEL, "m/s", 0.2),
    "max_turn_rate": (driving.MAX_TURN, "rad/s", 0.2),
    "max_acceleration": (driving.SPEED_UP, "m/s²", 0.3),
    "max_deceleration": (driving.SLOW_DOWN, "m/s²", 0.3),
    "max_turn_acceleration": (driving.TURN_CHANGE, "rad/s²", 0.3),
    "max_steering_rate": (driving.TURN_CHANGE, "rad/s", 0.3),
}
Put = Callable[[Robot, float], None]


@dataclass(frozen=True)
class Parameter:
    """A fit moves it in steps of ``width``, the doubt that there is before any data."""

    part: str
    quantity: str
    unit: str
    nominal: float
    width: float  # With ``by_factor``, the logarithm of a factor.
    put: Put
    by_factor: bool = False
    least: float = -math.inf
    most: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.part}/{self.quantity}" if self.part else self.quantity

    def value(self, steps: float) -> float:
        change = self.width * steps
        value = self.nominal * math.exp(change) if self.by_factor else self.nominal + change
        return float(min(max(value, self.least), self.most))

    def steps(self, value: float) -> float:
        if self.by_factor:
            return math.log(max(value / self.nominal, 1e-3)) / self.width
        return (value - self.nominal) / self.width


def adjustable(config: Config, robot: Robot) -> Robot:
    """The same robot, compiled so that every parameter can be changed in place."""

    def prepare(spec: mujoco.MjSpec) -> None:
        for body in spec.bodies[1:]:
            body.simple = 0

    servos, names = robot.actuation.joints, commanded(robot)
    lagging = robot.model.actuator_dyntype[servos.ids] != int(mujoco.mjtDyn.mjDYN_NONE)
    lags = np.where(lagging, robot.model.actuator_dynprm[servos.ids, 0], NO_LAG)
    lag = dict(zip(names, lags.tolist(), strict=True))
    changes: dict[str, Any] = {"actuators": config.actuators.model_copy(update={"lag": lag})}
    if config.rotors:
        changes["rotors"] = config.rotors.model_copy(update={"lag": config.rotors.lag or NO_LAG})
    own = Robot(
        config.model_copy(update=changes | {"calibration": None}), robot.description, prepare
    )
    own.layout = robot.layout
    return own


def changed(robot: Robot, parameters: Sequence[Parameter], values: Sequence[float]) -> Robot:
    own = copy.deepcopy(robot, {id(shared): shared for shared in (robot.layout, robot.signals)})
    for parameter, value in zip(parameters, values, strict=True):
        if value != parameter.nominal:
            parameter.put(own, value)
    mujoco.mj_setConst(own.model, mujoco.MjData(own.model))
    return own


def commanded(robot: Robot) -> list[str]:
    return [action.rpartition("/")[0] for action in robot.actuation.joints.actions]


def parameters_of(
    config: Config, robot: Robot, effort: Floats, measured: Sequence[str]
) -> list[Parameter]:
    """``robot`` is ``adjustable``, and ``effort`` a high one in normal work, for each dof."""

    def delay(own: Robot, value: float) -> None:
        own.command_delay = nanoseconds(value)

    known, width = robot.command_delay / SECOND, 0.2 if robot.drive else 0.02
    found = [Parameter("", "command_delay", "s", known, width, delay, least=0, most=2)]
    for joint in robot.layout.joints:
        if joint not in config.grippers:
            found += _of_joint(config, robot, joint, effort)
            body = int(robot.model.joint(joint).bodyid[0])
            if robot.model.joint(joint).id == robot.model.body_jntadr[body]:
                found += _of_body(robot, body)
    found += [*_of_base(robot), *_of_rotors(config, robot), *_of_drive(config, robot)]
    return [*found, *_of_sensors(config, robot, measured)]


def _setting(array: str, index: Any, scale: Any = 1.0) -> Put:
    def put(robot: Robot, value: float) -> None:
        getattr(robot.model, array)[index] = value * scale

    return put


def _of_joint(config: Config, robot: Robot, joint: str, efforts: Floats) -> Iterator[Parameter]:
    model, servos = robot.model, robot.actuation.joints
    dof, at = int(model.joint(joint).dofadr[0]), int(model.joint(joint).qposadr[0])
    column = robot.layout.index["state"][f"{joint}/position"]
    length, _, force = robot.layout.units[column : column + 3]
    inertia, viscous = float(model.dof_M0[dof]), f"{force} s/{length}"
    effort = max(float(efforts[dof]), 10 * inertia)
    for quantity, array, unit, width in (
        ("friction", "dof_frictionloss", force, 0.1 * effort),
        ("damping", "dof_damping", viscous, 0.1 * effort),
        ("armature", "dof_armature", "kg m²" if length == "rad" else "kg", 0.3 * inertia),
    ):
        known = float(getattr(model, array)[dof])
        least = 0.05 * known * (quantity == "armature")  # It may be all the inertia that there is.
        yield Parameter(
            joint, quantity, unit, known, max(known, width), _setting(array, dof), least=least
        )

    def zero(own: Robot, value: float) -> None:
        own.model.qpos0[at] = model.qpos0[at] + value

    if length == "rad":
        yield Parameter(joint, "zero_offset", length, 0.0, 0.02, zero, least=-0.5, most=0.5)
    if joint not in commanded(robot):
        return
    i = commanded(robot).index(joint)
    a, mode, kd = int(servos.ids[i]), servos.modes[i], float(servos.kd[i])

    def stiffen(own: Robot, value: float) -> None:
        own.actuation.joints.set_gains(own.model, i, value, own.actuation.joints.kd[i])

    def dampen(own: Robot, value: float) -> None:
        own.actuation.joints.set_gains(own.model, i, own.actuation.joints.kp[i], value)

    def weaken(own: Robot, value: float) -> None:
        own.actuation.joints.scale(own.model, i, *[value / servos.strength[i]] * 2)
        own.actuation.joints.strength[i] = value

    def limit(own: Robot, value: float) -> None:
        own.actuation.joints.limit(own.model, i, value)
        own.model.jnt_actfrclimited[model.joint(joint).id] = False

    if mode == "position":
        yield Parameter(joint, "kp", f"{force}/{length}", float(servos.kp[i]), 0.5, stiffen, True)
        yield Parameter(joint, "kd", viscous, kd, max(0.5 * kd, inertia), dampen, least=0)
    elif mode == "velocity":
        yield Parameter(joint, "kd", viscous, kd, 0.5, dampen, True)
    elif servos.strength[i]:
        yield Parameter(joint, "strength", "", float(servos.strength[i]), 0.2, weaken, True)
    lag = float(model.actuator_dynprm[a, 0])
    yield Parameter(
        joint,
        "lag",
        "s",
        lag,
        max(0.01, lag),
        _setting("actuator_dynprm", (a, 0)),
        least=NO_LAG,
        most=2,
    )
    low, high = model.actuator_forcerange[a].tolist()
    if model.actuator_forcelimited[a] and high == -low:
        if model.jnt_actfrclimited[j := model.joint(joint).id]:
            high = min(high, float(model.jnt_actfrcrange[j, 1]))
        yield Parameter(joint, "effort_limit", force, high, 0.3, limit, True)


def _of_base(robot: Robot) -> Iterator[Parameter]:
    yield from _of_body(robot, robot.base.id) if robot.base else ()
    if is_grounded(robot):

        def grip(own: Robot, value: float) -> None:
            own.model.geom_friction[:, 0] = own.model.pair_friction[:, :2] = value

        if known := ground_friction(robot):
            yield Parameter(
                "", "contact_friction", "", known, 0.5, grip, True, most=max(known, 3.0)
            )


def _of_body(robot: Robot, body: int) -> Iterator[Parameter]:
    model, name = robot.model, robot.model.body(body).name
    mass, inertia = float(model.body_mass[body]), model.body_inertia[body]
    if not (name and mass):
        return
    if not (robot.load and robot.load.body == body):
        yield Parameter(name, "mass", "kg", mass, 0.15, _setting("body_mass", body), True)
    width = max(0.002, 0.2 * math.sqrt(inertia.max() / mass))
    for k, axis in enumerate("xyz"):
        put = _setting("body_ipos", (body, k))
        yield Parameter(name, f"com_{axis}", "m", float(model.body_ipos[body, k]), width, put)
    yield Parameter(name, "inertia", "", 1.0, 0.3, _setting("body_inertia", body, inertia), True)


def ground_friction(robot: Robot) -> float:
    """Of the contacts that the robot has when it stands."""
    if not robot.base:
        return 0.0
    state, data = robot.home.copy(), mujoco.MjData(robot.model)
    robot.base.put_on_ground(state)
    data.qpos[:] = state[1 : 1 + robot.model.nq]
    mujoco.mj_forward(robot.model, data)
    return float(np.median(data.contact.friction[:, 0])) if data.ncon else 0.0


def _of_rotors(config: Config, robot: Robot) -> Iterator[Parameter]:
    rotors, settings = robot.actuation.rotors, config.rotors
    if not rotors or not settings:
        return

    def key(name: str) -> Put:
        def put(own: Robot, value: float) -> None:
            assert own.actuation.rotors is not None
            own.actuation.rotors.settings = own.actuation.rotors.settings.model_copy(
                update={name: value}
            )

        return put

    yield Parameter("rotors", "max_thrust", "N", settings.max_thrust, 0.4, key("max_thrust"), True)
    yield Parameter("rotors", "curve", "", settings.curve, 0.3, key("curve"), least=0, most=1)
    lag, put = settings.lag or NO_LAG, _setting("actuator_dynprm", (rotors.ids, 0))
    yield Parameter("rotors", "lag", "s", lag, max(lag, 0.02), put, least=NO_LAG, most=2)
    assert robot.base is not None
    put = _setting("dof_damping", slice(robot.base.dof, robot.base.dof + 3))
    width = max(settings.drag, 0.3 * float(robot.model.body_subtreemass[robot.base.id]))
    yield Parameter("rotors", "drag", "N s/m", settings.drag, width, put, least=0)
    if ratio := settings.torque_ratio:
        put = _setting("actuator_gear", (rotors.ids, 5), np.array(settings.spin))
        yield Parameter("rotors", "torque_ratio", "m", ratio, 0.5, put, True, most=1)
    for name, a in zip(settings.at, rotors.ids, strict=True):
        known = float(robot.model.actuator_gainprm[a, 0])
        yield Parameter(
            name, "strength", "", known, 0.1, _setting("actuator_gainprm", (a, 0)), True
        )


def _of_drive(config: Config, robot: Robot) -> Iterator[Parameter]:
    if not (settings := config.drive):
        return

    def slots(*indices: int) -> Put:
        def put(own: Robot, value: float) -> None:
            assert own.drive is not None
            for i in indices:
                own.drive.parameters[i] = math.copysign(value, own.drive.parameters[i])

        return put

    lag = settings.lag
    yield Parameter("drive", "lag", "s", lag, max(0.1, lag), slots(driving.LAG), least=0, most=5)
    for key, (slot, unit, width) in _DRIVE.items():
        if known := getattr(settings, key):
            both = key == "max_acceleration" and not settings.max_deceleration
            put = slots(slot, *[driving.SLOW_DOWN] * both)
            most = 2.0 if key == "turn_efficiency" else math.inf
            yield Parameter("drive", key, unit, known, width, put, True, most=most)


def _of_sensors(config: Config, robot: Robot, measured: Sequence[str]) -> Iterator[Parameter]:
    layout = robot.layout
    joints = [j for j in layout.joints + layout.steering if j not in config.grippers]
    signals = {f"{joint}/position": (joint, "sensor_offset") for joint in joints}
    if robot.base:
        signals |= {f"base/orientation_{axis}": ("base", f"tilt_offset_{axis}") for axis in "xy"}
        signals |= {
            f"base/angular_velocity_{axis}": ("base", f"gyro_offset_{axis}") for axis in "xyz"
        }
    for signal, (part, quantity) in signals.items():
        column = layout.index["state"][signal]

        def put(own: Robot, value: float, column: int = column) -> None:
            own.offsets[column] = value

        if signal in measured:
            unit, known = layout.units[column], float(robot.offsets[column])
            yield Parameter(part, quantity, unit, known, 0.002 if unit == "m" else 0.02, put)

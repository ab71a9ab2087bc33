"""What ``stress`` can change. Causes, places and sizes mean what they do in alerts."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.parameters import changed, commanded
from gap_monitor.tools.fit.stretches import is_grounded
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

GRAVITY = 9.81
#: s and rad at which the search for a delay and for a sensor's error ends.
LONGEST, LARGEST_ERROR = 0.4, 0.8


class Change(NamedTuple):
    cause: str
    where: str
    size: float


class Axis(NamedTuple):
    """The sizes of one cause at one place, from no change to the most that is tried."""

    cause: str
    where: str
    unit: str
    none: float
    most: float

    def at(self, share: float) -> Change:
        return Change(self.cause, self.where, self.none + share * (self.most - self.none))


def axes_of(config: Config, robot: Robot, grip: float) -> Iterator[Axis]:
    """``grip`` is the friction of the ground in the model."""
    model, layout, delay = robot.model, robot.layout, robot.command_delay / SECOND
    yield Axis(
        "command_delay",
        config.command[0].topic,
        "s",
        delay,
        delay + LONGEST * (5 if robot.drive else 1),
    )
    joints = [joint for joint in commanded(robot) if joint not in config.grippers]
    for where in (*joints, *(config.rotors.at if config.rotors else ())):
        yield Axis("actuator_strength", where, "", 1.0, 0.0)
        yield Axis("actuator_lag", where, "s", 0.0, LONGEST)
    for joint in joints:
        i, column = commanded(robot).index(joint), layout.index["state"][f"{joint}/position"]
        length, speed, force = layout.units[column : column + 3]
        limit = model.actuator_forcerange[robot.actuation.joints.ids[i], 1]
        if robot.actuation.joints.modes[i] in ("position", "pd"):
            yield Axis("gains", joint, "", 1.0, 0.0)
        yield Axis(
            "joint_friction", joint, force, 0.0, float(limit or 100 * model.joint(joint).M0[0])
        )
        yield from _of_sensor(joint, length, speed)
    last = [int(model.joint(joint).bodyid[0]) for joint in joints[-1:]]
    for body in [robot.base.id] if robot.base else last:
        mass = float(model.body_subtreemass[model.body_rootid[body]])
        if name := model.body(body).name:
            yield Axis("payload", name, "kg", 0.0, 4 * mass)
            yield Axis("external_force", name, "N", 0.0, 4 * GRAVITY * mass)
    if robot.base or robot.drive:
        yield from _of_sensor("base", "rad", "rad/s")
    if is_grounded(robot) and grip:
        yield Axis("surface_friction", "floor", "", grip, 0.0)


def _of_sensor(where: str, length: str, speed: str) -> Iterator[Axis]:
    largest = LARGEST_ERROR * (1 if length == "rad" else 0.1)
    gyro = where == "base"
    yield Axis("sensor_bias", where, speed if gyro else length, 0.0, largest * (10 if gyro else 1))
    yield Axis("sensor_noise", where, speed, 0.0, 10 * largest)
    yield Axis("sensor_delay", where, "s", 0.0, LONGEST)
    yield Axis("sensor_frozen", where, "s", 0.0, 5 * LONGEST)


def altered(config: Config, robot: Robot, changes: Sequence[Change], unit: int) -> Robot:
    """``robot`` is ``adjustable``. Each ``unit`` but 0 also differs a little, as real ones do."""
    own = changed(robot, (), ())
    model, servos, rng = own.model, own.actuation.joints, np.random.default_rng(unit)
    actuators = dict(zip(commanded(own), servos.ids.tolist(), strict=True))
    if config.rotors and own.actuation.rotors:
        actuators |= dict(zip(config.rotors.at, own.actuation.rotors.ids, strict=True))

    def scale(where: str, kp: float, rest: float) -> None:
        if where in commanded(own):
            servos.scale(model, commanded(own).index(where), kp, rest)
        else:
            model.actuator_gainprm[actuators[where], 0] *= rest

    for cause, where, size in changes:
        if cause == "command_delay":
            own.command_delay = nanoseconds(size)
        elif cause in ("actuator_strength", "gains"):
            scale(where, size, 1.0 if cause == "gains" else size)
        elif cause == "actuator_lag":
            model.actuator_dynprm[actuators[where], 0] += size
        elif cause == "joint_friction":
            model.joint(where).frictionloss += size
        elif cause == "payload":
            model.body(where).mass += size
        elif cause == "external_force":
            own.pushes = np.zeros((model.nbody, 3))
            own.pushes[model.body(where).id, 1] = size
        elif cause == "surface_friction":
            model.geom_friction[:, 0] = model.pair_friction[:, :2] = size
    if unit:
        model.body_mass[:] *= 1 + 0.05 * (-1) ** unit
        for where in actuators:
            scale(where, *[1 - (-1) ** unit * rng.uniform(0, 0.03)] * 2)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return own


class Sensors:
    """What the policy reads, given the truth of each tick."""

    def __init__(self, robot: Robot, changes: Sequence[Change], period: float, seed: int) -> None:
        self._period, self._rng, self._past = period, np.random.default_rng(seed), list[Floats]()
        self._faults = []
        for cause, where, size in (own for own in changes if own.cause.startswith("sensor_")):
            biased, noisy = "position", "velocity"
            if where == "base":
                biased, noisy = (
                    f"angular_velocity_{'z' if robot.drive else 'x'}",
                    "angular_velocity",
                )
            lead = f"{where}/" + {"sensor_bias": biased, "sensor_noise": noisy}.get(cause, "")
            columns = [i for i, name in enumerate(robot.layout.state) if name.startswith(lead)]
            self._faults.append((cause, columns, size))

    def read(self, truth: Floats) -> Floats:
        past, read = self._past, truth.copy()
        past.append(truth.copy())
        for cause, columns, size in self._faults:
            if cause == "sensor_bias":
                read[columns] += size
            elif cause == "sensor_noise":
                read[columns] += self._rng.normal(0, size, len(columns))
            elif cause == "sensor_frozen":
                read[columns] = past[0 if (len(past) - 1) * self._period < size else -1][columns]
            else:
                place = max(0.0, len(past) - 1 - size / self._period)
                older, newer = past[math.floor(place)][columns], past[math.ceil(place)][columns]
                wrapped = np.abs(newer - older) > math.pi
                read[columns] = older + place % 1 * np.where(wrapped, 0.0, newer - older)
        return read

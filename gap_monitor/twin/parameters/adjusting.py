"""Copies of a robot that can be changed in place."""

import copy

import mujoco
import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.robot import Robot

#: A negligible time constant, in s. It stands for no lag in an actuator whose lag is adjustable.
NO_LAG = 1e-6


def commanded_joints(robot: Robot) -> list[str]:
    """The names of the commanded joints, in the order of their commands."""
    return [action.rpartition("/")[0] for action in robot.actuation.joints.actions]


def is_grounded(robot: Robot) -> bool:
    """Whether the robot's base floats and stands on the ground, as a legged robot's does."""
    return robot.base is not None and robot.base.height_slot is not None


def copy_robot(robot: Robot) -> Robot:
    """A deep copy that shares the descriptions of the robot, which no change touches."""
    descriptions = robot.layout, *robot.signals, robot.feet, robot.identity, robot.calibration
    return copy.deepcopy(robot, {id(part): part for part in descriptions})


def update_constants(robot: Robot) -> None:
    """Recompute what MuJoCo derives from masses and geometry. Call it after any change."""
    mujoco.mj_setConst(robot.model, mujoco.MjData(robot.model))


def adjustable_robot(config: Config, robot: Robot) -> Robot:
    """The same robot, compiled so that ``fit`` and ``stress`` can change any quantity in place.

    Every actuator gets a lag, and every body the general form of inertia. No calibration is loaded.
    """
    model, actuators = robot.model, robot.actuation.joints.ids
    has_lag = model.actuator_dyntype[actuators] != int(mujoco.mjtDyn.mjDYN_NONE)
    lags = np.where(has_lag, model.actuator_dynprm[actuators, 0], NO_LAG)
    lag_by_joint = dict(zip(commanded_joints(robot), lags.tolist(), strict=True))
    sections: dict[str, object] = {
        "actuators": config.actuators.model_copy(update={"lag": lag_by_joint}),
        "calibration": None,
    }
    if config.rotors:
        sections["rotors"] = config.rotors.model_copy(update={"lag": config.rotors.lag or NO_LAG})
    adjustable = Robot(config.model_copy(update=sections), robot.description, _allow_any_inertia)
    adjustable.layout = robot.layout
    return adjustable


def _allow_any_inertia(spec: mujoco.MjSpec) -> None:
    """Turn off MuJoCo's short cut for "simple" bodies, whose centre of mass cannot be moved."""
    for body in spec.bodies[1:]:
        body.simple = 0

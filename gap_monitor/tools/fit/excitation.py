"""Which parameters the motion in a log can say anything about.

A shooting window starts from noisy readings, and the twin lets that noise die away. On a joint that
stands still, this would pass for information on its damping and inertia.
"""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.twin.parameters.bodies import BODY_QUANTITIES
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.residuals import POSITION, VELOCITY
from gap_monitor.twin.robot import Robot

#: A signal moves if its variance is this many times that of its noise. Pure noise gives 1.
MIN_VARIANCE_RATIO = 5.0


def excited_parameters(
    robot: Robot, parameters: Sequence[Parameter], segments: Sequence[LogSegment]
) -> list[Parameter]:
    """The parameters whose joint, body or base moves by more than its sensor noise."""
    moving_parts = {
        name.rpartition("/")[0]
        for column, name in enumerate(robot.layout.state)
        if robot.kinds[column] in (POSITION, VELOCITY)
        and column not in robot.ignored
        and _signal_moves(segments, column)
    }
    moving_bodies = _moving_bodies(robot, moving_parts)

    def is_excited(parameter: Parameter) -> bool:
        if parameter.quantity in BODY_QUANTITIES:
            return robot.model.body(parameter.part).id in moving_bodies
        if parameter.part in robot.layout.joints:
            return parameter.part in moving_parts
        if parameter.part:  # The rotors, the drive and the IMU all show in the base's motion.
            return "base" in moving_parts
        return bool(moving_parts)

    return [parameter for parameter in parameters if is_excited(parameter)]


def _moving_bodies(robot: Robot, moving_parts: set[str]) -> set[int]:
    """The ids of the bodies that a moving joint or base carries."""
    model = robot.model
    joints = moving_parts.intersection(robot.layout.joints)
    bodies = {int(model.joint(joint).bodyid[0]) for joint in joints}
    if robot.base and "base" in moving_parts:
        bodies.add(robot.base.id)
    for body in range(1, model.nbody):  # MuJoCo numbers a parent before its children.
        if model.body_parentid[body] in bodies:
            bodies.add(body)
    return bodies


def _signal_moves(segments: Sequence[LogSegment], column: int) -> bool:
    """Whether a signal's variance is well above that of its noise.

    The noise is taken to be white, so its variance is half the mean square of the signal's
    successive differences.
    """
    total_squares = noise_squares = 0.0
    for segment in segments:
        readings = segment.state.rows[:, column]
        readings = readings[~np.isnan(readings)]
        if len(readings) > 1:
            total_squares += np.square(readings - readings.mean()).sum()
            noise_squares += np.square(np.diff(readings)).sum() / 2
    return bool(total_squares > MIN_VARIANCE_RATIO * noise_squares + 1e-12)

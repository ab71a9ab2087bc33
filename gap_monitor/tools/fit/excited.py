"""Which parameters the motion in a log can say anything about.

A segment starts from noisy readings, and the twin lets that noise die away. On a joint that stands
still, this would pass for information on its damping and inertia.
"""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.fit.parameters import OF_BODY, Parameter
from gap_monitor.tools.fit.stretches import Stretch
from gap_monitor.twin.residuals import EFFORT
from gap_monitor.twin.robot import Robot

#: A signal moves if its variance is this many times that of its noise.
MOVING = 5.0


def excited(
    robot: Robot, parameters: Sequence[Parameter], stretches: Sequence[Stretch]
) -> list[bool]:
    model, joints = robot.model, robot.layout.joints
    moving = {
        name.rpartition("/")[0]
        for c, name in enumerate(robot.layout.state)
        if robot.kinds[c] < EFFORT and c not in robot.ignored and _moves(stretches, c)
    }
    carried = {int(model.joint(joint).bodyid[0]) for joint in joints if joint in moving}
    carried |= {robot.base.id} if robot.base and "base" in moving else set()
    for body in range(1, model.nbody):
        carried |= {body} if model.body_parentid[body] in carried else set()

    def is_excited(p: Parameter) -> bool:
        if p.quantity in OF_BODY:
            return model.body(p.part).id in carried
        if p.part in joints:
            return p.part in moving
        return "base" in moving if p.part else bool(moving)

    return [is_excited(p) for p in parameters]


def _moves(stretches: Sequence[Stretch], column: int) -> bool:
    """Noise varies by no more than it jumps from one reading to the next."""
    varied = jumped = 0.0
    for stretch in stretches:
        readings = stretch.state.rows[:, column]
        if len(own := readings[~np.isnan(readings)]) > 1:
            varied += np.square(own - own.mean()).sum()
            jumped += np.square(np.diff(own)).sum() / 2
    return bool(varied > MOVING * jumped + 1e-12)

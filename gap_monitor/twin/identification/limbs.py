"""Limbs: branches of the robot's tree whose parameters can be varied in the same simulation.

A parameter of one limb shows in that limb's channels alone. So one simulation gives a column of the
Jacobian for every limb at once (Curtis, Powell and Reid 1974).
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from gap_monitor.twin.parameters.bodies import BODY_QUANTITIES
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Ints

#: In place of a limb's number: the base, the links that carry limbs, and the robot as a whole.
TRUNK = -1
#: A branch with more joints than this is split at its next fork, as an arm is from its fingers.
MAX_LIMB_JOINTS = 16


class Limbs(NamedTuple):
    of_joint: dict[str, int]
    of_body: dict[str, int]
    #: Whether no force passes between limbs without a contact: all hang on what is fixed.
    are_independent: bool

    def of_parameters(self, parameters: Sequence[Parameter]) -> Ints:
        def limb_of(parameter: Parameter) -> int:
            by_part = self.of_body if parameter.quantity in BODY_QUANTITIES else self.of_joint
            return by_part.get(parameter.part, TRUNK)

        return np.array([limb_of(parameter) for parameter in parameters])

    def of_channels(self, signals: Sequence[str]) -> Ints:
        return np.array([self.of_joint.get(name.rpartition("/")[0], TRUNK) for name in signals])

    @property
    def most_joints(self) -> int:
        """The number of joints in the largest limb."""
        return max(Counter(self.of_joint.values()).values(), default=0)


def find_limbs(robot: Robot) -> Limbs:
    model = robot.model
    joints = {name: model.joint(name) for name in robot.layout.joints}
    joints_below = np.bincount(
        [joint.bodyid[0] for joint in joints.values()], minlength=model.nbody
    )
    for body in range(model.nbody - 1, 0, -1):  # MuJoCo numbers a parent before its children.
        joints_below[model.body_parentid[body]] += joints_below[body]
    base = robot.base.id if robot.base else 0

    def branches(body: int) -> list[int]:
        children = np.flatnonzero((model.body_parentid == body) & (joints_below > 0))
        return [child for child in children.tolist() if child]

    def roots_under(body: int) -> Iterator[int]:
        for child in branches(body):
            fork = child
            while len(below := branches(fork)) == 1:
                (fork,) = below
            if model.body_weldid[child] in (0, model.body_weldid[base]):
                yield from roots_under(child)
            elif joints_below[child] > MAX_LIMB_JOINTS and below:
                yield from roots_under(fork)
            else:
                yield child

    roots = list(roots_under(0))
    limb_of = np.full(model.nbody, TRUNK)
    for body in range(1, model.nbody):
        limb_of[body] = roots.index(body) if body in roots else limb_of[model.body_parentid[body]]
    of_joint = {name: int(limb_of[joint.bodyid[0]]) for name, joint in joints.items()}
    hang_on_fixed = not model.body_weldid[model.body_parentid[roots]].any()
    return Limbs(
        of_joint={name: limb for name, limb in of_joint.items() if limb != TRUNK},
        of_body={model.body(body).name: int(limb) for body, limb in enumerate(limb_of)},
        are_independent=hang_on_fixed and not _may_be_tied(model, limb_of),
    )


def _may_be_tied(model: mujoco.MjModel, limb_of_body: Ints) -> bool:
    """Whether a tendon or an equality constraint may join two limbs."""
    couples_joints = model.eq_type == mujoco.mjtEq.mjEQ_JOINT
    if model.ntendon or not couples_joints.all():
        return True
    first, second = model.eq_obj1id, np.where(model.eq_obj2id < 0, model.eq_obj1id, model.eq_obj2id)
    limb_of_joint = limb_of_body[model.jnt_bodyid]
    return bool((limb_of_joint[first] != limb_of_joint[second]).any())

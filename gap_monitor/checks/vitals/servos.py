"""The joints that take position commands, and how far a healthy one may be from its target."""

import re

import mujoco
import numpy as np

from gap_monitor.checks.vitals import kernels
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: A servo may be this far from its target, in rad or m, besides what a load explains. That is
#: several times the dead band and backlash of a hobby servo.
TRACKING_TOLERANCE = 0.25
#: A fixed arm may carry as much again as its own links weigh.
LOAD_MARGIN = 2.0
#: A stiffness below this, in N m/rad, means that the joint is left limp on purpose.
LIMP_STIFFNESS = 1e-3
#: Joints with such a name are taken for grippers, even if the config does not list them.
GRIPPER_NAME = re.compile("grip|finger|thumb|knuckle|jaw|claw", re.IGNORECASE)


def free_joints(robot: Robot) -> set[str]:
    """The joints that should reach their commands: all but grippers, which a grasp holds back."""
    judged = {signal.name.rpartition("/")[0] for signal in robot.signals if signal.force_unit}
    return {
        joint for joint in robot.layout.joints if joint in judged and not GRIPPER_NAME.search(joint)
    }


class PositionServos:
    """A robot's position servos, but for its grippers.

    Attributes:
        joints: Their names. All arrays are (servos,), in this order.
        position_columns: Where their positions are in a row of readings.
        target_columns: Where their targets are in a row of commands.
    """

    def __init__(self, robot: Robot) -> None:
        layout, actuators, model = robot.layout, robot.actuation.joints, robot.model
        judged = {f"{joint}/position" for joint in free_joints(robot)}
        judged -= {layout.state[c] for c in robot.ignored}
        chosen = [i for i, name in enumerate(actuators.actions) if name in judged]
        names = [actuators.actions[i] for i in chosen]
        self.joints = [name.rpartition("/")[0] for name in names]
        self.position_columns = layout.columns("state", names)
        self.target_columns = layout.columns("command", names)
        self._offsets = robot.offsets[self.position_columns]
        self._wraps = np.array([name in layout.continuous for name in names], bool)
        limits = [joint_limits(model, joint) for joint in self.joints]
        self._limits = np.array(limits, float).reshape(-1, 2)
        self._stiffness = actuators.kp[chosen]
        self._loads = np.array([_heaviest_load(robot, joint) for joint in self.joints])
        # For the servos whose commands carry a stiffness and a feed-forward effort.
        self._with_gains: Ints = np.flatnonzero(
            [f"{joint}/kp" in layout.command for joint in self.joints]
        )
        self._kp_columns = layout.columns("command", [f"{joint}/kp" for joint in self.joints])
        self._effort_columns = layout.columns("command", [f"{j}/effort" for j in self.joints])

    def held_targets(self, command: Floats) -> Floats:
        """Where the command puts each joint, as far as its range allows; NaN for a limp one."""
        targets = kernels.clipped_targets(command, self.target_columns, self._limits)
        if len(self._with_gains):
            targets[self._with_gains[command[self._kp_columns] < LIMP_STIFFNESS]] = np.nan
        return targets

    def targets_and_positions(self, command: Floats, readings: Floats) -> Floats:
        """(2, servos): see ``kernels.targets_and_positions``."""
        return kernels.targets_and_positions(
            command,
            readings,
            self.target_columns,
            self.position_columns,
            self._offsets,
            self._limits,
            self._wraps,
        )

    def tolerances(self, command: Floats) -> Floats:
        """How far each healthy joint may be from its target. Infinite for a limp one."""
        stiffness, loads = self._stiffness.copy(), self._loads.copy()
        stiffness[self._with_gains] = command[self._kp_columns]
        loads[self._with_gains] += abs(command[self._effort_columns])
        is_limp = stiffness < LIMP_STIFFNESS
        sag = loads / np.maximum(stiffness, LIMP_STIFFNESS)
        return np.where(is_limp, np.inf, TRACKING_TOLERANCE + sag)


def joint_limits(model: mujoco.MjModel, name: str) -> tuple[float, float]:
    joint = model.joint(name)
    return (joint.range[0], joint.range[1]) if joint.limited[0] else (-np.inf, np.inf)


def _heaviest_load(robot: Robot, name: str) -> float:
    """An upper bound, in N m or N, on the static load of a joint in any pose."""
    model = robot.model
    joint = model.joint(name)
    body, gravity = int(joint.bodyid[0]), float(np.linalg.norm(model.opt.gravity))
    # How far the origin of each body beyond the joint can be from it. Parents come first.
    reach = {body: float(np.linalg.norm(joint.pos))}
    for child in range(body + 1, model.nbody):
        if (parent := int(model.body_parentid[child])) in reach:
            reach[child] = reach[parent] + float(np.linalg.norm(model.body_pos[child]))
    is_slide = joint.type[0] == mujoco.mjtJoint.mjJNT_SLIDE
    if robot.base:  # The whole robot may stand on the far end of this limb.
        tips = [
            reach[int(b)] + float(np.linalg.norm(position))
            for b, position in zip(model.geom_bodyid, model.geom_pos, strict=True)
            if b in reach
        ]
        moment = model.body_subtreemass[robot.base.id] * (1.0 if is_slide else max(tips, default=0))
    else:
        moment = LOAD_MARGIN * sum(
            model.body_mass[b] * (1.0 if is_slide else far + np.linalg.norm(model.body_ipos[b]))
            for b, far in reach.items()
        )
    return float(gravity * moment + model.dof_frictionloss[joint.dofadr[0]])

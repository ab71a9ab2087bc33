"""A first guess of the joints' mechanics, from the inverse dynamics.

Friction, damping and rotor inertia are linear in the residual forces, so the baseline's regression
gives all of them from one rerun. A descent on reruns would take many, and can stall far from them.
"""

from collections.abc import Sequence

import numpy as np

from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.regression import regress
from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.residual_model import posterior
from gap_monitor.checks.dynamics.sampling import Sampling
from gap_monitor.twin.feature_kernels import (
    ACCELERATION,
    CONSTANT,
    FRICTION_SIGN,
    INERTIAL_FORCE,
    SPEED,
)
from gap_monitor.twin.residuals import EFFORT
from gap_monitor.twin.robot import Robot

#: By quantity, its regressor. More of each holds the joint back.
_REGRESSORS = {"friction": FRICTION_SIGN, "damping": SPEED, "armature": ACCELERATION}
#: A twin whose error is this many times the motion is too far off for a linear step.
RUNAWAY_ERROR = 10.0


def missing_inertias(robot: Robot, run: Rerun) -> dict[str, float]:
    """By parameter, the inertia that would hold each runaway joint to the real one's motion.

    A model with no rotor inertia can leave a wrist a thousand times too light.
    """
    errors, motion = np.nansum(np.abs([run.residual, run.hold_residual]), axis=1)
    ratios = errors / np.where((robot.kinds < EFFORT) & (motion > 0), motion, np.inf)
    missing = {}
    for joint in robot.layout.joints:
        dof = robot.model.joint(joint).dofadr[0]
        if (ratio := ratios[robot.dofs == dof].max()) > RUNAWAY_ERROR:
            missing[f"{joint}/armature"] = float(ratio * robot.model.dof_M0[dof])
    return missing


def missing_mechanics(robot: Robot, runs: Sequence[Rerun], sampling: Sampling) -> dict[str, float]:
    """By parameter, how much more of it the robot has than the twin that made ``runs``."""
    traits = ChannelTraits.of(robot)
    regression = regress([run.features for run in runs], sampling, traits)
    slow, is_modelled = slice(len(robot.signals)), regression.template.is_modelled
    sums, prior = regression.pooled_sums()[slow], regression.prior[slow].copy()
    prior[:, INERTIAL_FORCE - CONSTANT] = 0.0  # It could stand in for the rotor's inertia.
    shows_force = (robot.kinds < EFFORT) & is_modelled & ~traits.disagreements(is_modelled)
    missing = {}
    for joint in robot.layout.joints:
        channels = shows_force & (robot.dofs == robot.model.joint(joint).dofadr[0])
        if channels.any():
            found = posterior(sums[channels].mean(axis=0), np.diag(prior[channels].max(axis=0)))
            for quantity, regressor in _REGRESSORS.items():
                missing[f"{joint}/{quantity}"] = -float(found.shifts[regressor - CONSTANT])
    return missing

"""Fitting hypotheses to what is left of the residuals without the errors that every model has.

A published model lacks its robot's friction, damping and rotor inertia, and they are often most of
its error. A mistake in the set-up then explains little of the whole, however clearly it shows. So
each channel's force is first regressed on those terms, and is then judged in its own sigma.
"""

import numpy as np

from gap_monitor.checks.dynamics.channels import ChannelTraits
from gap_monitor.checks.dynamics.rerun import Rerun
from gap_monitor.checks.dynamics.stored_arrays import SMALLEST
from gap_monitor.diagnosis.costs import costs_of
from gap_monitor.diagnosis.fitting import WindowFitter
from gap_monitor.diagnosis.weighting import good_twin_errors
from gap_monitor.twin.feature_kernels import ACCELERATION, EFFORT_RATE, FORCE, FRICTION_SIGN, SPEED
from gap_monitor.twin.parameters.adjusting import commanded_joints, is_grounded
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.predictor import Detail
from gap_monitor.twin.residuals import DAMPING
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The regressors of viscous and dry friction, of inertia, and of a delay or a lag. A wheeled base
#: has no forces, so only the last applies to it.
ORDINARY_TERMS = [SPEED, FRICTION_SIGN, ACCELERATION, EFFORT_RATE]
ORDINARY_DRIVE_TERMS = [EFFORT_RATE]
#: What is left on a channel counts as this many sigmas, unless a good twin would leave more.
NOMINAL_SIGMAS = 3.0
#: No model knows a joint's force to better than this share of its peak effort, even at rest.
#: A joint with no load counts as having ``UNLOADED_SHARE`` of the effort of the most loaded one.
MIN_FORCE_SHARE = 0.02
UNLOADED_SHARE = 0.1
#: A model may lack friction of this share of a joint's peak effort, and this share of its damping
#: and inertia.
MAX_FRICTION_SHARE = 0.2
MAX_MISSING_SHARE = 0.5


class BeyondOrdinaryErrors:
    """A ``Weighting`` of the forces, less what the ordinary terms explain of them."""

    def __init__(self, robot: Robot, nominal: Rerun) -> None:
        self._force_gains = nominal.force_gains + SMALLEST
        floors = good_twin_errors(robot, nominal) * self._force_gains.mean(axis=0)
        if robot.layout.joints and not robot.drive:
            peak_efforts = np.abs(nominal.effort).max(axis=0)[robot.dofs]
            peak_efforts = np.maximum(peak_efforts, UNLOADED_SHARE * peak_efforts.max())
            floors = np.maximum(floors, MIN_FORCE_SHARE * peak_efforts)
        is_compared = ~np.isnan(nominal.features[..., FORCE])
        floors[ChannelTraits.of(robot).disagreements(is_compared.sum(axis=0) > 0)] = np.nan
        if robot.actuation.rotors:  # A slight imbalance of the rotors is most of what turns it.
            floors[[signal.force_unit == "N m" for signal in robot.signals]] = np.nan
        self._is_used = is_compared & ~np.isnan(floors)
        terms = ORDINARY_DRIVE_TERMS if robot.drive else ORDINARY_TERMS
        regressors = np.nan_to_num(nominal.features[..., terms]) * self._is_used[..., None]
        #: (channels, samples, terms), and the matrices that fit their coefficients.
        self._regressors = regressors.swapaxes(0, 1)
        self._solvers = np.linalg.pinv(self._regressors)
        squares = np.square(self._left_of(nominal)).sum(axis=0)
        rms = np.sqrt(squares / np.maximum(self._is_used.sum(axis=0), 1))
        self._sigmas = np.fmax(rms / NOMINAL_SIGMAS, floors) + SMALLEST
        #: (channels,): the error that a good twin would leave, in sigmas.
        self.good_errors = floors / self._sigmas

    def __call__(self, run: Rerun) -> Floats:
        return np.asarray(self._left_of(run) / self._sigmas)

    def _left_of(self, run: Rerun) -> Floats:
        """(samples, channels). Forces are the nominal twin's, or a lighter one would always win."""
        forces = run.features[..., FORCE] * self._force_gains / (run.force_gains + SMALLEST)
        by_channel = (np.nan_to_num(forces) * self._is_used).T[..., None]
        return np.asarray(by_channel - self._regressors @ (self._solvers @ by_channel))[..., 0].T


class SetUpFitter(WindowFitter):
    """A fitter that judges by ``BeyondOrdinaryErrors``."""

    weighting: BeyondOrdinaryErrors
    _detail = Detail.MOTION
    suspects_all_joints = True  # A wrong zero or sign shows mostly on other joints.

    def _run_nominal(self) -> None:
        # A gait repeats. In a short piece of other motion, the ordinary terms mimic any force.
        self.may_be_shortened = is_grounded(self.robot)
        if is_grounded(self.robot):  # The ground spreads one leg's mistake over all.
            self.max_refined_of_cause = 4
        self.nominal = self.rerun()
        self.weighting = BeyondOrdinaryErrors(self.robot, self.nominal)


def ordinary_wear(fitter: WindowFitter, where: str) -> Hypothesis:
    """More friction, damping and inertia at once, on the joint ``where`` or else on every servo.

    Each parameter runs from 0 to 1, which is as much as a published model may well lack.
    """
    model, servos = fitter.robot.model, fitter.robot.actuation.joints
    joints = commanded_joints(fitter.robot)
    chosen = [joints.index(where)] if where in joints else list(range(len(joints)))
    dofs = servos.dofs[chosen]
    damping = fitter.robot.springs(fitter.window.commands[-1])[DAMPING, dofs]
    friction = MAX_FRICTION_SHARE * np.abs(fitter.nominal.effort[:, dofs]).max(axis=0)

    def apply(scenario: Scenario, shares: Floats) -> None:
        worn = scenario.robot.model
        worn.dof_frictionloss[dofs] += shares[0] * friction
        worn.dof_damping[dofs] += shares[1] * MAX_MISSING_SHARE * damping
        worn.dof_armature[dofs] += shares[2] * MAX_MISSING_SHARE * model.dof_M0[dofs]

    return Hypothesis(apply=apply, steps=(0.2,) * 3, bounds=(0, 1), cause="joint_friction")


def removed_by_channel(before: Floats, after: Floats) -> Floats:
    """(channels,): the cost that a fit removes, as a share of that of a channel in full error."""
    full_cost = len(before) * costs_of(np.array(NOMINAL_SIGMAS))
    removed: Floats = (costs_of(before) - costs_of(after)).sum(axis=0) / full_cost
    return removed

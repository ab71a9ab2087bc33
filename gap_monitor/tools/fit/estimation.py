"""Estimating one unit's parameters from its logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.tools.fit import sampling
from gap_monitor.tools.fit.batched_shooting import BatchedShooting
from gap_monitor.tools.fit.excitation import excited_parameters
from gap_monitor.tools.fit.intervals import IDENTIFIABLE_SHARE, Z_95, confidence_intervals
from gap_monitor.tools.fit.inverse_dynamics import (
    InverseDynamics,
    suits_inverse_dynamics,
)
from gap_monitor.tools.fit.limits import can_be_left_out, unreached_limits
from gap_monitor.tools.fit.pruning import MAX_REVERT_COST, MAX_REVERT_SHARE, prune
from gap_monitor.tools.fit.rollouts import TwinRollout, nan_rms, roll_out_all
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.fit.shooting import LogShooting, ShootingWindow, StepTwinShooting
from gap_monitor.tools.parallel import Jobs, parallel_imap
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.identification.descent import Optimum, Progress, optimize
from gap_monitor.twin.identification.jacobian import Jacobian
from gap_monitor.twin.identification.limbs import MAX_LIMB_JOINTS, Limbs, find_limbs
from gap_monitor.twin.identification.problem import FitProblem, robot_at
from gap_monitor.twin.identification.search import coarse_search
from gap_monitor.twin.identification.shooting import Shooting
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parameters.commands import delay_doubt
from gap_monitor.twin.parameters.parameter import Parameter, with_values
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Flags, Floats

#: The most rounds in which every parameter moves independently. Each round takes one simulation per
#: parameter.
MAX_ROUNDS = 8
#: The number of windows is never cut below this to save time.
FEWEST_WINDOWS = 40
#: Windows with contact are left out if the contact-free windows number more than this share of all.
#: The error from a contact that is a millimetre off would outweigh all others.
MIN_CONTACT_FREE_SHARE = 0.2


class FitData(NamedTuple):
    """The segments of logs to fit on. ``held_out`` and ``nominal`` have an entry per segment."""

    segments: Sequence[LogSegment]
    held_out: Sequence[Flags]  # For each tick, whether it is kept from the fit.
    nominal: Sequence[TwinRollout]  # The rollouts with the model's values from before the fit.


class _Fit(NamedTuple):
    estimates: list[Estimate]
    shooting: Shooting  # Whose errors they minimize.


def estimate_unit(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: FitData,
    *,
    jobs: Jobs = 1,
    progress: Progress = lambda _: None,
) -> list[Estimate]:
    """Fit ``parameters`` to one unit's logs, and return an estimate for each.

    ``robot`` must come from ``adjustable_robot``, and be the robot that gave ``data.nominal``. A
    parameter that the logs do not excite keeps its prior.
    """
    estimates = [_prior_estimate(parameter) for parameter in parameters]
    if excited := excited_parameters(robot, parameters, data.segments):
        fits = [
            _Estimator(
                config=config,
                robot=robot,
                parameters=shooting.with_priors(config, robot, excited, data.nominal),
                limbs=find_limbs(robot),
                data=data,
                shooting=shooting,
                jobs=jobs,
                progress=progress,
            ).run()
            for shooting in _suitable_shootings(robot, data.segments)
        ]
        for parameter, estimate in zip(excited, _best(robot, excited, fits), strict=True):
            estimates[parameters.index(parameter)] = estimate
    return [
        _with_doubt_of_stamps(config, parameter, estimate, data.segments)
        if parameter.name == "command_delay"
        else estimate
        for parameter, estimate in zip(parameters, estimates, strict=True)
    ]


def _best(robot: Robot, parameters: Sequence[Parameter], fits: Sequence[_Fit]) -> list[Estimate]:
    """The estimates with the least geometric mean of the errors of all ``fits``' kinds.

    Forward dynamics favour too heavy a robot, and inverse dynamics too light a one. Values that
    only exploit one kind of error do badly on the other.
    """

    def log_error(fit: _Fit) -> float:
        fitted = with_values(robot, parameters, [estimate.value for estimate in fit.estimates])
        sizes = (nan_rms(other.shooting.errors(fitted)) for other in fits)
        return float(
            sum(np.log(size[size > 0]).mean() if (size > 0).any() else 0 for size in sizes)
        )

    return (min(fits, key=log_error) if len(fits) > 1 else fits[0]).estimates


def _with_doubt_of_stamps(
    config: Config, delay: Parameter, estimate: Estimate, segments: Sequence[LogSegment]
) -> Estimate:
    """Widen the delay's interval by what the stamps cannot tell from a delay."""
    doubts = [delay_doubt(config, part.commands.times, part.clock_skew) for part in segments]
    below, above = np.max(doubts, axis=0).tolist()
    if not (below or above):
        return estimate
    low, high = max(0.0, estimate.low - below), estimate.high + above
    is_narrow = high - low < IDENTIFIABLE_SHARE * 2 * Z_95 * delay.sigma
    return estimate._replace(low=low, high=high, identifiable=estimate.identifiable and is_narrow)


def _prior_estimate(parameter: Parameter) -> Estimate:
    low, high = parameter.value(-Z_95), parameter.value(Z_95)
    return Estimate(parameter.nominal, parameter.nominal, low, high, identifiable=False)


def _suitable_shootings(robot: Robot, segments: Sequence[LogSegment]) -> list[type[LogShooting]]:
    has_hidden_state = is_grounded(robot) or robot.drive or robot.load
    commands = np.concatenate([segment.commands.rows for segment in segments])
    if has_hidden_state or robot.actuation.changes_servos(commands):
        return [StepTwinShooting]
    if suits_inverse_dynamics(robot, segments):
        return [BatchedShooting, InverseDynamics]
    return [BatchedShooting]


@dataclass(frozen=True, kw_only=True)
class _Estimator:
    config: Config
    robot: Robot
    parameters: Sequence[Parameter]
    limbs: Limbs
    data: FitData
    shooting: type[LogShooting]
    jobs: Jobs
    progress: Progress

    def run(self) -> _Fit:
        x: Floats = np.zeros(len(self.parameters))
        x = coarse_search(self._pose_problem(x, self.data.nominal), x, self.progress)
        # Pose the problem again: the windows start from the twin's state estimates, which are
        # better with the coarse values.
        problem = self._pose_problem(x)
        # A dead band can mimic friction and a softer servo, so it gets only what those leave.
        if (is_backlash := problem.has_quantity("backlash")).any() and not is_backlash.all():
            x = self._optimize(problem, x, held=is_backlash).x
        x, jacobian = self._optimize(problem, x)

        # A limit that was never reached returns to the model's value, unless the robot exceeds it.
        is_unreached = unreached_limits(problem, x, jacobian)
        is_exceeded = _exceeded_limits(problem, x, is_unreached)
        held = np.where(is_unreached & ~is_exceeded, 0.0, x)
        estimates = {
            parameter: self._unreached_estimate(parameter, x[i] if is_exceeded[i] else None)
            for i, parameter in enumerate(self.parameters)
            if is_unreached[i]
        }
        if not is_unreached.all():
            has_changed = not np.allclose(problem.residuals(x), problem.residuals(held))
            if is_unreached.any():
                problem = problem.holding(is_unreached, held)
                x, jacobian = x[~is_unreached], jacobian.along(~is_unreached)
            if has_changed:
                x, jacobian = self._optimize(problem, x)
            estimates.update(
                zip(problem.parameters, self._estimates(problem, x, jacobian), strict=True)
            )
        return _Fit([estimates[parameter] for parameter in self.parameters], problem.shooting)

    def _optimize(self, problem: FitProblem, x: Floats, held: Flags | None = None) -> Optimum:
        """On a large robot, the search takes even limbs that feel each other to be independent."""
        is_large = len(self.robot.layout.joints) > MAX_LIMB_JOINTS
        limbs = self.limbs if is_large or self._is_sparse(problem) else None
        directions = np.eye(len(x)) if held is None else np.eye(len(x))[~held]
        return optimize(problem, x, directions, MAX_ROUNDS, self.progress, limbs)

    def _is_sparse(self, problem: FitProblem) -> bool:
        """Whether the Jacobian by limbs is exact."""
        assert isinstance(problem.shooting, LogShooting)
        return self.limbs.are_independent and not problem.shooting.has_contact

    def _unreached_estimate(self, parameter: Parameter, shown: float | None) -> Estimate:
        """``shown`` is the most that the logs show, in steps, if the robot exceeds the limit."""
        estimate = _prior_estimate(parameter)
        if shown is None:
            return estimate
        least = parameter.value(shown)
        return estimate._replace(
            value=estimate.before if can_be_left_out(self.config, parameter) else least,
            low=least,
            high=parameter.value(shown + Z_95),
            exceeded_by_logs=least,
        )

    def _estimates(self, problem: FitProblem, x: Floats, jacobian: Jacobian) -> list[Estimate]:
        """The value and the interval of each parameter of ``problem``, from its optimum ``x``."""
        is_rough, is_sparse = self.shooting is StepTwinShooting, self._is_sparse(problem)
        if is_rough or (jacobian.is_by_limbs and not is_sparse):
            self.progress("intervals")
            limbs = self.limbs if is_sparse else None
            jacobian = problem.jacobian(x, np.eye(len(x)), limbs, two_sided=is_rough)
        half_widths, share_of_prior, share_alone = confidence_intervals(problem, x, jacobian)
        # Any backlash at all slows the twin down, so it is kept only if the logs rule out none.
        is_doubtful = problem.has_quantity("backlash") & (np.abs(x) < half_widths)
        simplified = prune(
            problem, x, jacobian, share_of_prior > IDENTIFIABLE_SHARE, must_revert=is_doubtful
        )
        lows = np.minimum(x - half_widths, simplified)
        highs = np.maximum(x + half_widths, simplified)
        return [
            Estimate(
                before=parameter.nominal,
                value=parameter.value(simplified[i]),
                low=parameter.value(lows[i]),
                high=parameter.value(highs[i]),
                identifiable=bool(share_of_prior[i] < IDENTIFIABLE_SHARE),
                share_alone=float(share_alone[i]),
            )
            for i, parameter in enumerate(problem.parameters)
        ]

    def _pose_problem(self, x: Floats, rollouts: Sequence[TwinRollout] | None = None) -> FitProblem:
        """Build the least-squares problem, with windows that start from the rollouts at ``x``.

        Pass those as ``rollouts`` if they are already known.
        """
        robot = robot_at(self.robot, self.parameters, x)
        segments = self.data.segments
        rollouts = rollouts or roll_out_all(self.config, robot, segments, self.jobs)
        windows = self._choose_windows(robot, rollouts)
        if not windows:
            raise InputError("the logs have too little motion with commands to fit on")
        shooting = self.shooting(self.config, robot, segments, rollouts, windows)
        return FitProblem(
            self.robot, self.parameters, shooting, x, partial(parallel_imap, jobs=self.jobs)
        )

    def _max_windows(self) -> int:
        """Fewer where many joints feel each other, as the cost grows with their number squared."""
        limbs, most = self.limbs, self.shooting.MAX_WINDOWS
        coupled = limbs.most_joints if limbs.are_independent else len(self.robot.layout.joints)
        affordable = round(most * (MAX_LIMB_JOINTS / max(coupled, 1)) ** 2)
        return min(most, max(affordable, FEWEST_WINDOWS))

    def _choose_windows(
        self, robot: Robot, rollouts: Sequence[TwinRollout]
    ) -> list[ShootingWindow]:
        horizons, max_windows = self.shooting.HORIZONS, self._max_windows()
        windows = sampling.choose_windows(rollouts, self.data.held_out, horizons, max_windows)
        if self.shooting is StepTwinShooting:
            return windows
        contacts = sampling.contact_masks(robot, rollouts)
        excluded = [
            held_out | contact
            for held_out, contact in zip(self.data.held_out, contacts, strict=True)
        ]
        contact_free = sampling.choose_windows(rollouts, excluded, horizons, max_windows)
        if len(contact_free) > MIN_CONTACT_FREE_SHARE * len(windows):
            return contact_free
        return windows


def _exceeded_limits(problem: FitProblem, x: Floats, is_unreached: Flags) -> Flags:
    """Those of the unreached limits whose value in the model is too low for the logs."""
    is_exceeded = is_unreached & (x > 0)
    max_cost = (1 + MAX_REVERT_SHARE) * problem.cost(x) + MAX_REVERT_COST
    for index in np.flatnonzero(is_exceeded):
        is_exceeded[index] = problem.cost(np.where(np.arange(len(x)) == index, 0.0, x)) > max_cost
    return is_exceeded

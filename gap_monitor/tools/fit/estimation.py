"""Estimating one unit's parameters from its logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.tools.fit import sampling, solver
from gap_monitor.tools.fit.batched_shooting import BatchedShooting
from gap_monitor.tools.fit.excitation import excited_parameters
from gap_monitor.tools.fit.intervals import (
    IDENTIFIABLE_SHARE,
    Z_95,
    confidence_intervals,
    revert_insignificant,
)
from gap_monitor.tools.fit.problem import FitProblem, robot_at
from gap_monitor.tools.fit.rollouts import TwinRollout, roll_out_all
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.fit.shooting import Shooting, ShootingWindow, StepTwinShooting
from gap_monitor.tools.parallel import Jobs
from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Flags, Floats

#: Rounds in which each quantity moves on all parts together. They need only come near.
MAX_SHARED_ROUNDS = 5
#: Rounds in which every parameter moves singly. Each takes a simulation for every parameter.
MAX_ROUNDS = 8
#: A round that lowers the cost by less than this share of it is the last.
CONVERGED_SHARE = 0.005
#: Windows with contact are left out if more than this share remains. A contact that is a millimetre
#: off would outweigh all else.
MIN_CONTACT_FREE_SHARE = 0.2
#: The share by which reverting parameters may raise the cost, beyond 1 for each of them.
MAX_REVERT_SHARE = 4 * CONVERGED_SHARE
#: A move that changes the residuals by less than this norm can be undone with nothing to make up.
NEGLIGIBLE_EFFECT = 0.3

#: Takes a line that says what the fit is doing.
Progress = Callable[[str], None]


class FitData(NamedTuple):
    """Segments of logs. The other fields have an entry for each."""

    segments: Sequence[LogSegment]
    held_out: Sequence[Flags]  # For each tick, whether it is kept from the fit.
    nominal: Sequence[TwinRollout]  # With the model's own values.


def estimate_unit(
    config: Config,
    robot: Robot,
    parameters: Sequence[Parameter],
    data: FitData,
    *,
    jobs: Jobs = 1,
    progress: Progress = lambda _: None,
) -> list[Estimate]:
    """One for each parameter. ``robot`` is ``adjustable``, and gave the nominal rollouts."""
    estimates = [_prior_estimate(parameter) for parameter in parameters]
    if excited := excited_parameters(robot, parameters, data.segments):
        estimator = _Estimator(
            config=config,
            robot=robot,
            parameters=excited,
            data=data,
            shooting=_choose_shooting(robot, data.segments),
            jobs=jobs,
            progress=progress,
        )
        for parameter, estimate in zip(excited, estimator.run(), strict=True):
            estimates[parameters.index(parameter)] = estimate
    return estimates


def _prior_estimate(parameter: Parameter) -> Estimate:
    low, high = parameter.value(-Z_95), parameter.value(Z_95)
    return Estimate(parameter.nominal, parameter.nominal, low, high, identifiable=False)


def _choose_shooting(robot: Robot, segments: Sequence[LogSegment]) -> type[Shooting]:
    has_hidden_state = is_grounded(robot) or robot.drive or robot.load
    commands = np.concatenate([segment.commands.rows for segment in segments])
    if has_hidden_state or robot.actuation.needs_feedback(commands):
        return StepTwinShooting
    return BatchedShooting


@dataclass(frozen=True, kw_only=True)
class _Estimator:
    config: Config
    robot: Robot
    parameters: Sequence[Parameter]
    data: FitData
    shooting: type[Shooting]
    jobs: Jobs
    progress: Progress

    def run(self) -> list[Estimate]:
        x = self._coarse_search()
        # The windows start from the twin's estimates, which the better values have improved.
        problem = self._pose_problem(x)
        each_singly = np.eye(len(x))
        x, jacobian = self._optimize(problem, x, each_singly, MAX_ROUNDS)
        if self.shooting is StepTwinShooting:
            self.progress("intervals")
            jacobian = problem.jacobian(x, each_singly, two_sided=True)
        half_widths, share_of_prior = confidence_intervals(problem, x, jacobian)
        simplified = _simplify(problem, x, jacobian, share_of_prior > IDENTIFIABLE_SHARE)
        lows = np.minimum(x - half_widths, simplified)
        highs = np.maximum(x + half_widths, simplified)
        return [
            Estimate(
                before=parameter.nominal,
                value=parameter.value(simplified[i]),
                low=parameter.value(lows[i]),
                high=parameter.value(highs[i]),
                identifiable=bool(share_of_prior[i] < IDENTIFIABLE_SHARE),
            )
            for i, parameter in enumerate(self.parameters)
        ]

    def _coarse_search(self) -> Floats:
        """Come near the optimum, with few unknowns."""
        x: Floats = np.zeros(len(self.parameters))
        problem = self._pose_problem(x, self.data.nominal)
        x = solver.grid_search(problem, x)
        directions = solver.shared_directions(problem)
        if len(directions):
            x, _ = self._optimize(problem, x, directions, MAX_SHARED_ROUNDS)
        return x

    def _pose_problem(self, x: Floats, rollouts: Sequence[TwinRollout] | None = None) -> FitProblem:
        """``rollouts`` are those at ``x``, if they are already known."""
        robot = robot_at(self.robot, self.parameters, x)
        segments = self.data.segments
        rollouts = rollouts or roll_out_all(self.config, robot, segments, self.jobs)
        windows = self._choose_windows(robot, rollouts)
        if not windows:
            raise InputError("the logs have too little motion with commands to fit on")
        shooting = self.shooting(self.config, robot, segments, rollouts, windows)
        return FitProblem(self.robot, self.parameters, shooting, x, self.jobs)

    def _choose_windows(
        self, robot: Robot, rollouts: Sequence[TwinRollout]
    ) -> list[ShootingWindow]:
        horizons, max_windows = self.shooting.HORIZONS, self.shooting.MAX_WINDOWS
        windows = sampling.choose_windows(rollouts, self.data.held_out, horizons, max_windows)
        if self.shooting is not BatchedShooting:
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

    def _optimize(
        self, problem: FitProblem, x: Floats, directions: Floats, max_rounds: int
    ) -> tuple[Floats, Floats]:
        """Iteratively reweighted least squares. Returns ``x`` and the last measured Jacobian."""
        for number in range(1, max_rounds + 1):
            self.progress(f"round {number}, {len(directions)} values")
            jacobian = problem.jacobian(x, directions)
            x, cost_decrease = solver.descend(problem, x, directions, jacobian)
            if cost_decrease < CONVERGED_SHARE * problem.cost(x) or number == max_rounds:
                break
            problem.update_sigmas(x)
        return x, jacobian


def _simplify(problem: FitProblem, x: Floats, jacobian: Floats, may_revert: Flags) -> Floats:
    """The optimum ``x``, with the model's value for each parameter that the data can do without."""
    simplified, is_reverted = revert_insignificant(x, jacobian, may_revert)
    if not is_reverted.all():
        simplified = np.clip(simplified, *problem.bounds)
        directions = np.eye(len(x))[~is_reverted]
        simplified = solver.descend(problem, simplified, directions, jacobian[:, ~is_reverted]).x
    if problem.cost(simplified) > (1 + MAX_REVERT_SHARE) * problem.cost(x) + is_reverted.sum():
        # The others could not make up for them as the linearization promised.
        has_no_effect = np.abs(x) * np.linalg.norm(jacobian, axis=0) < NEGLIGIBLE_EFFECT
        return np.where(is_reverted & has_no_effect, 0.0, x)
    return simplified

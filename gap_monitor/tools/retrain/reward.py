"""The reward: follow the goals, and move as the old policy did on the model as trained."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from gap_monitor.policy.contract import Policy
from gap_monitor.tools.retrain.cases import Case
from gap_monitor.tools.retrain.episode import Trajectory
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.jit import Floats, Ints

#: The time constant, in s, of each of two low-pass filters on the deviation from the reference.
#: They keep posture and speed, and drop the phase of a gait, which two runs never share for long.
SMOOTHING = 0.2
#: The weights of the costs. Each cost is about 1 for the old policy.
GOAL_WEIGHT, DEVIATION_WEIGHT, ROUGHNESS_WEIGHT = 0.5, 0.1, 0.03
#: No scale is smaller, in its signal's unit. It keeps a signal that never moves from dividing by 0.
MIN_SCALE = 1e-3

_MOTION = re.compile(r"/(position|velocity|linear_velocity_.|angular_velocity_.|orientation_[xy])$")


class ReferenceCase(NamedTuple):
    """A case, and its *reference*: the old policy's run of it on the model as trained."""

    case: Case
    reference: Trajectory


class Errors(NamedTuple):
    """How a run differs from what it should be after each tick, in the signals' own units."""

    goal: Floats  # (ticks, followed signals): the state minus its goal.
    deviation: Floats  # (ticks, imitated signals): the state minus the reference's, low-passed.
    leading_deviation: Floats  # The same after only the first filter, where ``deviation`` will go.
    action_change: Floats  # (ticks, actions) since the tick before.


class Comparison:
    """Finds the ``Errors`` of runs. ``sample`` is any case, from which it learns what has goals."""

    def __init__(self, robot: Robot, policy: Policy, rate: float, sample: ReferenceCase) -> None:
        self._robot = robot
        self._decay = math.exp(-1 / rate / SMOOTHING)
        layout = robot.layout
        state, goal = sample.reference.states[1], sample.case.goals[0]
        simulated = [name for name, x in zip(layout.state, state, strict=True) if np.isfinite(x)]
        #: The state signals that have a goal which the policy reads.
        self.followed = [
            name
            for name in _observed_goals(policy, layout.goal, state, goal)
            if name in simulated and name.rpartition("_")[0] not in layout.world
        ]
        #: The signals on which the reference is imitated. A place or a heading is among them only
        #: if it has a goal, as it drifts otherwise.
        self.imitated = [n for n in simulated if _MOTION.search(n) or n in self.followed]
        self._followed = layout.columns("state", self.followed)
        self._goals = layout.columns("goal", self.followed)
        self.imitated_columns: Ints = layout.columns("state", self.imitated)

    def errors(self, run: Trajectory, of: ReferenceCase) -> Errors:
        states = run.states[1:]
        wanted = states.copy()
        wanted[:, self._followed] = of.case.goals[: run.ticks, self._goals]
        from_reference = self._robot.differences(states, of.reference.states[1 : run.ticks + 1])
        leading = self._low_pass(from_reference[:, self.imitated_columns])
        return Errors(
            goal=self._robot.differences(states, wanted)[:, self._followed],
            deviation=self._low_pass(leading),
            leading_deviation=leading,
            action_change=np.diff(run.actions, axis=0, prepend=run.actions[:1]),
        )

    def _low_pass(self, rows: Floats) -> Floats:
        return np.asarray(lfilter([1 - self._decay], [1, -self._decay], rows, axis=0))


def _observed_goals(
    policy: Policy, signals: Sequence[str], state: Floats, goal: Floats
) -> list[str]:
    """The goal signals that change the policy's observation."""

    def observation(tried: Floats) -> bytes:
        return policy.observe(policy.initial_memory(), state, tried).tobytes()

    nudges = 0.1 * np.eye(len(signals))
    return [
        name
        for name, nudge in zip(signals, nudges, strict=True)
        if observation(goal + nudge) != observation(goal - nudge)
    ]


def rms(runs: Sequence[Floats]) -> Floats:
    """(columns,): the root mean square over the rows of all ``runs``."""
    return np.asarray(np.sqrt(np.square(np.concatenate(runs)).mean(axis=0)))


class DefaultReward:
    """A reward from 0 to 1 that has no units and needs no tuning.

    Each error is divided by its rms in ``usual``, the old policy's errors on the fitted unit. The
    signals of one quantity, such as all joint positions, share that scale.
    """

    def __init__(self, comparison: Comparison, usual: Sequence[Errors]) -> None:
        self._comparison = comparison
        self._goal_scale = _pooled(rms([e.goal for e in usual]), comparison.followed)
        self.deviation_scale = _pooled(rms([e.deviation for e in usual]), comparison.imitated)
        self._change_scale = np.maximum(rms([e.action_change for e in usual]), MIN_SCALE)

    def __call__(self, run: Trajectory, of: ReferenceCase) -> Floats:
        """(ticks,): the reward after each tick."""
        errors = self._comparison.errors(run, of)
        # Without goals, imitation is the whole task.
        deviation_weight = DEVIATION_WEIGHT if self._comparison.followed else GOAL_WEIGHT
        cost = (
            GOAL_WEIGHT * self.goal_cost(errors)
            + deviation_weight * self.deviation_cost(errors)
            + ROUGHNESS_WEIGHT * _mean_square(errors.action_change / self._change_scale)
        )
        return 1 / (1 + cost)

    def goal_error(self, runs: Sequence[Errors]) -> float:
        """The rms of all errors from the goals, each over its scale."""
        return math.sqrt(np.concatenate([self.goal_cost(errors) for errors in runs]).mean())

    def goal_cost(self, errors: Errors) -> Floats:
        return _mean_square(errors.goal / self._goal_scale)

    def deviation_cost(self, errors: Errors) -> Floats:
        return _mean_square(errors.deviation / self.deviation_scale)


def _pooled(sizes: Floats, signals: Sequence[str]) -> Floats:
    quantities = np.array([re.sub(r".*/|_[xyz]$", "", name) for name in signals])
    pooled = [math.sqrt(np.square(sizes[quantities == name]).mean()) for name in quantities]
    return np.maximum(pooled, MIN_SCALE)


def _mean_square(rows: Floats) -> Floats:
    """(ticks,): over each row, which is 0 if the rows are empty."""
    return np.asarray(np.square(rows).sum(axis=1) / max(rows.shape[1], 1))


class UserReward:
    """The function that ``retrain.reward`` names. ``names`` is ``Task.names``."""

    def __init__(
        self, function: Callable[[Mapping[str, Floats]], Any], names: Sequence[str], rate: float
    ) -> None:
        self._function = function
        self._names = names
        self._rate = rate

    def __call__(self, run: Trajectory, of: ReferenceCase) -> Floats:
        rows = np.hstack([run.states[1:], run.commands, of.case.goals[: run.ticks]])
        columns = zip(self._names, rows.T, strict=True)
        signals = {name: values for name, values in columns if not np.isnan(values).all()}
        signals["time"] = np.arange(1, run.ticks + 1) / self._rate
        try:
            rewards = np.array(self._function(signals), float)
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            problem = f"{type(error).__name__}: {one_line(error)}"
            raise InputError(f"retrain.reward raised {problem}") from None
        if rewards.shape != (run.ticks,) or not np.isfinite(rewards).all():
            raise InputError(
                "retrain.reward must return an array with a finite number for each tick"
            )
        return rewards

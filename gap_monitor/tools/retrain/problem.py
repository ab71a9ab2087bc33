"""The learning problem: the cases with their references, the twins, the noise and the reward."""

import copy
import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gap_monitor.monitor.setup import Setup
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.network import PolicyNetwork
from gap_monitor.tools.fit.workload import Workload
from gap_monitor.tools.parallel import parallel_map
from gap_monitor.tools.retrain.cases import draw_case
from gap_monitor.tools.retrain.episode import Actor, Trajectory, run_episode
from gap_monitor.tools.retrain.reward import (
    MIN_SCALE,
    Comparison,
    DefaultReward,
    Errors,
    ReferenceCase,
    UserReward,
    rms,
)
from gap_monitor.tools.retrain.twins import DrawnTwin, FittedTwins
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

#: The old policy runs this many cases on the fitted unit, to give the reward its scales.
SURVEYED_CASES = 32
#: It runs this many more with each cause of ``stress``, to show which of them make it fall.
RUNS_PER_CAUSE = 12
#: The old policy must get through this share of the cases on the model as trained.
MIN_USABLE_SHARE = 0.5
#: A reading's noise is this share of its rms change in a tick. A velocity is estimated, so its
#: noise is at least a share of its spread.
NOISE_PER_CHANGE = 0.2
VELOCITY_NOISE_PER_SPREAD = 0.05
#: Training takes physics steps this many times as long as ``twin.timestep``, which the gate takes.
TIMESTEP_FACTOR = 2


class Stream(IntEnum):
    """What random numbers are for. No two uses share any, so the gate sees nothing trained on."""

    TRAINING_CASES = 0
    SURVEY = 1
    WEIGHTS = 2
    TRAINING = 3
    GATE_CASES = 4
    GATE = 5
    PANEL = 6
    TRIM = 7
    AS_TRAINED = 8
    WEAKNESSES = 9


class Standardizer(NamedTuple):
    """Gives columns a mean of 0 and a standard deviation of 1."""

    mean: Floats
    gain: Floats  # 0 for a column that never changed, as nothing can be learned from it.

    @classmethod
    def of(cls, runs: Sequence[Floats]) -> "Standardizer":
        rows = np.concatenate(runs)
        spread = rows.std(axis=0)
        return cls(rows.mean(axis=0), (spread > 1e-9) / np.maximum(spread, MIN_SCALE))

    def __call__(self, rows: Floats) -> Floats:
        return (rows - self.mean) * self.gain


class Problem:
    """All that the methods share. The constructor runs the old policy, on ``jobs`` cores.

    Attributes:
        cases: The cases to train on.
        survey: The old policy's runs on the fitted unit, of the first of ``cases``.
        reward: Gives the reward (ticks,) of a run: the user's, or else ``default_reward``.
        fallen_reward: The reward of each tick after a fall. It is below any of the old policy's.
    """

    def __init__(
        self,
        setup: Setup,
        twins: FittedTwins,
        workload: Workload,
        *,
        user_reward: UserReward | None,
        case_count: int,
        seed: int,
        jobs: int,
    ) -> None:
        assert setup.policy is not None
        self.setup, self.old_policy, self.twins = setup, setup.policy, twins
        self.seed, self.jobs = seed, jobs
        self.training_timestep = TIMESTEP_FACTOR * setup.config.twin.timestep
        self._workload = workload
        self.cases = self.draw_cases(Stream.TRAINING_CASES, case_count)
        self.comparison = Comparison(setup.robot, setup.policy, setup.config.rate, self.cases[0])
        self._noise_sigma = self._sensor_noise()

        self.survey = parallel_map(
            self._surveyed, range(min(SURVEYED_CASES, len(self.cases))), jobs
        )
        surveyed = list(zip(self.survey, self.cases, strict=False))
        self.usual_errors = [self.comparison.errors(run, case) for run, case in surveyed]
        self.default_reward = DefaultReward(self.comparison, self.usual_errors)
        self.reward: Callable[[Trajectory, ReferenceCase], Floats] = (
            user_reward or self.default_reward
        )
        self.usual_rewards = np.concatenate([self.reward(run, case) for run, case in surveyed])
        self.fallen_reward = float(self.usual_rewards.min() - (self.usual_rewards.std() or 1.0))

    def shortfall(self) -> float:
        """How much worse the old policy does on the fitted unit than on the model as trained.

        It is the share of its runs that end in a fall, or the share of its error from the goals
        that is new, if that is more. Without goals, it is the new deviation over the motion's size.
        """
        cases = self.cases[: len(self.survey)]
        falls = float(np.mean([run.has_fallen for run in self.survey]))
        as_trained = self.errors_as_trained(cases)
        if self.comparison.followed:
            before, now = map(self.default_reward.goal_error, (as_trained, self.usual_errors))
            return max(falls, 1 - before / now if now else 0.0)
        columns = self.comparison.imitated_columns
        motion = np.vstack([case.reference.states[1:, columns] for case in cases]).std(axis=0)
        before, now = (
            math.hypot(*rms([errors.deviation for errors in runs]))
            for runs in (as_trained, self.usual_errors)
        )
        return max(falls, (now - before) / max(math.hypot(*motion), MIN_SCALE))

    def errors_as_trained(self, cases: Sequence[ReferenceCase]) -> list[Errors]:
        """The old policy's errors on the model as trained, with sensors like the fitted unit's."""

        def errors(index: int) -> Errors:
            rng, case = self.rng(Stream.AS_TRAINED, index), cases[index]
            twin = self.twins.draw_as_trained(rng, self.setup.config.twin.timestep)
            return self.comparison.errors(self.run(self.old_policy.network, twin, case, rng), case)

        return parallel_map(errors, range(len(cases)), self.jobs)

    def falls_by_cause(self) -> dict[str, int]:
        """How often the old policy falls on the fitted unit, in a few runs with each fault."""
        causes = [cause for cause in self.twins.stress_axes for _ in range(RUNS_PER_CAUSE)]

        def has_fallen(index: int) -> bool:
            rng, case = self.rng(Stream.WEAKNESSES, index), self.cases[index % len(self.cases)]
            twin = self.twins.draw(rng, 0.0, self.training_timestep, causes[index])
            return self.run(self.old_policy.network, twin, case, rng).has_fallen

        falls = np.reshape(
            parallel_map(has_fallen, range(len(causes)), self.jobs), (-1, RUNS_PER_CAUSE)
        )
        return dict(zip(self.twins.stress_axes, falls.sum(axis=1).tolist(), strict=True))

    def mean_reward(self, run: Trajectory, case: ReferenceCase) -> float:
        """The mean over the whole case, with ``fallen_reward`` for the ticks after a fall."""
        rewards = np.full(len(case.case.goals), self.fallen_reward)
        rewards[: run.ticks] = self.reward(run, case)
        return float(rewards.mean())

    def rng(self, stream: Stream, *indices: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, *indices])

    def draw_cases(self, stream: Stream, count: int) -> list[ReferenceCase]:
        """Draw ``count`` cases, and keep those that the old policy gets through as trained."""
        robot, rate = self.twins.as_trained, self.setup.config.rate

        def draw(index: int) -> ReferenceCase:
            rng = self.rng(stream, index)
            case = draw_case(rng, self._workload, robot, self.old_policy, rate)
            reference = run_episode(self.setup, self.old_policy, DrawnTwin(robot), case, rng)
            return ReferenceCase(case, reference)

        drawn = parallel_map(draw, range(count), self.jobs)
        usable = [case for case in drawn if not case.reference.has_fallen]
        if len(usable) < MIN_USABLE_SHARE * count:
            raise InputError(
                f"the policy falls in {count - len(usable)} of {count} cases on the model as it "
                "was before the fit, so there is nothing to imitate. See what gap-monitor check "
                "says of its contract"
            )
        return usable

    def policy_with(self, network: PolicyNetwork) -> Policy:
        """The contract around a network, for twins that step as finely as their models say."""
        policy = copy.copy(self.old_policy)
        policy.network = network
        policy.settings = policy.settings.model_copy(update={"decimation": None})
        return policy

    def run(
        self,
        network: PolicyNetwork,
        twin: DrawnTwin,
        case: ReferenceCase,
        rng: np.random.Generator,
        actor: Actor | None = None,
    ) -> Trajectory:
        """Run a network, or ``actor`` in its place, with noisy sensors."""
        policy = self.policy_with(network)
        return run_episode(self.setup, policy, twin, case.case, rng, self._noise_sigma, actor)

    def _surveyed(self, index: int) -> Trajectory:
        rng = self.rng(Stream.SURVEY, index)
        twin = self.twins.draw(rng, 0.0, self.setup.config.twin.timestep)
        return self.run(self.old_policy.network, twin, self.cases[index], rng)

    def _sensor_noise(self) -> Floats:
        """(channels,): the standard deviation of each reading."""
        robot = self.setup.robot
        runs = [case.reference.states[1:] for case in self.cases]
        sigma = NOISE_PER_CHANGE * rms([robot.differences(run[1:], run[:-1]) for run in runs])
        is_velocity = ["velocity" in name for name in robot.layout.state]
        floor = VELOCITY_NOISE_PER_SPREAD * np.concatenate(runs).std(axis=0) * is_velocity
        return np.asarray(np.nan_to_num(np.maximum(sigma, floor)))

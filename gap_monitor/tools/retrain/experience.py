"""Rounds of training episodes, run on all cores by onnxruntime, as the robot would run them."""

from typing import NamedTuple

import numpy as np

from gap_monitor.policy.contract import PolicyError
from gap_monitor.policy.network import PolicyNetwork
from gap_monitor.tools.parallel import parallel_map
from gap_monitor.tools.retrain.episode import Trajectory
from gap_monitor.tools.retrain.methods import PRIVILEGED
from gap_monitor.tools.retrain.problem import Problem, Standardizer, Stream
from gap_monitor.tools.retrain.reward import ReferenceCase
from gap_monitor.utils.jit import Floats

EPISODES_PER_ROUND = 24
#: The share of training episodes with a fault from ``stress``. They keep the policy as robust as it
#: was, which training on one unit would otherwise wear away.
STRESSED_SHARE = 0.3
#: This share of those has a fault under which the old policy falls, as often as it does.
WEAKNESS_SHARE = 0.6
#: The critic's inputs are clipped at this many standard deviations.
MAX_SIGMAS = 10


class Experience(NamedTuple):
    """One training episode."""

    features: Floats  # (ticks, features): what the trained part of the network got.
    privileged: Floats  # (ticks, ``Collector.privileged_width``): what a teacher may know besides.
    situations: Floats  # (ticks, ``Collector.situation_width``): what the critic gets.
    actions: Floats  # (ticks, actions), with the noise of exploration.
    rewards: Floats  # (ticks,): about 1 for the old policy, and 0 for one that has fallen.
    has_fallen: bool


class Collector:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._columns = problem.comparison.imitated_columns
        self._states = Standardizer.of([run.states[:, self._columns] for run in problem.survey])
        surveyed = zip(problem.survey, problem.cases, strict=False)
        self._situations = Standardizer.of([self._raw_situations(*pair) for pair in surveyed])
        falls = np.array(list(problem.falls_by_cause().values()))
        evenly = np.full(len(falls), 1 / len(falls))
        by_falls = falls / falls.sum() if falls.any() else evenly
        self._cause_chances = WEAKNESS_SHARE * by_falls + (1 - WEAKNESS_SHARE) * evenly
        self.privileged_width = len(self._columns) + problem.twins.identified_count
        self.situation_width = len(self._situations.mean)

    def collect(
        self, probe: PolicyNetwork, sigma: Floats, round_number: int, progress: float
    ) -> list[Experience]:
        """Run a round of episodes with a ``Candidate.probe``.

        ``sigma`` (actions,) is the noise of exploration. ``progress`` runs from 0 to 1, and picks
        the stage of the curriculum.
        """
        problem = self._problem

        def run(index: int) -> Experience:
            rng = problem.rng(Stream.TRAINING, round_number, index)
            return self._episode(probe, sigma, rng, progress)

        return parallel_map(run, range(EPISODES_PER_ROUND), problem.jobs)

    def _episode(
        self, probe: PolicyNetwork, sigma: Floats, rng: np.random.Generator, progress: float
    ) -> Experience:
        problem = self._problem
        case = problem.cases[rng.integers(len(problem.cases))]
        is_stressed = rng.random() < STRESSED_SHARE
        causes = list(problem.twins.stress_axes)
        cause = str(rng.choice(causes, p=self._cause_chances)) if is_stressed else ""
        twin = problem.twins.draw(rng, progress, problem.training_timestep, cause)
        noise = sigma * rng.normal(size=(len(case.case.goals), len(sigma)))
        hidden = problem.old_policy.slots.actor_hidden
        features: list[Floats] = []

        def explore(memory: Floats, inputs: list[Floats], state: Floats) -> Floats:
            if PRIVILEGED in probe.inputs:
                inputs = [*inputs, self._privileged(state[None], twin.parameters)]
            output = probe.run(inputs, memory[hidden]).ravel()
            if not np.isfinite(output).all():
                raise PolicyError("returned NaN or a huge value")
            features.append(output[len(sigma) :])
            action: Floats = output[: len(sigma)] + noise[len(features) - 1]
            return action

        run = problem.run(probe, twin, case, rng, explore)
        situations = self._situations(self._raw_situations(run, case))
        floor = problem.fallen_reward
        rewards = np.maximum(problem.reward(run, case) - floor, 0)
        return Experience(
            features=np.array(features),
            privileged=self._privileged(run.states[:-1], twin.parameters).astype(np.float32),
            situations=situations.clip(-MAX_SIGMAS, MAX_SIGMAS).astype(np.float32),
            actions=run.actions.astype(np.float32),
            rewards=rewards / (problem.usual_rewards.mean() - floor),
            has_fallen=run.has_fallen,
        )

    def _privileged(self, states: Floats, parameters: Floats) -> Floats:
        """The true motion, and the twin's parameters."""
        motion = self._states(states[:, self._columns])
        return np.hstack([motion, np.tile(parameters, (len(states), 1))])

    def _raw_situations(self, run: Trajectory, case: ReferenceCase) -> Floats:
        """(ticks, situation): all that is known before each action of the rewards to come."""
        errors = self._problem.comparison.errors(run, case)
        after_tick = np.hstack(
            [errors.goal, errors.deviation, errors.leading_deviation, run.actions]
        )
        before_tick = np.vstack([np.zeros_like(after_tick[:1]), after_tick[:-1]])
        return np.hstack([run.inputs, run.states[:-1, self._columns], before_tick])

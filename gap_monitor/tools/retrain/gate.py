"""The gate: the old and the new policy on the same trials, none of which was trained on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, TypeVar

from scipy import stats

from gap_monitor.episodes.panel import PanelRunner
from gap_monitor.episodes.task import EVENTS
from gap_monitor.policy.network import PolicyNetwork
from gap_monitor.tools.parallel import parallel_map
from gap_monitor.tools.retrain.episode import Trajectory
from gap_monitor.tools.retrain.problem import Problem, Stream
from gap_monitor.tools.retrain.reward import ReferenceCase, rms
from gap_monitor.utils.jit import Floats

ORDINARY_TRIALS = 48
TRIALS_PER_CAUSE = 16
PANEL_SEEDS = 5
#: The confidence of the interval of the gain in reward, which must lie above 0.
CONFIDENCE = 0.99
ORDINARY, PANEL = "ordinary", "panel"
_Score = TypeVar("_Score")


class TrialScore(NamedTuple):
    """How one policy did on one trial."""

    has_fallen: bool
    reward: float  # See ``Problem.mean_reward``.
    goal_errors: Floats  # (followed signals,): the rms until any fall, in each signal's unit.
    goal_cost: float  # The mean square of those errors, each over its scale in the reward.


class Pair(NamedTuple):
    old: float
    new: float


class GroupResult(NamedTuple):
    """The ordinary trials, those with one cause of ``stress``, or those of the user's panel."""

    name: str
    trials: int
    falls: Pair
    reward: Pair | None = None  # The mean. A panel has none.
    successes: Pair | None = None  # Only a panel with a rule for success has them.


class Gain(NamedTuple):
    """The new policy's mean reward minus the old one's in ordinary trials, with its interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class GateResult:
    groups: list[GroupResult]  # The ordinary trials come first.
    gain: Gain
    goal_errors: dict[str, Pair]  # By signal: the rms on the ordinary trials.
    as_trained: dict[str, float]  # The same for the old policy on the model as trained.
    #: The ratio of the new policy's goal error to the old one's, over all signals. None if there
    #: are no goals, or the user's reward says what matters.
    goal_ratio: float | None

    def objections(self) -> list[str]:
        """Why the new policy is not offered. Empty if it is."""
        reasons = []
        ordinary = self.groups[0]
        panel = [group for group in self.groups if group.name == PANEL]
        stressed = [group for group in self.groups[1:] if group.name != PANEL]
        kinds = {"in ordinary trials": [ordinary], "under stress": stressed, "in the panel": panel}
        for where, groups in kinds.items():
            old, new = sum(g.falls.old for g in groups), sum(g.falls.new for g in groups)
            if new > old:
                reasons.append(f"it falls more often {where}, {new:g} times against {old:g}")
        for successes in (group.successes for group in panel):
            if successes and successes.new < successes.old:
                counts = f"{successes.new:g} times against {successes.old:g}"
                reasons.append(f"it succeeds less often in the panel, {counts}")
        if not self.gain.low > 0:
            reasons.append("it is no better in ordinary trials")
        elif self.goal_ratio is not None and self.goal_ratio > 1:
            reasons.append("it follows its goals less well")
        return reasons


def run_gate(problem: Problem, new: PolicyNetwork) -> GateResult:
    networks = problem.old_policy.network, new
    cases = problem.draw_cases(Stream.GATE_CASES, ORDINARY_TRIALS)
    causes = [""] * len(cases)
    causes += [cause for cause in problem.twins.stress_axes for _ in range(TRIALS_PER_CAUSE)]

    def trial(index: int, network: PolicyNetwork) -> TrialScore:
        rng, case = problem.rng(Stream.GATE, index), cases[index % len(cases)]
        twin = problem.twins.draw(rng, 1.0, problem.setup.config.twin.timestep, causes[index])
        return _score(problem, problem.run(network, twin, case, rng), case)

    scores = _paired(problem, trial, len(causes), networks)
    groups = [
        _group(
            name or ORDINARY, [pair for pair, c in zip(scores, causes, strict=True) if c == name]
        )
        for name in dict.fromkeys(causes)
    ]
    if problem.setup.task.panel:
        groups.append(_run_panel(problem, networks))

    before, after = zip(*scores[: len(cases)], strict=True)
    followed = problem.comparison.followed
    errors = [rms([score.goal_errors[None] for score in side]).tolist() for side in (before, after)]
    as_trained = rms([errors.goal for errors in problem.errors_as_trained(cases)])
    goal_ratio = None
    if followed and problem.reward is problem.default_reward:
        old_cost, new_cost = (fmean(s.goal_cost for s in side) for side in (before, after))
        goal_ratio = math.sqrt(new_cost / old_cost) if old_cost else None
    return GateResult(
        groups=groups,
        gain=mean_gain([new.reward - old.reward for old, new in zip(before, after, strict=True)]),
        goal_errors={name: Pair(*pair) for name, *pair in zip(followed, *errors, strict=True)},
        as_trained=dict(zip(followed, as_trained.tolist(), strict=True)),
        goal_ratio=goal_ratio,
    )


def _paired(
    problem: Problem,
    trial: Callable[[int, PolicyNetwork], _Score],
    count: int,
    networks: Sequence[PolicyNetwork],
) -> list[list[_Score]]:
    """The score of each network in each of ``count`` trials."""
    return parallel_map(
        lambda index: [trial(index, network) for network in networks], range(count), problem.jobs
    )


def mean_gain(differences: Sequence[float]) -> Gain:
    """The mean of paired differences, with Student's interval."""
    mean = fmean(differences)
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(differences) - 1)
    half_width = float(quantile * stats.sem(differences))
    return Gain(mean, mean - half_width, mean + half_width)


def _score(problem: Problem, run: Trajectory, case: ReferenceCase) -> TrialScore:
    errors = problem.comparison.errors(run, case)
    goal_cost = float(problem.default_reward.goal_cost(errors).mean())
    return TrialScore(run.has_fallen, problem.mean_reward(run, case), rms([errors.goal]), goal_cost)


def _group(name: str, pairs: Sequence[Sequence[TrialScore]]) -> GroupResult:
    sides = list(zip(*pairs, strict=True))
    return GroupResult(
        name=name,
        trials=len(pairs),
        falls=Pair(*(sum(score.has_fallen for score in side) for side in sides)),
        reward=Pair(*(fmean(score.reward for score in side) for side in sides)),
    )


def _run_panel(problem: Problem, networks: Sequence[PolicyNetwork]) -> GroupResult:
    """The cases of the config's own panel, each on a few draws of the fitted unit."""
    config, task = problem.setup.config, problem.setup.task
    assert task.panel is not None
    trials = [(case, seed) for case in task.panel.cases for seed in range(PANEL_SEEDS)]

    def trial(index: int, network: PolicyNetwork) -> tuple[bool, float | None]:
        twin = problem.twins.draw(problem.rng(Stream.PANEL, index), 1.0, config.twin.timestep)
        runner = PanelRunner(config, twin.robot, problem.policy_with(network), task)
        metrics = runner.run(*trials[index])
        has_broken_down = not metrics.keys() - {"success"} and bool(runner.notes)
        return has_broken_down or any(metrics.get(event) for event in EVENTS), metrics.get(
            "success"
        )

    pairs = _paired(problem, trial, len(trials), networks)
    sides = list(zip(*pairs, strict=True))
    is_judged = any(success is not None for side in sides for _, success in side)
    successes = Pair(*(sum(success or 0 for _, success in side) for side in sides))
    falls = Pair(*(sum(has_fallen for has_fallen, _ in side) for side in sides))
    return GroupResult(PANEL, len(trials), falls, successes=successes if is_judged else None)

"""Training by one of the methods, round by round, with a checkpoint after every few."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from stable_baselines3.common.utils import set_random_seed

from gap_monitor.tools.retrain import methods
from gap_monitor.tools.retrain.candidate import Candidate
from gap_monitor.tools.retrain.checkpoint import Checkpoint
from gap_monitor.tools.retrain.distillation import Student
from gap_monitor.tools.retrain.experience import Collector
from gap_monitor.tools.retrain.options import Method
from gap_monitor.tools.retrain.ppo import PpoLearner
from gap_monitor.tools.retrain.problem import Problem, Standardizer, Stream
from gap_monitor.tools.retrain.reward import MIN_SCALE, rms
from gap_monitor.tools.retrain.trim import Trim, find_trim

ROUNDS_PER_CHECKPOINT = 5
#: The share of the rounds in which the teacher learns. In the rest, the student does.
TEACHER_SHARE = 0.85
_TRIM = "trim"  # Its entry in a checkpoint.

#: Called after each round, with its mean reward over the old policy's.
OnRound = Callable[[float], None]


def train(
    problem: Problem,
    old_model: onnx.ModelProto,
    method: Method,
    rounds: int,
    checkpoint: Checkpoint,
    on_round: OnRound,
) -> onnx.ModelProto:
    """The new policy. The same problem gives the same policy, with an interruption or without."""
    # On a busy computer threads that wait for each other are far slower.
    torch.set_num_threads(1)
    trim = Trim(*checkpoint.arrays[_TRIM]) if checkpoint.rounds else find_trim(problem)
    old = _old_network(problem, trim.applied_to(old_model, problem.old_policy.network.output))
    collector = Collector(problem)
    candidate = trained = _candidate(problem, old, method, collector.privileged_width)
    _seed_libraries(problem, 0)
    period = 1 / problem.setup.config.rate
    ppo = PpoLearner(candidate, old.action_unit, collector.situation_width, period)
    learners: list[PpoLearner | Student] = [ppo]
    ppo_rounds = rounds
    if method is Method.TEACHER:
        trained = methods.residual(old, problem.rng(Stream.WEIGHTS))
        learners.append(Student(trained, ppo.graph, old.action_unit))
        ppo_rounds = int(TEACHER_SHARE * rounds)
    if checkpoint.rounds:
        _restore(learners, checkpoint.arrays)

    for number in range(checkpoint.rounds, rounds):
        _seed_libraries(problem, number)
        if number < ppo_rounds:
            learner, acting = learners[0], candidate
            progress = stage = number / ppo_rounds
        else:
            learner, acting = learners[1], trained
            progress, stage = (number - ppo_rounds) / (rounds - ppo_rounds), 1.0
        if isinstance(learner, Student) and number == ppo_rounds:
            learner.copy_teacher()
        probe = acting.probe(learner.graph.weights(), len(old.action_unit))
        episodes = collector.collect(probe, learner.sigma, number, stage)
        learner.update(episodes, progress)
        if (done := number + 1) % ROUNDS_PER_CHECKPOINT == 0 or done == rounds:
            checkpoint.save(done, {_TRIM: np.array(trim), **_state_of(learners)})
        ticks = len(episodes) * len(problem.cases[0].case.goals)
        on_round(sum(float(episode.rewards.sum()) for episode in episodes) / ticks)
    return trained.with_weights(learners[-1].graph.weights())


def _old_network(problem: Problem, model: onnx.ModelProto) -> methods.OldNetwork:
    policy, runs = problem.old_policy, problem.survey
    widths = map(len, policy.observation.actor_indices)
    changes = rms([errors.action_change for errors in problem.usual_errors])
    largest = max(float(np.abs(run.actions).max()) for run in runs)
    return methods.OldNetwork(
        model=model,
        network=policy.network,
        input_widths=dict(zip(policy.network.inputs, widths, strict=True)),
        inputs=Standardizer.of([run.inputs for run in runs]),
        actions=Standardizer.of([run.actions for run in runs]),
        action_unit=np.maximum(changes, MIN_SCALE),
        max_correction=max(largest, MIN_SCALE),
    )


def _candidate(
    problem: Problem, old: methods.OldNetwork, method: Method, privileged_width: int
) -> Candidate:
    rng = problem.rng(Stream.WEIGHTS)
    match method:
        case Method.FINE_TUNE:
            return methods.fine_tuned(old)
        case Method.RESIDUAL:
            return methods.residual(old, rng)
        case Method.TEACHER:
            return methods.residual(old, rng, privileged_width)
        case Method.PROGRESSIVE:
            return methods.progressive(old, rng)


def _seed_libraries(problem: Problem, round_number: int) -> None:
    set_random_seed(int(problem.rng(Stream.WEIGHTS, 1 + round_number).integers(2**32)))


def _state_of(learners: list[PpoLearner | Student]) -> dict[str, Any]:
    arrays = {}
    for index, learner in enumerate(learners):
        for name, parameter in learner.module.named_parameters():
            moments = learner.optimizer.state.get(parameter, {})
            for key, tensor in {"value": parameter, **moments}.items():
                arrays[f"{index}.{name}:{key}"] = tensor.detach().numpy()
    return arrays


def _restore(learners: list[PpoLearner | Student], arrays: dict[str, Any]) -> None:
    for index, learner in enumerate(learners):
        for name, parameter in learner.module.named_parameters():
            prefix = f"{index}.{name}:"
            stored = {
                key.removeprefix(prefix): torch.tensor(array)
                for key, array in arrays.items()
                if key.startswith(prefix)
            }
            parameter.data.copy_(stored.pop("value"))
            learner.optimizer.state[parameter] = stored

"""Trimming: an offset and a gain on each action, found by Gauss-Newton before any method trains.

A weak rotor or a load needs a large, steady correction. Reinforcement learning would take long to
reach that by its small random steps, and least squares reaches it in a few.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from gap_monitor.tools.parallel import parallel_map
from gap_monitor.tools.retrain.candidate import GraphEditor
from gap_monitor.tools.retrain.episode import Trajectory
from gap_monitor.tools.retrain.problem import Problem, Stream
from gap_monitor.utils.jit import Floats

#: A step is computed on the first so many cases, and judged by its reward on as many others.
CASES = 8
MAX_STEPS = 6
#: The shares of a Gauss-Newton step that are tried.
STEP_SHARES = (1.0, 0.5, 0.25)
#: A step is taken if it raises the mean reward by this share of the old policy's spread of rewards.
MIN_GAIN = 0.02
#: The finite difference, in standard deviations of the action. It is large, as contacts are rough.
DIFFERENCE = 0.1
#: The damping of a step, as a share of the mean curvature.
DAMPING = 1e-3


class Trim(NamedTuple):
    """Each action becomes ``gain * action + offset``."""

    gain: Floats
    offset: Floats

    def applied_to(self, model: onnx.ModelProto, output: str) -> onnx.ModelProto:
        editor = GraphEditor(model)
        (port,) = (port for port in editor.graph.output if port.name == output)
        dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type).type
        scaled = editor.node("Mul", editor.rename(output), editor.constant(self.gain, dtype))
        offset = editor.constant(self.offset, dtype)
        editor.graph.node.append(helper.make_node("Add", [scaled, offset], [output]))
        return editor.model


def find_trim(problem: Problem) -> Trim:
    """The trim that brings the fitted unit's motion nearest to the references, while it pays."""
    search = _Search(problem)
    x = np.zeros(2 * len(search.spread))
    (reward,) = search.rewards([x])
    for _ in range(MAX_STEPS):
        step = search.step_from(x)
        trials = [x + share * step for share in STEP_SHARES]
        rewards = search.rewards(trials)
        if rewards.max() <= reward + MIN_GAIN * problem.usual_rewards.std():
            break
        x, reward = trials[rewards.argmax()], rewards.max()
    return search.trim_at(x)


class _Search:
    """Its unknowns ``x`` are each action's offset in standard deviations, then its gain less 1."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        actions = np.concatenate([run.actions for run in problem.survey])
        self._mean, self.spread = actions.mean(axis=0), actions.std(axis=0)

    def trim_at(self, x: Floats) -> Trim:
        offset, more_gain = np.split(x, 2)
        return Trim(1 + more_gain, offset * self.spread - more_gain * self._mean)

    def step_from(self, x: Floats) -> Floats:
        points = [x, *(x + DIFFERENCE * np.eye(len(x)))]
        deviations = np.array(parallel_map(self._deviations, points, self._problem.jobs))
        at_x, *moved = deviations[:, np.isfinite(deviations).all(axis=0)]
        jacobian = (np.array(moved) - at_x).T / DIFFERENCE
        curvature = jacobian.T @ jacobian
        curvature += DAMPING * curvature.diagonal().mean() * np.eye(len(x))
        return np.asarray(np.linalg.lstsq(curvature, -jacobian.T @ at_x, rcond=None)[0])

    def rewards(self, points: Sequence[Floats]) -> Floats:
        """(points,): the mean reward on the cases that judge."""
        problem = self._problem

        def reward(trial: tuple[Floats, int]) -> float:
            return problem.mean_reward(self._run(*trial), problem.cases[trial[1]])

        trials = [(x, index) for x in points for index in range(CASES, 2 * CASES)]
        return np.asarray(
            np.reshape(parallel_map(reward, trials, problem.jobs), (-1, CASES)).mean(axis=1)
        )

    def _deviations(self, x: Floats) -> Floats:
        """The scaled deviations from the references, end to end. They are NaN after a fall."""
        problem = self._problem
        shape = CASES, len(problem.cases[0].case.goals), len(problem.comparison.imitated)
        deviations = np.full(shape, np.nan)
        for index in range(CASES):
            run = self._run(x, index)
            errors = problem.comparison.errors(run, problem.cases[index])
            deviations[index, : run.ticks] = (
                errors.deviation / problem.default_reward.deviation_scale
            )
        return deviations.ravel()

    def _run(self, x: Floats, index: int) -> Trajectory:
        """A case, with the same twin and the same noise for every ``x``."""
        problem, trim = self._problem, self.trim_at(x)
        policy, rng = problem.old_policy, problem.rng(Stream.TRIM, index)

        def trimmed(memory: Floats, inputs: list[Floats], _: Floats) -> Floats:
            return trim.gain * policy.network_output(memory, inputs) + trim.offset

        twin = problem.twins.draw(rng, 0.0, problem.training_timestep)
        return problem.run(policy.network, twin, problem.cases[index], rng, trimmed)

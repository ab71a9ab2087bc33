"""Finding the inputs that the robot's policy saw on one step.

A command does not say what it was computed from. The unknowns are which sample of the state the
controller read, how far each further sensor topic was ahead of or behind that sample, which of the
recent goals it had, and the phase of its gait. An ``InputChoice`` fixes all four. Running the
policy on it gives a ``StepFit``, whose score says how near that comes to the robot's command.

A network's actions change with almost any change of its input. So the right choice reproduces the
command to within rounding (the fit is *exact*) and a wrong one hardly ever does. If the robot
garbles some actions on their way out, the right choice still reproduces all the others (the fit is
*pinned*).

Each choice costs an inference, and there are too many to try all. The search starts with the
likeliest, which usually is exact. Otherwise it goes through the samples, and then improves the best
choice by coordinate descent.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.policy.contract import Policy
from gap_monitor.policy.kernels import mismatch
from gap_monitor.utils.jit import Flags, Floats, Ints

#: Share of ``policy.tolerance`` below which a difference is rounding, as from 32-bit floats.
EXACT = 0.05
#: A fit is pinned only if its worst action errs by this many times its median one. A wrong sample
#: moves all actions by similar amounts.
PINNED_ERROR_RATIO = 30
#: This many of the likeliest samples are tried and refined before inferences are spent on the rest.
LIKELY_SAMPLES = 4
#: Samples by which a further topic may be ahead of the first topic or behind it, likeliest first.
SHIFTS = (0, -1, 1, -2, 2)
#: Rounds of coordinate descent, at most. More would cost time on every step that cannot be fitted.
MAX_DESCENT_ROUNDS = 3
#: The number of evenly spaced gait phases that are tried when the phase is unknown. One of them is
#: then within 15 degrees of the robot's phase.
PHASE_GRID = 12
#: The step, in rad, of the finite-difference Jacobian with respect to the phase.
PHASE_DIFFERENCE = 0.02
#: Gauss-Newton steps on the phase in one round, at most.
MAX_PHASE_ITERATIONS = 4
#: The longest Gauss-Newton step, in rad. It is about one cell of the phase grid, because the
#: Jacobian is valid only nearby.
MAX_PHASE_UPDATE = 0.6


class InputCandidates(NamedTuple):
    """What the policy may have seen on one step."""

    states: Floats  # (samples, channels): the recent samples, oldest first.
    rows: list[int]  # The rows of ``states`` that the policy may have read, likeliest first.
    goals: list[Floats]  # Likeliest first.


class InputChoice(NamedTuple):
    """One guess at what the policy saw on a step: its samples, its goal and its gait phase."""

    row: int  # Index into ``InputCandidates.states``.
    shifts: tuple[int, ...] = ()  # Each further sensor group's offset from ``row``, in samples.
    goal: int = 0  # Index into ``InputCandidates.goals``.
    phase: float = 0.0  # rad, added to the gait phase in the memory.


class StepFit(NamedTuple):
    """The result of running the policy on one choice, compared with the command that was sent."""

    choice: InputChoice
    memory: Floats  # The controller's memory after the step.
    error: Floats  # (actions,): sent minus expected, in action units.
    max_error: float
    score: float  # Lower is better; see ``kernels.mismatch``.
    is_exact: bool  # Exact as it is, or after one common scale factor on all actions.


class InputSearch:
    """The search for the inputs of one step, from one memory. It stops at the first exact fit."""

    #: The fit of the likeliest choice, and the best fit so far. ``run`` sets them.
    first: StepFit
    best: StepFit

    def __init__(
        self,
        policy: Policy,
        memory: Floats,
        sent: Floats,
        candidates: InputCandidates,
        *,
        sensor_groups: Sequence[Ints],
        garbled: Flags | None,
    ) -> None:
        """Set up the search for the inputs behind the command ``sent``.

        ``sensor_groups`` holds the state columns of each state topic after the first.

        ``garbled`` (actions,) marks the actions that are known to be sent wrong. If it is given,
        the search also stops at a pinned fit in which only those actions are wrong.
        """
        self._policy = policy
        self._memory = memory
        self._sent = sent
        self._states = candidates.states
        self._goals = candidates.goals
        self._sensor_groups = sensor_groups
        self._garbled = garbled
        self._fits_by_choice: dict[InputChoice, StepFit] = {}
        self._fits_by_inputs: dict[tuple[bytes, int, float], StepFit] = {}

    def run(
        self, rows: Sequence[int], shifts: Sequence[tuple[int, ...]], *, is_phase_known: bool
    ) -> None:
        """Search the samples in ``rows`` with the sensor ``shifts``. Both are likeliest first."""
        self.best = self.first = self.fit(InputChoice(rows[0], shifts[0]))
        if self._policy.phase_step and not is_phase_known:
            phases = np.arange(1, PHASE_GRID) * math.tau / PHASE_GRID
            self._try(self.first.choice._replace(phase=phase) for phase in phases.tolist())
        for batch in (rows[:LIKELY_SAMPLES], rows[LIKELY_SAMPLES:]):
            before = self.best
            goal, phase = before.choice.goal, before.choice.phase
            self._try(InputChoice(row, shifts[0], goal, phase) for row in batch)
            if self.best.is_exact:
                return
            if before is self.first:
                self._try(self._with_other_shifts(batch, shifts[1:]))
            if before is self.first or self.best is not before:
                self._descend()

    def run_quickly(self, rows: Sequence[int], shifts: tuple[int, ...]) -> None:
        """Search only the likeliest of ``rows``, the goals, and near the gait's expected phase."""
        self.best = self.first = self.fit(InputChoice(rows[0], shifts))
        self._try(InputChoice(row, shifts) for row in rows[1:LIKELY_SAMPLES])
        choice = self.best.choice
        self._try(choice._replace(goal=goal) for goal in range(len(self._goals)))
        if self._policy.phase_step:
            self._refine_phase()

    @property
    def inferences(self) -> int:
        return len(self._fits_by_inputs)

    def fit(self, choice: InputChoice) -> StepFit:
        """Run the policy on ``choice``, and compare the result with the command that was sent.

        Fits are cached, so each distinct input costs one inference. Raises ``PolicyError``.
        """
        if choice not in self._fits_by_choice:
            state = self._state_of(choice)
            # A slow topic's samples repeat, so many choices come to the same inputs.
            inputs = state.tobytes(), choice.goal, choice.phase
            if inputs in self._fits_by_inputs:
                fit = StepFit(choice, *self._fits_by_inputs[inputs][1:])
            else:
                fit = self._fits_by_inputs[inputs] = self._run_policy(choice, state)
            self._fits_by_choice[choice] = fit
        return self._fits_by_choice[choice]

    def is_pinned(self, fit: StepFit) -> bool:
        """Whether half of the actions are right on this sample alone, and the rest far off."""
        if fit.is_exact or not self._is_half_right(fit):
            return False
        errors = np.sort(np.abs(fit.error))
        if errors[-1] < PINNED_ERROR_RATIO * errors[(len(errors) - 1) // 2]:
            return False
        row = fit.choice.row
        neighbour = row - 1 if row > 0 else min(1, len(self._states) - 1)
        return not self._is_half_right(self.fit(fit.choice._replace(row=neighbour)))

    def sample_sensitivity(self, choice: InputChoice) -> float:
        """How far the action moves from this sample to the one before or after, in action units."""
        error = self.fit(choice).error
        changes = [
            np.linalg.norm(self.fit(choice._replace(row=row)).error - error)
            for row in (choice.row - 1, choice.row + 1)
            if 0 <= row < len(self._states)
        ]
        return float(max(changes, default=0))

    def _state_of(self, choice: InputChoice) -> Floats:
        state: Floats = self._states[choice.row]
        for columns, shift in zip(self._sensor_groups, choice.shifts, strict=True):
            if shift and 0 <= choice.row + shift < len(self._states):
                state = state.copy()
                state[columns] = self._states[choice.row + shift, columns]
        return state

    def _run_policy(self, choice: InputChoice, state: Floats) -> StepFit:
        policy, memory = self._policy, self._memory
        if choice.phase:
            memory = memory.copy()
            policy.shift_phase(memory, choice.phase)
        goal = self._goals[choice.goal]
        fit = self._compare(choice, policy.step(memory, state, goal))
        stopped = None if fit.is_exact else policy.step_with_gait_stopped(memory, state, goal)
        if stopped is None:
            return fit
        return min(fit, self._compare(choice, stopped), key=lambda either: either.score)

    def _compare(self, choice: InputChoice, after: Floats) -> StepFit:
        policy = self._policy
        error, max_error, max_residual, score = mismatch(
            self._sent, after, policy.gain, policy.tolerance, EXACT
        )
        return StepFit(choice, after, error, max_error, score, max_residual < EXACT)

    def _right_actions(self, fit: StepFit) -> Flags:
        return np.abs(fit.error) < EXACT * self._policy.tolerance

    def _is_half_right(self, fit: StepFit) -> bool:
        return bool(2 * self._right_actions(fit).sum() >= len(fit.error))

    def _is_done(self) -> bool:
        best = self.best
        if best.is_exact or self._garbled is None:
            return best.is_exact
        return bool((self._right_actions(best) | self._garbled).all()) and self.is_pinned(best)

    def _try(self, choices: Iterable[InputChoice]) -> None:
        """Fit each of ``choices`` until the search is done, and keep the best fit in ``best``."""
        if self._is_done():
            return
        for choice in choices:
            fit = self.fit(choice)
            if fit.score < self.best.score:
                self.best = fit
                if self._is_done():
                    return

    def _with_other_shifts(
        self, rows: Sequence[int], other_shifts: Sequence[tuple[int, ...]]
    ) -> list[InputChoice]:
        """A choice for each row with each of ``other_shifts``, nearest to the best row first."""
        best = self.best.choice
        return [
            InputChoice(row, shifts, best.goal, best.phase)
            for row in sorted(rows, key=lambda row: abs(row - best.row))
            for shifts in other_shifts
        ]

    def _descend(self) -> None:
        """Coordinate descent: change one unknown at a time, for as long as the score improves."""
        for _ in range(MAX_DESCENT_ROUNDS):
            before = self.best
            if before.is_exact:
                return
            self._try(before.choice._replace(goal=goal) for goal in range(len(self._goals)))
            if self._policy.phase_step:
                self._refine_phase()
            self._try(self._nearby_rows(self.best.choice))
            for group in range(len(self._sensor_groups)):
                choice = self.best.choice
                self._try(
                    choice._replace(shifts=with_shift(choice.shifts, group, shift))
                    for shift in SHIFTS
                )
            if self.best is before:
                return

    def _nearby_rows(self, choice: InputChoice) -> Iterator[InputChoice]:
        """Choices that move to a nearby sample: the first topic alone, then all topics together."""
        for step in SHIFTS[1:]:
            row = choice.row + step
            if 0 <= row < len(self._states):
                others_unmoved = tuple(shift - step for shift in choice.shifts)
                yield choice._replace(row=row, shifts=others_unmoved)
                yield choice._replace(row=row)

    def _refine_phase(self) -> None:
        """Gauss-Newton steps on the gait's phase, for as long as they help."""
        for _ in range(MAX_PHASE_ITERATIONS):
            if self._is_done():
                return
            before = self.best
            choice = before.choice
            moved = self.fit(choice._replace(phase=choice.phase + PHASE_DIFFERENCE))
            jacobian = (before.error - moved.error) / PHASE_DIFFERENCE
            updates = _phase_updates(before.error, jacobian)
            phases = choice.phase + np.clip(updates, -MAX_PHASE_UPDATE, MAX_PHASE_UPDATE)
            self._try(choice._replace(phase=phase) for phase in phases.tolist())
            if self.best is before:
                return


def with_shift(shifts: tuple[int, ...], group: int, shift: int) -> tuple[int, ...]:
    """The shifts, with that of one sensor group replaced."""
    return (*shifts[:group], shift, *shifts[group + 1 :])


def _phase_updates(error: Floats, jacobian: Floats) -> tuple[float, float]:
    """Two estimates of the phase change, in rad, that would remove ``error``.

    Both arrays are (actions,). The first estimate is by least squares. The second is the weighted
    median of the estimates from each single action, which a garbled action cannot bias.
    """
    least_squares = jacobian @ error / (jacobian @ jacobian + 1e-9)
    per_action = error * jacobian / (jacobian * jacobian + 1e-12)
    order = per_action.argsort()
    weights = np.abs(jacobian[order]).cumsum()
    weighted_median = per_action[order[weights.searchsorted(weights[-1] / 2)]]
    return float(least_squares), float(weighted_median)

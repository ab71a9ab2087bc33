"""Finding what the robot's policy saw: which sample of each sensor, which goal, what phase."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.core.jit import Floats, Ints
from gap_monitor.policy.contract import Policy

#: A difference below this share of the tolerance is rounding: the right inputs have been found.
EXACT = 0.05
#: Phases tried when none is known, and the rad by which one is moved to find its effect.
PHASE_GRID, PHASE_PROBE = 12, 0.02


class Choice(NamedTuple):
    rows: tuple[int, ...]  # Of the state, for each group of sensors.
    goal: int = 0
    phase: float = 0.0  # Added to the memory's.


class Fit(NamedTuple):
    choice: Choice
    memory: Floats  # After the step.
    error: Floats  # Sent minus expected, in action units.
    score: float
    exact: bool


class Search:
    """One step's search, from one memory. It stops as soon as a fit is exact.

    Actions that are ``excused`` were wrong on the last step, and need not be right now.
    """

    def __init__(
        self,
        policy: Policy,
        memory: Floats,
        sent: Floats,
        states: Floats,
        groups: Sequence[Ints],
        goals: Sequence[Floats],
        excused: np.ndarray,
    ) -> None:
        self._policy, self._memory, self._sent = policy, memory, sent
        self._states, self._groups, self._goals = states, groups, goals
        self._judged = ~excused
        self._tried: dict[Choice, Fit] = {}
        self.best: Fit
        self.first: Fit
        self._rows: Sequence[int] = ()

    def run(self, rows: Sequence[int], *, phase_known: bool) -> None:
        """``rows`` are the samples to try, most likely first."""
        count, self._rows = 1 + len(self._groups), rows
        self.best = self.first = self.fit(Choice((rows[0],) * count))
        if self._policy.pace and not phase_known:
            turns = np.arange(1, PHASE_GRID) * math.tau / PHASE_GRID
            self._try(self.best.choice._replace(phase=turn) for turn in turns.tolist())
        for some in (rows[:3], rows[3:]):
            before = self.best
            self._try(self.best.choice._replace(rows=(row,) * count) for row in some)
            if before is self.first or self.best is not before:
                self._polish()

    def fit(self, choice: Choice) -> Fit:
        if choice not in self._tried:
            policy, memory = self._policy, self._memory
            if choice.phase:
                policy.shift_phase(memory := memory.copy(), choice.phase)
            after = policy.step(memory, self.state(choice), self._goals[choice.goal])
            error = (self._sent - after[policy.command]) / policy.gain
            left = np.abs(error[self._judged]) / policy.tolerance
            if left.max() >= EXACT and len(left) >= 4:
                left = min(left, self._after_gain(after, error), key=lambda own: own.sum())
            # Square roots favour fitting most actions exactly over fitting all roughly.
            score = float(np.sqrt(left).sum())
            self._tried[choice] = Fit(choice, after, error, score, bool(left.max() < EXACT))
        return self._tried[choice]

    def state(self, choice: Choice) -> Floats:
        state: Floats = self._states[choice.rows[0]]
        for columns, row in zip(self._groups, choice.rows[1:], strict=True):
            if row != choice.rows[0]:
                state = state.copy()
                state[columns] = self._states[row, columns]
        return state

    def change_nearby(self, choice: Choice) -> float:
        """How far the action moves from that sample to the one before or after."""
        near = [
            row for row in (choice.rows[0] - 1, choice.rows[0] + 1) if 0 <= row < len(self._states)
        ]
        others = [self.fit(choice._replace(rows=(row,) * len(choice.rows))) for row in near]
        changes = [np.linalg.norm(other.error - self.fit(choice).error) for other in others]
        return float(max(changes, default=0.0))

    def _after_gain(self, after: Floats, error: Floats) -> Floats:
        """What is left once one factor on all actions is allowed for, in tolerances."""
        action, error = after[self._policy.action][self._judged], error[self._judged]
        left: Floats = np.abs(error - action * (action @ error) / (action @ action + 1e-12))
        return left / self._policy.tolerance

    def _try(self, choices: Iterable[Choice]) -> None:
        for choice in choices:
            if self.best.exact:
                return
            if (fit := self.fit(choice)).score < self.best.score:
                self.best = fit

    def _polish(self) -> None:
        self._try(self.best.choice._replace(goal=goal) for goal in range(len(self._goals)))
        self._refine_phase()
        for group in range(len(self.best.choice.rows) if self._groups else 0):
            choice = self.best.choice
            near = (choice.rows[group] + step for step in (-1, 1, -2, 2))
            self._try(
                choice._replace(rows=(*choice.rows[:group], row, *choice.rows[group + 1 :]))
                for row in near
                if row in self._rows
            )
        self._refine_phase()

    def _refine_phase(self) -> None:
        """Gauss-Newton steps, for as long as they help."""
        for _ in range(4 if self._policy.pace else 0):
            if (best := self.best).exact:
                return
            probe = self.fit(best.choice._replace(phase=best.choice.phase + PHASE_PROBE))
            slope = (best.error - probe.error)[self._judged] / PHASE_PROBE
            step = float(slope @ best.error[self._judged] / (slope @ slope + 1e-9))
            self._try([best.choice._replace(phase=best.choice.phase + max(-0.6, min(step, 0.6)))])
            if self.best is best:
                return

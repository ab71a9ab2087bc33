"""Finding what the robot's policy saw: which sample of each sensor, which goal, what phase."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.policy.contract import Policy
from gap_monitor.policy.kernels import mismatch
from gap_monitor.utils.jit import Flags, Floats, Ints

#: A difference below this share of the tolerance is rounding: the right inputs have been found.
EXACT = 0.05
#: Actions are far off if they err by this many times as much as the others.
GAP = 30
#: Phases tried when none is known, and the rad by which one is moved to find its effect.
PHASE_GRID, PHASE_PROBE = 12, 0.02
#: Samples by which one topic's may be ahead of the first's, or behind it.
SHIFTS = (0, -1, 1, -2, 2)


class Choice(NamedTuple):
    row: int  # Of the state.
    shifts: tuple[int, ...] = ()  # From that row, for each further group of sensors.
    goal: int = 0
    phase: float = 0.0  # Added to the memory's.


class Fit(NamedTuple):
    choice: Choice
    memory: Floats  # After the step.
    error: Floats  # Sent minus expected, in action units.
    largest: float  # Of that.
    score: float
    exact: bool  # On all actions, or on all but for one factor.


class Search:
    """One step's search, from one memory. It stops as soon as a fit is exact.

    It also stops at a fit that is pinned, if only ``excused`` actions are wrong in that.
    """

    def __init__(
        self,
        policy: Policy,
        memory: Floats,
        sent: Floats,
        states: Floats,
        groups: Sequence[Ints],
        goals: Sequence[Floats],
        excused: Flags | None,
    ) -> None:
        self._policy, self._memory, self._sent = policy, memory, sent
        self._states, self._groups, self._goals = states, groups, goals
        self._excused = excused
        self._tried: dict[Choice, Fit] = {}
        self._results: dict[
            tuple[bytes, int, float], tuple[Floats, Floats, float, float, bool]
        ] = {}
        self.best: Fit
        self.first: Fit

    def close(self, fit: Fit) -> Flags:
        return np.abs(fit.error) < EXACT * self._policy.tolerance

    def is_pinned(self, fit: Fit) -> bool:
        """Whether half of the actions are right on this sample alone, and the rest far off."""
        if fit.exact:
            return False
        close, sizes = self.close(fit), np.sort(np.abs(fit.error))
        if 2 * close.sum() < len(close) or sizes[-1] < GAP * sizes[(len(close) - 1) // 2]:
            return False
        row = fit.choice.row + (1 if fit.choice.row == 0 and len(self._states) > 1 else -1)
        other = self.fit(fit.choice._replace(row=max(0, row)))
        return bool(2 * self.close(other).sum() < len(close))

    @property
    def _is_done(self) -> bool:
        best = self.best
        if best.exact or self._excused is None:
            return best.exact
        return bool((self.close(best) | self._excused).all()) and self.is_pinned(best)

    def run(
        self, rows: Sequence[int], usual: Sequence[tuple[int, ...]], *, phase_known: bool
    ) -> None:
        """``rows`` are the samples to try and ``usual`` the shifts, each most likely first."""
        shifts = usual[0]
        self.best = self.first = self.fit(Choice(rows[0], shifts))
        if self._policy.pace and not phase_known:
            turns = np.arange(1, PHASE_GRID) * math.tau / PHASE_GRID
            self._try(self.best.choice._replace(phase=turn) for turn in turns.tolist())
        for some in (rows[:4], rows[4:]):
            before = self.best
            self._try(Choice(row, shifts, *self.best.choice[2:]) for row in some)
            if self.best.exact:
                return
            if before is self.first:
                self._try(self._shifted(some, usual[1:]))
            if before is self.first or self.best is not before:
                self._polish()

    def fit(self, choice: Choice) -> Fit:
        if choice not in self._tried:
            state = self.state(choice)
            # A slow topic's samples repeat, so many choices come to the same inputs.
            inputs = state.tobytes(), choice.goal, choice.phase
            if inputs not in self._results:
                self._results[inputs] = self._result(state, choice)
            self._tried[choice] = Fit(choice, *self._results[inputs])
        return self._tried[choice]

    def _result(self, state: Floats, choice: Choice) -> tuple[Floats, Floats, float, float, bool]:
        policy, memory = self._policy, self._memory
        if choice.phase:
            policy.shift_phase(memory := memory.copy(), choice.phase)
        after = policy.step(memory, state, self._goals[choice.goal])
        error, largest, left, score = mismatch(
            self._sent, after, policy.gain, policy.tolerance, EXACT
        )
        return after, error, largest, score, left < EXACT

    def state(self, choice: Choice) -> Floats:
        state: Floats = self._states[choice.row]
        for columns, shift in zip(self._groups, choice.shifts, strict=True):
            if shift and 0 <= choice.row + shift < len(self._states):
                state = state.copy()
                state[columns] = self._states[choice.row + shift, columns]
        return state

    def change_nearby(self, choice: Choice) -> float:
        """How far the action moves from that sample to the one before or after."""
        near = [row for row in (choice.row - 1, choice.row + 1) if 0 <= row < len(self._states)]
        errors = [self.fit(choice._replace(row=row)).error for row in near]
        return float(max((np.linalg.norm(e - self.fit(choice).error) for e in errors), default=0))

    def _try(self, choices: Iterable[Choice]) -> None:
        for choice in () if self._is_done else choices:
            if (fit := self.fit(choice)).score < self.best.score:
                self.best = fit
                if self._is_done:
                    return

    def _polish(self) -> None:
        """Change one thing at a time, for as long as that helps."""
        for _ in range(0 if self.best.exact else 3):
            before = self.best
            self._try(self.best.choice._replace(goal=goal) for goal in range(len(self._goals)))
            self._refine_phase()
            self._try(self._first_topic_moved(self.best.choice))
            for i in range(len(self._groups)):
                own = self.best.choice
                shifted = ((*own.shifts[:i], shift, *own.shifts[i + 1 :]) for shift in SHIFTS)
                self._try(own._replace(shifts=shifts) for shifts in shifted)
            if self.best is before or self.best.exact:
                return

    def _shifted(self, rows: Sequence[int], others: Sequence[tuple[int, ...]]) -> list[Choice]:
        """The rows with other shifts, from the best one so far outwards."""
        best = self.best.choice
        rows = sorted(rows, key=lambda row: abs(row - best.row))
        return [Choice(row, shifts, *best[2:]) for row in rows for shifts in others]

    def _first_topic_moved(self, choice: Choice) -> Iterator[Choice]:
        for step in SHIFTS[1:]:
            if 0 <= choice.row + step < len(self._states):
                shifts = tuple(shift - step for shift in choice.shifts)
                yield choice._replace(row=choice.row + step, shifts=shifts)
                yield choice._replace(row=choice.row + step)

    def _refine_phase(self) -> None:
        """Gauss-Newton steps, for as long as they help."""
        for _ in range(4 if self._policy.pace else 0):
            if self._is_done:
                return
            best = self.best
            probe = self.fit(best.choice._replace(phase=best.choice.phase + PHASE_PROBE))
            slope = (best.error - probe.error) / PHASE_PROBE
            # The second is the weighted median of what each action asks for, which one that is
            # garbled cannot pull.
            asked = best.error * slope / (slope * slope + 1e-12)
            order = asked.argsort()
            weights = np.abs(slope[order]).cumsum()
            steps = (
                slope @ best.error / (slope @ slope + 1e-9),
                asked[order[weights.searchsorted(weights[-1] / 2)]],
            )
            phases = best.choice.phase + np.clip(steps, -0.6, 0.6)
            self._try(best.choice._replace(phase=phase) for phase in phases.tolist())
            if self.best is best:
                return

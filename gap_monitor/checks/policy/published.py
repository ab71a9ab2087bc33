"""The observation that the robot's controller publishes, against the contract's, term by term.

From commands alone, the check can tell that an observation is wrong, but not which term. If the
controller publishes its network's input, that input is compared with what the contract makes of
the measured state.

The sample and the goal that the controller read are still unknown, but trying one takes no
inference. So each term is compared on all candidates, and differs only if none of them fits. A
term's older steps are compared with what the robot itself published a step before. That tests the
order and layout of its history, whether or not the term is right.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.policy.search import InputCandidates, InputChoice
from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy
from gap_monitor.policy.observation import ObservationLayout, TermBlock
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Flags, Floats, Ints
from gap_monitor.utils.state import ComponentState

#: The threshold for a difference between two inputs, in the network's own units. A smaller
#: difference is rounding.
TOLERANCE = 2e-3
#: A cap on each input's error when the likeliest sample is picked, in the network's own units. It
#: keeps a wrong term from deciding which sample is picked.
MAX_COUNTED_ERROR = 10 * TOLERANCE
#: The longest time between an observation and its command, in control periods. Beyond that, another
#: step's observation is nearer.
MAX_OFFSET_PERIODS = 0.5
#: Observations that are held until their commands are judged.
QUEUE_LENGTH = 8
#: Pairs of actual and expected inputs are kept for this many s, which covers the window that
#: findings are made from.
PAIR_SECONDS = 1
#: At least this many pairs are kept, which matters for a slow policy.
MIN_PAIRS = 20

#: Kinds of term whose newest step the contract cannot give.
_UNPREDICTED_KINDS = ("unmeasured", "nearest_agents", "encoder")


class InputPart(NamedTuple):
    """A part of the network's input that is compared as one: a term's newest step, or the rest."""

    block: TermBlock
    is_newest: bool
    indices: Ints  # Into the network's inputs, concatenated.


@dataclass
class PublishedObservationState(ComponentState):
    received: History  # The network's inputs, end to end.
    #: For each step: the robot's inputs, the expected ones, and for each part 1 if it differs.
    pairs: History
    previous_inputs: Floats  # The inputs that the robot published on the previous step.


class PublishedObservation:
    """Compares the network inputs that the robot publishes with those that the contract gives."""

    def __init__(self, config: Config, policy: Policy) -> None:
        observation = policy.observation
        self._policy = policy
        self._max_offset = nanoseconds(MAX_OFFSET_PERIODS / config.rate)
        # All arrays below have an entry for each value of the network's inputs, end to end.
        self._history_indices = indices = np.concatenate(observation.actor_indices)
        self._is_newest = _is_newest(observation, indices)
        self._one_step_newer = _one_step_newer(observation, indices)

        is_angle = observation.is_angle[indices % observation.width]
        self._phase_inputs = np.flatnonzero(self._is_newest & is_angle)
        self._input_starts = np.cumsum([len(part) for part in observation.actor_indices])[:-1]
        self.parts = _input_parts(observation, indices)
        pair_count = max(MIN_PAIRS, round(PAIR_SECONDS * config.rate))
        self.state = PublishedObservationState(
            received=History(QUEUE_LENGTH, len(indices)),
            pairs=History(pair_count, 2 * len(indices) + len(self.parts)),
            previous_inputs=np.full(len(indices), np.nan),
        )

    def reset(self) -> None:
        self.state.received.clear()
        self.state.pairs.clear()

    def extend(self, observations: Series) -> None:
        self.state.received.extend(*observations)

    def inputs_at(self, time: int) -> list[Floats] | None:
        """The network's inputs that were published with the command at ``time``, if any were."""
        received = self.state.received
        offsets = np.abs(received.times - time)
        if not len(offsets) or offsets.min() > self._max_offset:
            return None
        row = received.rows[offsets.argmin()]
        return None if np.isnan(row).any() else np.split(row.copy(), self._input_starts)

    def compare(
        self,
        time: int,
        inputs: list[Floats],
        memory: Floats,
        candidates: InputCandidates,
        *,
        is_memory_sure: bool,
    ) -> tuple[InputChoice, Floats]:
        """Compare the robot's ``inputs`` with the contract's; keep the pair if ``is_memory_sure``.

        Returns the likeliest choice, and what ``Policy.observe`` makes of it from ``memory``.
        """
        policy, state = self._policy, self.state
        actual = np.concatenate(inputs)
        memory = memory.copy()
        slip = self._phase_slip(actual, memory, candidates) if len(self._phase_inputs) else 0.0
        policy.shift_phase(memory, slip)

        options = [(row, goal) for goal in candidates.goals for row in sorted(candidates.rows)]
        memories = [policy.observe(memory, candidates.states[row], goal) for row, goal in options]
        is_stopped = not actual[self._phase_inputs].any()
        predicted = np.array([self._inputs_of(after, is_stopped=is_stopped) for after in memories])
        older = state.previous_inputs[self._one_step_newer]
        predicted = np.where(self._is_newest, predicted, older)
        errors = np.nan_to_num(np.abs(predicted - actual))
        likeliest = int(np.sqrt(np.minimum(errors, MAX_COUNTED_ERROR)).sum(axis=1).argmin())

        if is_memory_sure:
            state.pairs.append(time, self._pair(actual, predicted, errors, likeliest))
        state.previous_inputs[:] = actual
        row, _ = options[likeliest]
        return InputChoice(row, phase=slip), memories[likeliest]

    def _pair(self, actual: Floats, predicted: Floats, errors: Floats, likeliest: int) -> Floats:
        """A row of ``state.pairs``. ``predicted`` and ``errors`` are (options, inputs)."""
        expected = actual.copy()
        differences = []
        for part in self.parts:
            values = predicted[:, part.indices]
            best = int(errors[:, part.indices].sum(axis=1).argmin())
            # The policy may have seen a sample halfway between two that were published.
            to_neighbours = np.abs(values[max(0, best - 1) : best + 2] - values[best]).max(axis=0)
            differs = (errors[best, part.indices] > TOLERANCE + to_neighbours / 2).any()
            differences.append(differs)
            # A wrong part fits its own best option only by chance, so use the option that fits all
            # parts best.
            expected[part.indices] = values[likeliest if differs else best]
        return np.concatenate([actual, expected, differences])

    def _inputs_of(self, memory: Floats, *, is_stopped: bool = False) -> Floats:
        """``is_stopped`` zeroes the gait's phase, where ``policy.maybe_still_below`` allows it."""
        observation, history = self._policy.observation, memory[self._policy.slots.history]
        stopped = observation.with_gait_stopped(history) if is_stopped else None
        return observation.assemble(history if stopped is None else stopped, self._history_indices)

    def _phase_slip(self, actual: Floats, memory: Floats, candidates: InputCandidates) -> float:
        """The angle, in rad, by which the robot's gait phase is ahead of the phase in ``memory``.

        The robot's phase terms are projected on the memory's, and on those a quarter cycle later.
        """
        policy, phases = self._policy, self._phase_inputs
        after = policy.observe(memory, candidates.states[candidates.rows[0]], candidates.goals[0])
        in_phase = self._inputs_of(after)[phases] @ actual[phases]
        policy.shift_phase(after, math.pi / 2)
        in_quadrature = self._inputs_of(after)[phases] @ actual[phases]
        return math.atan2(in_quadrature, in_phase)


def _is_newest(observation: ObservationLayout, history_indices: Ints) -> Flags:
    return history_indices >= (observation.depth - 1) * observation.width


def _one_step_newer(observation: ObservationLayout, history_indices: Ints) -> Ints:
    """For each input, the index of the input with the same entry one step newer; 0 if none."""
    indices = history_indices.tolist()
    input_at = {index: i for i, index in enumerate(indices)}
    return np.array([input_at.get(index + observation.width, 0) for index in indices])


def _input_parts(observation: ObservationLayout, history_indices: Ints) -> list[InputPart]:
    columns = history_indices % observation.width
    is_newest = _is_newest(observation, history_indices)
    parts = []
    for block in observation.blocks:
        in_block = (block.columns.start <= columns) & (columns < block.columns.stop)
        newest = np.flatnonzero(in_block & is_newest)
        older = np.flatnonzero(in_block & ~is_newest)
        if len(newest) and block.term.term not in _UNPREDICTED_KINDS:
            parts.append(InputPart(block, is_newest=True, indices=newest))
        if len(older):
            parts.append(InputPart(block, is_newest=False, indices=older))
    return parts

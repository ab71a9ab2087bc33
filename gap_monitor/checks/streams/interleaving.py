"""The check for two controllers whose commands take turns on one topic.

A log does not say who published a message, so this goes by the commands themselves. A command of
the second controller is an *intruder*: it is far from its two neighbours, which are close.
"""

from dataclasses import dataclass

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.checks.base import Check, CheckInput, CheckResult, Coverage
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The commands of this many ns are judged together, but no more than ``MAX_COMMANDS``.
WINDOW = 3 * SECOND
MAX_COMMANDS = 512
#: ns between two judgements. That is sooner than the policy check names the intruders otherwise.
PERIOD = SECOND // 4
#: An intruder is this far from its neighbours, in the commands' units, and this many times as far
#: as they are from each other.
MIN_DISTANCE = 0.05
DISTANCE_RATIO = 2.0
#: Intruders that it takes, so that a person who taps a key is none.
MIN_INTRUDERS = 8

_COVERAGE = Coverage.of(Scope.STREAM)


@dataclass
class InterleavingState(ComponentState):
    commands: History
    judged_at: int = 0  # ns
    finding: Finding | None = None


class InterleavingCheck(Check):
    """Finds commands that keep returning to zero or to a pose, or zigzag at twice the rate."""

    name = "interleaving"
    group = CheckGroup.STREAM
    state: InterleavingState

    def __init__(self, config: Config, layout: Layout) -> None:
        self._columns = layout.columns("command", layout.actions)
        self._source, self._is_only_source = config.command[0], len(config.command) == 1
        # A motor without a position loop may well be driven to its limit again and again.
        is_position = [name.endswith("/position") for name in layout.actions]
        self._takes_poses = len(is_position) > 1 and all(is_position)
        self.state = InterleavingState(History(MAX_COMMANDS, len(self._columns)))

    def reset(self) -> None:
        self.state.commands.clear()

    def step(self, inputs: CheckInput) -> CheckResult:
        state, frame = self.state, inputs.frame
        state.commands.extend(frame.command.times, frame.command.rows.take(self._columns, 1))
        if frame.time - state.judged_at >= PERIOD:
            first = state.commands.index_at(frame.time - WINDOW) + 1
            first = max(first, len(state.commands) - MAX_COMMANDS)
            text = self._problem(state.commands.rows[first:], state.commands.times[first:] / SECOND)
            state.finding = Finding("interleaved", self._source.topic, text) if text else None
            state.judged_at = frame.time
        return CheckResult([state.finding] if state.finding else [], _COVERAGE)

    def _problem(self, commands: Floats, seconds: Floats) -> str:
        if len(commands) <= MIN_INTRUDERS:
            return ""
        steps = abs(np.diff(commands, axis=0)).max(axis=1)
        across = abs(commands[2:] - commands[:-2]).max(axis=1)
        away = np.minimum(steps[:-1], steps[1:])
        intruders = np.flatnonzero(away > np.maximum(MIN_DISTANCE, DISTANCE_RATIO * across)) + 1
        if len(intruders) < MIN_INTRUDERS:
            return ""
        topic = self._source.topic
        values, which, counts = np.unique(
            commands[intruders], axis=0, return_inverse=True, return_counts=True
        )
        for value in np.flatnonzero(counts >= MIN_INTRUDERS):
            if not values[value].any():
                return f"Zeros keep coming between the commands on {topic}"
            neighbours = commands[intruders[which.ravel() == value] - 1]
            if self._takes_poses and len(np.unique(neighbours, axis=0)) > MIN_INTRUDERS / 2:
                return f"One fixed pose keeps coming between the commands on {topic}"
        declared = self._source.rate if self._is_only_source else None
        is_surplus = declared and len(commands) > RATE_TOLERANCE * declared * np.ptp(seconds) + 1
        if is_surplus and len(intruders) > len(commands) / 4:
            return f"Two streams of commands take turns on {topic}"
        return ""

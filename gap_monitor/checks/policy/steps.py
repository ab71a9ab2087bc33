"""Telling which commands are steps of the policy.

Many controllers run the policy at, say, 50 Hz and send its last command again at 500 Hz. Stepping
the policy on every message would run its history and its gait ten times too fast. So a command is
a step if it differs from the one before, or if it comes too long after it to be a resend.

If only resends come for well over a period, the policy has either stalled or repeated itself. One
of them is then passed on as a step that is not *new*: it is judged, but advances no memory.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: An unchanged command is a resend if it follows the previous message within this many control
#: periods. A controller that resends does so at least twice a period, and this leaves room for
#: jitter.
MAX_RESEND_GAP = Fraction(3, 5)
#: The next step is overdue this many control periods after the last, which is half a period late.
OVERDUE_PERIODS = 1.5
#: Periods within which commands on several topics are parts of one step.
MERGE_PERIODS = 0.25
#: The most steps that are queued. A step waits only until the samples around it have arrived.
QUEUE_LENGTH = 64

#: ns. Earlier than any real time, yet safe to subtract from one in 64 bits.
_NEVER = -(2**61)
_NEW = np.ones(1)
_REPEATED = np.zeros(1)


def merge_window(config: Config) -> int:
    """The time, in ns, within which commands are parts of one step; 0 with one command topic."""
    if len(config.command) <= 1:
        return 0
    return int(MERGE_PERIODS * nanoseconds(1 / config.rate))


class PolicyStep(NamedTuple):
    time: int
    command: Floats  # The whole row of commands, with those that the policy does not decide.
    is_new: bool  # False where a step was due, and only the last command came again.


@dataclass
class StepQueueState(ComponentState):
    steps: History  # The row of commands, and then 1 if the step is new.
    last_sent: Floats  # (actions,): the commands that the policy decides, in the last message.
    last_sent_time: int = _NEVER
    last_step_time: int = _NEVER
    taken_until: int = _NEVER  # The time of the last step that was taken.


class StepQueue:
    """Picks the steps from the commands, and holds them until they are taken."""

    def __init__(self, config: Config, columns: Ints, command_width: int) -> None:
        """``columns`` locates the policy's commands in a row of ``command_width`` commands."""
        period = nanoseconds(1 / config.rate)
        self._columns = columns
        self._max_resend_gap = int(MAX_RESEND_GAP * period)
        self._overdue = int(OVERDUE_PERIODS * period)
        self._merge_window = merge_window(config)
        self.state = StepQueueState(
            steps=History(QUEUE_LENGTH, command_width + 1),
            last_sent=np.full(len(columns), np.nan),
        )

    def reset(self) -> None:
        self.state.steps.clear()
        self.state.last_sent[:] = np.nan

    def extend(self, commands: Series) -> None:
        state = self.state
        for time, row in zip(commands.times.tolist(), commands.rows, strict=True):
            sent = row[self._columns]
            values = sent.tolist()
            has_changed = values != state.last_sent.tolist()
            is_new = has_changed or time - state.last_sent_time > self._max_resend_gap
            state.last_sent = sent
            state.last_sent_time = time

            since_step = time - state.last_step_time
            if not (is_new or since_step > self._overdue) or math.isnan(sum(values)):
                continue
            if since_step < self._merge_window and len(state.steps):
                state.steps.rows[-1, :-1] = row
            else:
                # Steps are taken by their time, so no two may share one.
                state.last_step_time = max(time, state.last_step_time + 1)
                state.steps.append_joined(state.last_step_time, row, _NEW if is_new else _REPEATED)

    def pending(self, until: int) -> list[PolicyStep]:
        """The steps up to and including ``until`` that have not been taken."""
        steps = self.state.steps
        due = range(steps.index_at(self.state.taken_until) + 1, steps.index_at(until) + 1)
        return [
            PolicyStep(int(steps.times[i]), steps.rows[i, :-1], steps.rows[i, -1] > 0) for i in due
        ]

    def take(self, until: int) -> Iterator[PolicyStep]:
        """Yield the steps that ``pending`` returns, and mark each as taken when it is yielded."""
        for step in self.pending(until):
            self.state.taken_until = step.time
            yield step

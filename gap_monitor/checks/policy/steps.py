"""Which commands are steps of the policy. Many controllers send each one again and again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import Stateful

_FLAGS = np.zeros(1), np.ones(1)


class Step(NamedTuple):
    time: int
    command: Floats
    is_new: bool  # False where a step was due, and only the last command came again.


class Steps(Stateful):
    """Holds the steps until they are taken."""

    MEMORY = ("_waiting", "_taken", "_last", "_sent_at", "_stepped_at")

    def __init__(self, config: Config, columns: Ints, width: int) -> None:
        self._period = nanoseconds(1 / config.rate)
        self._columns = columns
        #: Commands on several topics that come this close together are one step.
        self._together = self._period // 4 if len(config.command) > 1 else 0
        self._waiting = History(64, width + 1)
        self._last = np.full(len(columns), np.nan)
        self._taken = self._sent_at = self._stepped_at = -(2**61)

    def interrupt(self) -> None:
        self._waiting.clear()
        self._last[:] = np.nan

    def extend(self, commands: Series) -> None:
        for time, row in zip(commands.times.tolist(), commands.rows, strict=True):
            own = row[self._columns]
            values = own.tolist()
            changed, self._last = values != self._last.tolist(), own
            waited, rare = time - self._stepped_at, 5 * (time - self._sent_at) > 3 * self._period
            self._sent_at = time
            if not (changed or rare or 2 * waited > 3 * self._period) or math.isnan(sum(values)):
                continue
            if waited < self._together and len(self._waiting):
                self._waiting.rows[-1, :-1] = row
            else:
                self._stepped_at = max(time, self._stepped_at + 1)
                self._waiting.append_joined(self._stepped_at, row, _FLAGS[changed or rare])

    def pending(self, until: int) -> list[Step]:
        waiting = self._waiting
        due = range(waiting.index_at(self._taken) + 1, waiting.index_at(until) + 1)
        return [
            Step(int(waiting.times[i]), waiting.rows[i, :-1], waiting.rows[i, -1] > 0) for i in due
        ]

    def take(self, until: int) -> Iterator[Step]:
        for step in self.pending(until):
            self._taken = step.time
            yield step

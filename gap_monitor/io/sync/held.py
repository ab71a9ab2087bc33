"""Commands, goals and modes: values that stay in force until the next, or until they expire."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.jit import Floats

MAX_QUEUED = 50_000
#: When their source expires, these stay and all else becomes zero.
_KEPT = ("position", "orientation", "steering_angle", "kp", "kd")


class Held:
    """One group's samples, queued until the frame that they belong to."""

    def __init__(self, config: Config, layout: Layout, group: str) -> None:
        names = layout.signals(group)
        defaults = layout.defaults if group == "command" else {}
        self.defaults = np.array([defaults.get(name, math.nan) for name in names])
        self._row = self.defaults.copy()
        self._nothing = Series.of([], len(names))
        self._stops = np.array([not n.rpartition("/")[2].startswith(_KEPT) for n in names], bool)
        self._queue: deque[tuple[int, int, list[int], Floats]] = deque(maxlen=MAX_QUEUED)
        self._newest = self._taken = -(2**62)
        self._lifetimes = {
            i: nanoseconds(expires)
            for i, source in enumerate(config.sources)
            if group == source.GROUP and (expires := getattr(source, "expires", None))
        }
        # A command from before the first state sample has expired by then too.
        self._deadlines = dict(self._lifetimes)
        self._owners = np.full(len(names), -1)

    def push(self, time: int, source: int, columns: list[int], values: Floats) -> None:
        self._newest = max(time, self._newest)
        self._queue.append((self._newest, source, columns, values))

    def pull_back(self, time: int) -> None:
        """After a jump of the clock, make all that is queued due by ``time``."""
        self._newest = min(self._newest, time)
        for _ in range(len(self._queue)):
            sent, source, columns, values = self._queue.popleft()
            self._queue.append((min(sent, time), source, columns, values))

    def take(self, time: int, count: Callable[[int, int], None]) -> Series:
        """The whole row after each change up to ``time``. ``count`` is told of every sample."""
        if not (self._queue or self._deadlines):
            return self._nothing
        rows: list[tuple[int, Floats]] = []
        while self._queue and self._queue[0][0] <= time:
            sent, source, columns, values = self._queue.popleft()
            self._expire(sent - 1, rows)
            self._change(sent, columns, values, rows)
            count(source, sent)
            if self._lifetimes:
                self._owners[columns] = source
                if source in self._lifetimes:
                    self._deadlines[source] = sent + self._lifetimes[source]
        self._expire(time, rows)
        return Series.of(rows, len(self._row))

    def _expire(self, time: int, rows: list[tuple[int, Floats]]) -> None:
        while self._deadlines and min(self._deadlines.values()) <= time:
            source = min(self._deadlines, key=self._deadlines.__getitem__)
            own = self._stops & np.isin(self._owners, (source, -1))
            self._change(self._deadlines.pop(source), np.flatnonzero(own).tolist(), 0.0, rows)

    def _change(
        self, time: int, columns: list[int], values: Floats | float, rows: list[tuple[int, Floats]]
    ) -> None:
        self._row = self._row.copy()
        self._row[slice(None) if len(columns) == len(self._row) else columns] = values
        self._taken = max(time, self._taken)
        rows.append((self._taken, self._row))

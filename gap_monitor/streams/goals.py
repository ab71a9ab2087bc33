"""Recent goals, as they were sent and as a controller that smooths them would have them."""

import math

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.core.history import History
from gap_monitor.core.jit import Floats
from gap_monitor.core.snapshot import Stateful
from gap_monitor.streams.frame import SECOND, Layout, Series

MAX_CHOICES = 4


class Goals(Stateful):
    MEMORY = ("_changes",)

    def __init__(self, config: Config, layout: Layout) -> None:
        self._width = len(layout.goal)
        self._lag, self._dead_zone = config.goal.preset.goal_filter if config.goal else (0.0, 0.0)
        if config.goal and config.goal.lag is not None:
            self._lag = config.goal.lag
        self._changes = History(128, 2 * self._width)  # Each new goal, and the smoothed one then.
        self._none = np.full(self._width, np.nan)

    def extend(self, series: Series) -> None:
        latest = self.latest.tolist()
        for i, values in enumerate(series.rows.tolist()):
            if values != latest:
                time, row, latest = int(series.times[i]), series.rows[i], values
                smoothed = self._smoothed(time) if self._lag else row
                self._changes.append_joined(time, row, np.where(np.isnan(smoothed), row, smoothed))

    @property
    def latest(self) -> Floats:
        return self._changes.rows[-1, : self._width] if len(self._changes) else self._none

    def at(self, time: int) -> Floats:
        """The goal in force, or the first one if that came later. NaN if there is none."""
        if not len(self._changes):
            return self._none
        return self._changes.rows[max(0, self._changes.index_at(time)), : self._width]

    def choices(self, time: int, earliest: int, latest: int) -> list[Floats]:
        """What a controller may have had at about ``time``, most likely first."""
        changes = self._changes
        now, first = changes.index_at(time), max(0, changes.index_at(earliest))
        near = sorted(range(first, changes.index_at(latest) + 1), key=lambda i: abs(i - now + 0.1))
        found = [changes.rows[i, : self._width] for i in near[:MAX_CHOICES]]
        if self._lag and found:
            smoothed = [self._smoothed(time - back * SECOND // 1000) for back in (1, 3, 6)]
            found += [own for own in smoothed if np.abs(own - found[0]).max() > 1e-6]
        return found or [self._none]

    def _smoothed(self, time: int) -> Floats:
        if (i := self._changes.index_at(time)) < 0:
            return self._none
        goal, before = self._changes.rows[i].reshape(2, -1)
        goal = np.where(np.abs(goal) < self._dead_zone, 0.0, goal)
        left = math.exp((self._changes.times[i] - time) / SECOND / self._lag)
        smoothed: Floats = goal + left * (before - goal)
        return smoothed

"""Recent goals, both as they were sent and after the controller's low-pass filter."""

import math

import numpy as np

from gap_monitor.config.sources import GoalSourceConfig
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import MILLISECOND, SECOND
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats

CHANGES_KEPT = 128
#: Unfiltered goals that ``candidates`` offers at most. Each costs the policy check an inference.
MAX_CANDIDATES = 4
#: How long before a command, in ns, the controller may have read its goal filter. ``candidates``
#: tries each of these ages.
FILTER_READ_AGES = (1 * MILLISECOND, 3 * MILLISECOND, 6 * MILLISECOND)
#: The filter has settled once its output is within this distance of the goal, in the goal's units.
SETTLED = 1e-6


class Goals:
    """The history of goal changes, with a model of the controller's first-order goal filter.

    Each goal is a row of ``width`` numbers, NaN where none was sent. Times are in ns.
    """

    def __init__(self, source: GoalSourceConfig | None, width: int) -> None:
        self._width = width
        # The controller's first-order filter: its time constant in s, and its dead zone.
        self._lag, self._dead_zone = source.preset.goal_filter if source else (0.0, 0.0)
        if source and source.lag is not None:
            self._lag = source.lag
        #: A row for each change: the new goal, and then the filter's output at that moment.
        self.state = History(CHANGES_KEPT, 2 * width)
        self._no_goal = np.full(width, np.nan)

    def extend(self, series: Series) -> None:
        latest = self.latest.tolist()
        for i, values in enumerate(series.rows.tolist()):
            if values != latest:
                time, goal, latest = int(series.times[i]), series.rows[i], values
                filtered = self._filtered(time) if self._lag else goal
                self.state.append_joined(time, goal, np.where(np.isnan(filtered), goal, filtered))

    @property
    def latest(self) -> Floats:
        return self.state.rows[-1, : self._width] if len(self.state) else self._no_goal

    def at(self, time: int) -> Floats:
        """The goal in force at ``time``, or the oldest stored goal if ``time`` precedes it."""
        if not len(self.state):
            return self._no_goal
        return self.state.rows[max(0, self.state.index_at(time)), : self._width]

    def candidates(self, time: int, earliest: int, latest: int) -> list[Floats]:
        """The goals that a controller may have used at about ``time``, most likely first.

        These are the goals in force between ``earliest`` and ``latest``, then the filter's outputs.
        """
        changes = self.state
        current = changes.index_at(time)
        in_range = range(max(0, changes.index_at(earliest)), changes.index_at(latest) + 1)
        # Of two goals equally many changes away from the current one, the older is likelier.
        nearest = sorted(in_range, key=lambda i: (abs(i - current), i))
        goals = [changes.rows[i, : self._width] for i in nearest[:MAX_CANDIDATES]]
        if self._lag and goals:
            filtered = [self._filtered(time - age) for age in FILTER_READ_AGES]
            goals += [goal for goal in filtered if np.abs(goal - goals[0]).max() > SETTLED]
        return goals or [self._no_goal]

    def _filtered(self, time: int) -> Floats:
        if (i := self.state.index_at(time)) < 0:
            return self._no_goal
        goal, filtered_then = self.state.rows[i].reshape(2, -1)
        goal = np.where(np.abs(goal) < self._dead_zone, 0.0, goal)
        decay = math.exp((self.state.times[i] - time) / SECOND / self._lag)
        filtered: Floats = goal + decay * (filtered_then - goal)
        return filtered

"""The user's own metrics: functions of one side's signals over a whole episode."""

import math

import numpy as np

from gap_monitor.episodes.task import Task
from gap_monitor.utils.errors import one_line
from gap_monitor.utils.jit import Floats

#: Beyond this many ticks, every other one is dropped.
MOST_ROWS = 50_000


class OwnMetrics:
    def __init__(self, task: Task) -> None:
        self._task = task
        self.start()

    def start(self) -> None:
        self._rows: list[Floats] = []
        self._seconds, self._ticks, self._every = 0.0, 0, 1
        self.problems: list[str] = []

    def step(self, seconds: float, row: Floats) -> None:
        self._seconds, self._ticks = self._seconds + seconds, self._ticks + 1
        if self._task.functions and self._ticks % self._every == 0:
            self._rows.append(np.append(row[:-1], self._seconds))
            if len(self._rows) >= MOST_ROWS:
                self._rows, self._every = self._rows[1::2], 2 * self._every

    def results(self) -> dict[str, float]:
        """A function that fails or gives no finite number leaves its metric absent."""
        found = {}
        for name, function in self._task.functions.items() if self._rows else ():
            columns = zip([*self._task.names, "time"], np.array(self._rows).T, strict=True)
            try:
                value = function({key: own for key, own in columns if not np.isnan(own).all()})
                if value is not None and math.isfinite(value):
                    found[name] = float(value)
            except (Exception, SystemExit) as error:
                self.problems.append(f"{name} raised {type(error).__name__}: {one_line(error)}")
        return found

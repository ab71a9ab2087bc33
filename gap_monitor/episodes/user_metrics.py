"""The user's metrics: functions of one side's signals over a whole episode."""

import math

import numpy as np

from gap_monitor.episodes.task import Task
from gap_monitor.utils.errors import one_line
from gap_monitor.utils.jit import Floats

#: The most rows of an episode that are kept. On reaching this count, every other row is dropped and
#: the sampling rate is halved, to bound the memory.
MAX_ROWS = 50_000


class UserMetrics:
    """Collects one side's rows through an episode, and calls the user's metric functions on them.

    Rows are kept only if the task has such a function. They are not part of a replay's snapshot.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self.start()

    def start(self) -> None:
        self._rows: list[Floats] = []  # The signals, and then the s since the start.
        self._seconds = 0.0
        self._ticks = 0
        self._stride = 1  # One row is kept for this many ticks.
        #: A sentence for each function that raised.
        self.problems: list[str] = []

    def step(self, seconds: float, row: Floats) -> None:
        """Add a tick of ``seconds``. ``row`` is from ``evaluator.signal_row``."""
        self._seconds += seconds
        self._ticks += 1
        if self._task.functions and self._ticks % self._stride == 0:
            self._rows.append(np.append(row[:-1], self._seconds))
            if len(self._rows) >= MAX_ROWS:
                self._rows = self._rows[1::2]
                self._stride *= 2

    def results(self) -> dict[str, float]:
        """The user's metrics by name, without any whose function fails or gives no finite value."""
        if not self._rows:
            return {}
        metrics = {}
        for name, function in self._task.functions.items():
            try:
                value = function(self._signals())
                if value is not None and math.isfinite(value):
                    metrics[name] = float(value)
            except (Exception, SystemExit) as error:  # The user's code may raise anything.
                self.problems.append(f"{name} raised {type(error).__name__}: {one_line(error)}")
        return metrics

    def _signals(self) -> dict[str, Floats]:
        """The series of each signal that has any value, as copies that a function may modify."""
        columns = zip([*self._task.names, "time"], np.array(self._rows).T, strict=True)
        return {name: values for name, values in columns if not np.isnan(values).all()}

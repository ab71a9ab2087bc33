"""Gathering the healthy rows that a model is learned from."""

import numpy as np

from gap_monitor.core.jit import Floats
from gap_monitor.core.residuals import ACTIVITY

#: rad/s or m/s, over all joints. Slower than this is not motion.
MOVING = 0.05
#: s of rows that stay together when a long record is thinned.
STRETCH = 20.0


def is_moving(row: Floats) -> bool:
    return bool(row[0, ACTIVITY] > MOVING)


class Lessons:
    """At most ``most`` rows, ``seconds`` apart. Beyond that, every other stretch is dropped."""

    def __init__(self, seconds: float, most: int) -> None:
        self.moving = 0.0  # s of motion among all rows so far.
        self._seconds, self._most = seconds, most
        self._stretches: list[list[Floats]] = []
        self._resting, self._started, self._every = 0.0, 0, 1
        self._open: list[Floats] | None = None

    def interrupt(self) -> None:
        self._open = None

    def add(self, row: Floats) -> None:
        if is_moving(row):
            self.moving += self._seconds
        elif self._resting >= self.moving + 2:
            return  # Rest may fill half of the rows, however long the robot stands still.
        else:
            self._resting += self._seconds
        if self._open is None or len(self._open) * self._seconds > STRETCH:
            self._open = [np.full(row.shape, np.nan, np.float32)]
            if sum(map(len, self._stretches)) > self._most:
                self._stretches, self._every = self._stretches[::2], 2 * self._every
            if self._started % self._every == 0:
                self._stretches.append(self._open)
            self._started += 1
        self._open.append(row.astype(np.float32))

    def rows(self) -> list[Floats]:
        return [row for stretch in self._stretches for row in stretch]

"""A whole run's observed and predicted values, in bounded memory, for plots."""

import numpy as np

from gap_monitor.twin.residuals import OBSERVED, PREDICTED, RESIDUAL
from gap_monitor.utils.jit import Floats

MOST_POINTS = 1600


class Traces:
    """Of each stretch of ticks, every channel keeps the one on which it was furthest off."""

    def __init__(self) -> None:
        self._points: list[Floats] = []  # Time, observed, predicted and error, by channel.
        self._every, self._ticks = 1, 0

    def add(self, time: float, comparison: Floats) -> None:
        point = comparison[[OBSERVED, OBSERVED, PREDICTED, RESIDUAL]]
        point[0], point[3] = time, np.fmax(np.abs(point[3]), -1.0)
        if self._ticks % self._every:
            self._points[-1] = _worse(self._points[-1], point)
        else:
            if len(self._points) == MOST_POINTS:
                self._points = list(map(_worse, self._points[::2], self._points[1::2]))
                self._every *= 2
            self._points.append(point)
        self._ticks += 1

    def of(self, channel: int) -> Floats:
        """Time, observed and predicted as rows, with NaN where ticks are missing for long."""
        rows: Floats = np.array(self._points)[:, :3, channel].T
        rows = rows[:, ~np.isnan(rows[1:]).any(axis=0)]
        steps = np.diff(rows[0])
        gaps = np.flatnonzero(steps > 10 * np.median(steps if len(steps) else 0)) + 1
        return np.insert(rows, gaps, rows[:, gaps] * [[1], [np.nan], [np.nan]], axis=1)


def _worse(one: Floats, other: Floats) -> Floats:
    return np.where(other[3] > one[3], other, one)

"""A whole run's observed and predicted values, decimated to bounded memory, for plots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.monitor.summary import RunSummary
from gap_monitor.recording.alert_log import AlertEvent
from gap_monitor.twin.residuals import OBSERVED, PREDICTED, RESIDUAL
from gap_monitor.utils.jit import Floats

#: The most points kept for a channel. Decimation then leaves half as many, which is about one for
#: each pixel of a plot.
MAX_POINTS = 1600
#: A line is broken where the time between two points is this many times the median.
BREAK_RATIO = 10

#: A point is an array of shape (4, channels), whose rows are the time, the observed value, the
#: predicted value and the absolute error. These are the indices of the first row and the last.
_TIME = 0
_ERROR = 3


class ChannelTrace(NamedTuple):
    """One channel over time, as arrays of shape (points,). A NaN value marks a break."""

    times: Floats  # s
    observed: Floats
    predicted: Floats


class TracedRun(NamedTuple):
    summary: RunSummary
    traces: dict[str, ChannelTrace]  # By channel name.
    events: Sequence[AlertEvent] = ()


class Traces:
    """Collects every channel's observed and predicted values over a run, in bounded memory.

    Ticks are grouped into buckets, which double in length whenever ``MAX_POINTS`` is reached. From
    each bucket, every channel keeps the tick with its largest error.
    """

    def __init__(self) -> None:
        self._points: list[Floats] = []
        self._ticks_per_point = 1
        self._ticks = 0

    def add(self, time: float, comparison: Floats) -> None:
        """Add one tick, given its ``time`` in s and the ``comparison`` of its prediction."""
        point = comparison[[OBSERVED, OBSERVED, PREDICTED, RESIDUAL]]  # Row 0 will hold the time.
        point[_TIME] = time
        point[_ERROR] = np.fmax(np.abs(point[_ERROR]), -1.0)  # Any error then outranks a NaN.
        if self._ticks % self._ticks_per_point:
            self._points[-1] = _larger_error(self._points[-1], point)
        else:
            if len(self._points) == MAX_POINTS:
                self._points = list(map(_larger_error, self._points[::2], self._points[1::2]))
                self._ticks_per_point *= 2
            self._points.append(point)
        self._ticks += 1

    def channel(self, column: int) -> ChannelTrace:
        """The trace of one column of the state."""
        times, observed, predicted, _ = np.array([point[:, column] for point in self._points]).T
        is_compared = ~(np.isnan(observed) | np.isnan(predicted))
        times = times[is_compared]
        steps = np.diff(times)
        usual_step = np.median(steps) if len(steps) else 0.0
        breaks = np.flatnonzero(steps > BREAK_RATIO * usual_step) + 1
        return ChannelTrace(
            times=np.insert(times, breaks, times[breaks]),
            observed=np.insert(observed[is_compared], breaks, np.nan),
            predicted=np.insert(predicted[is_compared], breaks, np.nan),
        )


def _larger_error(one: Floats, other: Floats) -> Floats:
    return np.where(other[_ERROR] > one[_ERROR], other, one)

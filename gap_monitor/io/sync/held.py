"""Commands, goals and modes: values that stay in force until the next, or until they expire."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from gap_monitor.config.sources import SourceConfig
from gap_monitor.io.sync.activity import ActivityCounter
from gap_monitor.io.sync.limits import MAX_QUEUED, MAX_READING
from gap_monitor.signals.frame import Sample, Series
from gap_monitor.signals.kernels import all_within
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import nanoseconds
from gap_monitor.utils.jit import Floats

#: When a source expires, these quantities keep their values and all others become zero.
_OUTLAST_EXPIRY = ("position", "orientation", "steering_angle", "kp", "kd")
#: A time, in ns, that is earlier than any sample's.
_DISTANT_PAST = -(2**62)
_NO_SOURCE = -1

_TimedRows = list[tuple[int, Floats]]


class HeldSignals:
    """A zero-order hold on one group of signals, such as the commands.

    Samples are queued until the frame that they belong to. Times are in ns on the time line.
    """

    def __init__(
        self, sources: Sequence[SourceConfig], layout: Layout, group: str, activity: ActivityCounter
    ) -> None:
        self._names = names = layout.signals(group)
        self._activity = activity
        defaults = layout.defaults if group == "command" else {}
        self._defaults = np.array([defaults.get(name, math.nan) for name in names])
        self._row = self._defaults.copy()  # The values in force.
        self._row_time = _DISTANT_PAST
        self._no_rows = Series.of([], len(names))
        # The time, source, columns and values of each sample.
        self._queue: deque[tuple[int, int, list[int], Floats]] = deque(maxlen=MAX_QUEUED)
        self._newest = _DISTANT_PAST

        self._lifetimes = {
            index: nanoseconds(expires)
            for index, source in enumerate(sources)
            if group == source.GROUP and (expires := getattr(source, "expires", None))
        }
        # When each source expires. The first deadlines count from time zero, so that a command sent
        # before the first state sample expires too.
        self._deadlines = dict(self._lifetimes)
        self._set_by = np.full(len(names), _NO_SOURCE)
        quantities = [name.rpartition("/")[2] for name in names]
        self._expires = np.array([not q.startswith(_OUTLAST_EXPIRY) for q in quantities], bool)

    def push(self, time: int, sample: Sample) -> None:
        """Queue a sample for ``time``, or for the previous sample's time if that is later."""
        values = sample.values
        if not all_within(values, MAX_READING):
            values = self._cleaned(sample)
        self._newest = max(time, self._newest)
        self._queue.append((self._newest, sample.source, list(sample.columns), values))

    def make_due_by(self, time: int) -> None:
        """After a jump of the clock, move all that is queued for later back to ``time``."""
        self._newest = min(self._newest, time)
        for _ in range(len(self._queue)):
            due, source, columns, values = self._queue.popleft()
            self._queue.append((min(due, time), source, columns, values))

    def take(self, time: int) -> Series:
        """Apply the samples and expiries due by ``time``, and return the full row after each."""
        if not (self._queue or self._deadlines):
            return self._no_rows
        rows: _TimedRows = []
        while self._queue and self._queue[0][0] <= time:
            due, source, columns, values = self._queue.popleft()
            self._expire(due - 1, rows)
            self._change(due, columns, values, rows)
            self._activity.count(source, due)
            if self._lifetimes:
                self._set_by[columns] = source
                if source in self._lifetimes:
                    self._deadlines[source] = due + self._lifetimes[source]
        self._expire(time, rows)
        return Series.of(rows, len(self._row))

    def _cleaned(self, sample: Sample) -> Floats:
        """The sample's values, with each NaN replaced by the signal's default if it has one.

        Any other bad value is reported, and becomes NaN.
        """
        defaults = self._defaults[list(sample.columns)]
        values = np.where(np.isnan(sample.values), defaults, sample.values)
        is_valid = np.abs(values) < MAX_READING
        if not is_valid.all():
            first = int(is_valid.argmin())
            signal = self._names[sample.columns[first]]
            self._activity.reject_value(sample.source, signal, sample.values[first])
        return np.where(is_valid, values, np.nan)

    def _expire(self, time: int, rows: _TimedRows) -> None:
        """Expire each source whose deadline is at or before ``time``.

        That zeroes the signals that the source set last, and those that no source has set yet,
        except for the quantities in ``_OUTLAST_EXPIRY``.
        """
        while self._deadlines and min(self._deadlines.values()) <= time:
            source = min(self._deadlines, key=self._deadlines.__getitem__)
            expired = self._expires & np.isin(self._set_by, (source, _NO_SOURCE))
            self._change(self._deadlines.pop(source), np.flatnonzero(expired).tolist(), 0.0, rows)

    def _change(
        self, time: int, columns: list[int], values: Floats | float, rows: _TimedRows
    ) -> None:
        self._row = self._row.copy()
        if len(columns) == len(self._row):
            self._row[:] = values  # Faster than indexing with a list.
        else:
            self._row[columns] = values
        self._row_time = max(time, self._row_time)
        rows.append((self._row_time, self._row))

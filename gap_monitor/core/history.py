"""A bounded history of timed rows."""

from bisect import bisect_right

import numpy as np

from gap_monitor.core.jit import Floats, Ints, kernel
from gap_monitor.core.snapshot import Stateful


class History(Stateful):
    """The last ``keep`` rows at least, oldest first, in contiguous arrays."""

    MEMORY = ("_times", "_rows", "_count")

    def __init__(self, keep: int, width: int) -> None:
        self._keep = keep
        self._times = np.zeros(2 * keep, np.int64)
        self._rows = np.zeros((2 * keep, width))
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def times(self) -> Ints:
        return self._times[: self._count]

    @property
    def rows(self) -> Floats:
        return self._rows[: self._count]

    def clear(self) -> None:
        self._count = 0

    def append(self, time: int, row: Floats) -> None:
        self._make_room(1)
        self._times[self._count] = time
        self._rows[self._count] = row
        self._count += 1

    def append_joined(self, time: int, *parts: Floats) -> None:
        self._make_room(1)
        self._times[self._count] = time
        np.concatenate(parts, out=self._rows[self._count])
        self._count += 1

    def extend(self, times: Ints, rows: Floats) -> None:
        added = min(len(times), self._keep)
        if added:
            self._make_room(added)
            self._times[self._count : self._count + added] = times[-added:]
            self._rows[self._count : self._count + added] = rows[-added:]
            self._count += added

    def index_at(self, time: int) -> int:
        """The last row at or before ``time``; -1 if there is none."""
        return bisect_right(self._times.data, time, 0, self._count) - 1

    def _make_room(self, added: int) -> None:
        if self._count + added > len(self._times):
            recent = slice(self._count - self._keep, self._count)
            self._times[: self._keep] = self._times[recent]
            self._rows[: self._keep] = self._rows[recent]
            self._count = self._keep


@kernel("i8(i8[:], f8[:, :], i8, i8, f8[:, :])")
def average_held(times: Ints, rows: Floats, start: int, end: int, out: Floats) -> int:
    """Average rows that each hold until the next over ``len(out)`` equal steps of an interval.

    Averaging, unlike sampling, keeps the impulse of a command that changes within a step.
    Returns the longest that any row in use had been held, in ns, or -1 if none covers ``start``.
    """
    i = int(np.searchsorted(times, start, side="right")) - 1
    if i < 0:
        return -1
    steps, width = out.shape
    longest = 0
    for k in range(steps):
        low = start + (end - start) * k // steps
        high = start + (end - start) * (k + 1) // steps
        at = low
        out[k] = 0.0
        while at < high:
            while i + 1 < len(times) and times[i + 1] <= at:
                i += 1
            until = min(high, times[i + 1]) if i + 1 < len(times) else high
            for c in range(width):
                out[k, c] += rows[i, c] * ((until - at) / (high - low))
            longest = max(longest, until - times[i])
            at = until
    return longest


@kernel("b1(f8[:], f8)")
def all_within(values: Floats, limit: float) -> bool:
    """Whether each is smaller in size than the limit, and so none is NaN."""
    for value in values:  # noqa: SIM110
        if not abs(value) < limit:
            return False
    return True


@kernel("f8[:, ::1](f8[:, :], i8[:])")
def picked(rows: Floats, columns: Ints) -> Floats:
    """These columns of the rows, with NaN for each -1."""
    out = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        for c, column in enumerate(columns):
            out[i, c] = rows[i, column] if column >= 0 else np.nan
    return out

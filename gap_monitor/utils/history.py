"""A bounded history of timed rows."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState


@dataclass(init=False, eq=False)
class History(ComponentState):
    """A buffer of at least the last ``capacity`` timed rows of ``width`` numbers, oldest first.

    The buffers have twice that room, so that ``times`` and ``rows`` are contiguous views which
    a kernel can take, and old rows are dropped by one copy in every ``capacity`` appends.
    Times are in ns.
    """

    time_buffer: Ints
    row_buffer: Floats
    count: int

    def __init__(self, capacity: int, width: int) -> None:
        self._capacity = capacity
        self.time_buffer = np.zeros(2 * capacity, np.int64)
        self.row_buffer = np.zeros((2 * capacity, width))
        self.count = 0

    def __len__(self) -> int:
        return self.count

    @property
    def times(self) -> Ints:
        """Shape (len,). A view that the next append may overwrite."""
        return self.time_buffer[: self.count]

    @property
    def rows(self) -> Floats:
        """Shape (len, width). A view that the next append may overwrite."""
        return self.row_buffer[: self.count]

    def clear(self) -> None:
        self.count = 0

    def append(self, time: int, row: Floats) -> None:
        self._make_room(1)
        self.time_buffer[self.count] = time
        self.row_buffer[self.count] = row
        self.count += 1

    def append_joined(self, time: int, *parts: Floats) -> None:
        """Append the concatenation of ``parts``, without a temporary array."""
        self._make_room(1)
        self.time_buffer[self.count] = time
        np.concatenate(parts, out=self.row_buffer[self.count])
        self.count += 1

    def extend(self, times: Ints, rows: Floats) -> None:
        added = min(len(times), self._capacity)
        if added:
            self._make_room(added)
            self.time_buffer[self.count : self.count + added] = times[-added:]
            self.row_buffer[self.count : self.count + added] = rows[-added:]
            self.count += added

    def index_at(self, time: int) -> int:
        """The index of the last row at or before ``time``; -1 if there is none."""
        return bisect_right(self.time_buffer.data, time, 0, self.count) - 1

    def _make_room(self, added: int) -> None:
        if self.count + added > len(self.time_buffer):
            recent = slice(self.count - self._capacity, self.count)
            self.time_buffer[: self._capacity] = self.time_buffer[recent]
            self.row_buffer[: self._capacity] = self.row_buffer[recent]
            self.count = self._capacity

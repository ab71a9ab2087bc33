"""The recent values of a measurement, so that no alert rests on a single message."""

from collections import deque
from typing import Generic, TypeVar

#: The most items that a window holds, which bounds memory if the stamps stand still.
MAX_WINDOW_ITEMS = 200

_Item = TypeVar("_Item")


class SlidingWindow(Generic[_Item]):
    """The items of the last ``duration`` s, and older ones if needed to make ``min_items``."""

    def __init__(self, duration: float, min_items: int) -> None:
        self._duration = duration
        self._min_items = min_items
        self._entries: deque[tuple[float, _Item]] = deque(maxlen=MAX_WINDOW_ITEMS)

    def add(self, time: float, item: _Item) -> list[_Item]:
        """Add an item and return the window, oldest first; empty until it has ``min_items``."""
        entries = self._entries
        entries.append((time, item))
        while len(entries) > self._min_items and time - entries[0][0] > self._duration:
            entries.popleft()
        if len(entries) < self._min_items:
            return []
        return [item for _, item in entries]

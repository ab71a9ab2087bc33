"""The last seconds of a replay's messages, in memory."""

from collections import deque
from collections.abc import Iterator

from gap_monitor.logs.replay_file import Entry

MOST_BYTES = 64 << 20


class LeadIn:
    def __init__(self, span: int) -> None:
        self._span = span
        self._entries: deque[Entry] = deque()
        self._bytes = 0

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries)

    def add(self, entry: Entry) -> None:
        entries = self._entries
        entries.append(entry)
        self._bytes += len(entry.raw)
        while entries and (self._bytes > MOST_BYTES or entries[0].time < entry.time - self._span):
            self._bytes -= len(entries.popleft().raw)

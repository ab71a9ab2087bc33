"""The last seconds of a replay's messages, in memory, to show what led up to an alert."""

from collections import deque
from collections.abc import Iterator

from gap_monitor.recording.replay_file import ReplayMessage

MAX_BYTES = 64 << 20


class LeadIn:
    """Holds the messages of the last ``span`` ns, oldest first."""

    def __init__(self, span: int) -> None:
        self._span = span
        self._messages: deque[ReplayMessage] = deque()
        self._bytes = 0

    def __iter__(self) -> Iterator[ReplayMessage]:
        return iter(self._messages)

    def add(self, message: ReplayMessage) -> None:
        messages, oldest = self._messages, message.time - self._span
        messages.append(message)
        self._bytes += len(message.raw)
        while messages and (self._bytes > MAX_BYTES or messages[0].time < oldest):
            self._bytes -= len(messages.popleft().raw)

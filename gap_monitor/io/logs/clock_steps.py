"""Reading a log across the moments at which the recorder's clock was set. Times are in ns."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

from gap_monitor.io.sync.clock import BACKWARD_JUMP, LONGEST_SILENCE

#: A file in which time steps back more than ``MAX_STEPS`` times, or with fewer than
#: ``MIN_MESSAGES_PER_STEP`` messages for each step, was not written in the order of arrival.
MAX_STEPS = 200
MIN_MESSAGES_PER_STEP = 20

_Position = TypeVar("_Position")


def steps_back(messages: Iterable[tuple[_Position, Hashable, int]]) -> list[_Position]:
    """The position of the first message after each time that the recorder's clock was set back.

    ``messages`` has the position, channel and time of each message, in the order of the file.
    Sorting a file across such a step would interleave two stretches of the robot's run.

    Time also goes back where a converter has written one channel after another. So a step counts
    only once time goes back within a channel.
    """
    steps: list[_Position] = []
    newest: dict[Hashable, int] = {}
    candidate: _Position | None = None
    previous_time = count = 0
    for position, channel, time in messages:
        if time <= previous_time - BACKWARD_JUMP:
            candidate = position
        if candidate is not None and time <= newest.get(channel, time) - BACKWARD_JUMP:
            if len(steps) == MAX_STEPS:
                return []
            steps.append(candidate)
            candidate = None
            newest.clear()
        newest[channel] = previous_time = time
        count += 1
    return steps if count >= MIN_MESSAGES_PER_STEP * len(steps) else []


class SteadyClock:
    """Follows a log's times, with the steps of the recorder's clock taken out.

    ``spacing`` is the time that is taken to pass during such a step.
    """

    def __init__(self, start: int, spacing: int = 0) -> None:
        self._now = start
        self._spacing = spacing
        self._last_time: int | None = None

    def advance(self, time: int) -> int:
        """The steady time of the next message, which the log has at ``time``."""
        if self._last_time is not None:
            step = time - self._last_time
            if -BACKWARD_JUMP < step < 0:  # Only out of order.
                return self._now
            self._now += step if 0 <= step <= LONGEST_SILENCE else self._spacing
        self._last_time = time
        return self._now

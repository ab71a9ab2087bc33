"""What the node's ticks cost, and what to give up when they cost too much.

First to go is the optional work: episodes, with their shadow twin, and all that is only for
display. Whole ticks are shed only if that is not enough.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from gap_monitor.streams.requests import SPARE, request

#: s of work on one poll's frames, after which the next thing is given up.
BUDGET = 0.5
#: s over which the share of time spent working is taken.
WINDOW = 0.5
#: Above this share for so many windows in a row, the node is behind. One stall is not.
FULL, WINDOWS = 0.95, 6
#: Under this share for a while, optional work is tried again. Each failure doubles the s to wait.
EASY, WAITS = 0.7, (5.0, 160.0)
TIMED_TICKS = 250


class Workload:
    """Times are s on a steady clock. ``ask`` tells the monitor, through its next frame."""

    def __init__(self, ask: Callable[[str], None], now: float) -> None:
        self.sparing = False
        self._ask = ask
        self._costs: deque[float] = deque(maxlen=TIMED_TICKS)
        self._since = self._hard_at = self._deadline = now
        self._resumed_at = now - WAITS[1]
        self._slept, self._full, self._wait = 0.0, 0, WAITS[0]

    def begin(self, now: float) -> None:
        """A poll has given its frames."""
        self._deadline = now + BUDGET

    def must_shed(self, now: float) -> bool:
        """Whether the next of those frames cannot be judged in time."""
        if now > self._deadline and not self.sparing:
            self._spare(now)
            self.begin(now)
        return now > self._deadline

    def note_tick(self, seconds: float) -> None:
        self._costs.append(seconds)

    def rest(self, now: float, seconds: float) -> None:
        """The node has this long to sleep before its next poll."""
        if (elapsed := now - self._since) >= WINDOW:
            share = 1 - self._slept / elapsed
            self._since, self._slept = now, 0.0
            self._full = (self._full + 1) * (share > FULL)
            self._hard_at = now if share > EASY else self._hard_at
            if self._full >= WINDOWS and not self.sparing:
                self._spare(now)
            elif self.sparing and now - self._hard_at >= self._wait:
                self.sparing, self._resumed_at = False, now
                self._ask(request(SPARE, False))
        self._slept += seconds

    def _spare(self, now: float) -> None:
        failed = now - self._resumed_at < WAITS[1] / 2
        self._wait = min(2 * self._wait, WAITS[1]) if failed else WAITS[0]
        self.sparing, self._hard_at = True, now
        self._ask(request(SPARE, True))

    def values(self) -> dict[str, str]:
        """For the summary."""
        costs = np.sort(self._costs)
        return {
            name: f"{1e3 * costs[int(share * len(costs))]:.3g} ms"
            for name, share in (("tick_median", 0.5), ("tick_p99", 0.99))
            if len(costs)
        }

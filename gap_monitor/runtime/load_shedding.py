"""Measuring the node's CPU load, and deciding what to drop when the load is too high.

The node first *degrades*: it drops episodes, with their shadow twin, and all that is only for
display. Whole ticks are *shed* only if that is not enough.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from gap_monitor.signals.requests import Request, SetDegraded

#: Seconds that the node may spend on one poll's frames. Past this it degrades or, if it is degraded
#: already, sheds the remaining frames. This bounds the backlog.
POLL_BUDGET = 0.5
#: A frame that takes over this many s is taken to hold a pause of the process, which is no load. So
#: the longest such frame of a poll does not count against the budget.
MIN_PAUSE = 0.2
#: The window, in s, over which the load (the share of time spent working) is measured.
LOAD_WINDOW = 0.5
#: The node degrades once the load has exceeded ``FULL_LOAD`` for ``FULL_WINDOWS`` windows in a row,
#: so that a single stall does not trigger it.
FULL_LOAD = 0.95
FULL_WINDOWS = 6
#: Under this load there is room for the optional work again.
LIGHT_LOAD = 0.7
#: Limits, in s, of how long the load must stay light before optional work resumes. The wait doubles
#: each time that the node falls behind again soon after recovering.
MIN_RECOVERY_WAIT = 5.0
MAX_RECOVERY_WAIT = 160.0
#: How many recent ticks the median and 99th-percentile durations in the diagnostics cover.
TIMED_TICKS = 250


class LoadShedder:
    """Decides, from the node's load, when to degrade, when to shed ticks and when to recover.

    Times are in s on a steady clock. ``submit`` puts a request in the monitor's next frame.
    """

    def __init__(self, submit: Callable[[Request], None], now: float) -> None:
        self.is_degraded = False
        self._submit = submit
        self._tick_durations: deque[float] = deque(maxlen=TIMED_TICKS)
        self._deadline = self._window_start = self._last_heavy = now
        self._recovered_at = now - MAX_RECOVERY_WAIT
        self._recovery_wait = MIN_RECOVERY_WAIT
        self._slept = 0.0  # Seconds slept in the current load window.
        self._full_windows = 0
        self._asked_at, self._pause = now, 0.0

    def begin_poll(self, now: float) -> None:
        self._deadline = now + POLL_BUDGET
        self._asked_at, self._pause = now, 0.0

    def must_shed(self, now: float) -> bool:
        """Whether the poll's next frame cannot be judged in time, even degraded."""
        if now - self._asked_at > MIN_PAUSE:
            self._pause = max(self._pause, now - self._asked_at)
        self._asked_at = now
        is_late = now - self._pause > self._deadline
        if is_late and not self.is_degraded:
            self._degrade(now)
            self.begin_poll(now)
            return False
        return is_late

    def note_tick(self, seconds: float) -> None:
        self._tick_durations.append(seconds)

    def note_sleep(self, now: float, seconds: float) -> None:
        """Record that the node is about to sleep for ``seconds``, until its next poll."""
        if (elapsed := now - self._window_start) >= LOAD_WINDOW:
            self._close_window(now, load=1 - self._slept / elapsed)
        self._slept += seconds

    def _close_window(self, now: float, load: float) -> None:
        self._window_start, self._slept = now, 0.0
        self._full_windows = self._full_windows + 1 if load > FULL_LOAD else 0
        if load > LIGHT_LOAD:
            self._last_heavy = now
        if self._full_windows >= FULL_WINDOWS and not self.is_degraded:
            self._degrade(now)
        elif self.is_degraded and now - self._last_heavy >= self._recovery_wait:
            self.is_degraded, self._recovered_at = False, now
            self._submit(SetDegraded(False))

    def _degrade(self, now: float) -> None:
        if now - self._recovered_at < MAX_RECOVERY_WAIT / 2:
            self._recovery_wait = min(2 * self._recovery_wait, MAX_RECOVERY_WAIT)
        else:
            self._recovery_wait = MIN_RECOVERY_WAIT
        self.is_degraded, self._last_heavy = True, now
        self._submit(SetDegraded(True))

    def diagnostic_values(self) -> dict[str, str]:
        """In ms."""
        if not self._tick_durations:
            return {}
        durations = np.sort(self._tick_durations)
        return {
            name: f"{1e3 * durations[int(quantile * len(durations))]:.3g}"
            for name, quantile in (("tick_median", 0.5), ("tick_p99", 0.99))
        }

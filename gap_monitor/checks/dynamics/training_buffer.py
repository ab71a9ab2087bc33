"""Collecting the healthy data that a baseline is fitted to."""

from gap_monitor.checks.dynamics.recent import RecentData
from gap_monitor.checks.dynamics.sampling import WINDOW_TIMES, MotionMeter
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats

#: The length of a stored window, in s. It is the time over which the detector sums evidence.
WINDOW_TIME = WINDOW_TIMES[-1]
#: A window of fewer horizons than this is over before the twin and its filters have settled.
MIN_HORIZONS = 10


class TrainingBuffer:
    """Stores the windows of one run, with about ``capacity`` numbers in all.

    When full, it drops every other window, and from then on keeps half as many new ones. Windows of
    rest are dropped once there is more rest than motion.
    """

    def __init__(self, config: Config, robot: Robot, capacity: int) -> None:
        #: Both count all ticks so far, including dropped ones.
        self.seconds_moving = self.seconds_resting = 0.0
        self._meter, self._period, self._capacity = MotionMeter(robot), 1 / config.rate, capacity
        self._shortest = MIN_HORIZONS * config.horizon
        self._longest = nanoseconds(max(WINDOW_TIME, 2 * self._shortest))
        self._open = RecentData(2 * self._longest / SECOND, robot.command_delay)
        self._opened_at: int | None = None
        self._moving_when_opened = 0.0
        self._windows: list[Window] = []
        self._windows_closed, self._keep_every = 0, 1

    def note_commands(self, commands: Series) -> None:
        self._open.note_commands(commands)

    def add(self, frame: Frame, state: Floats) -> None:
        """Add a healthy tick, with the twin's estimate of the ``state`` on it."""
        if self._opened_at is not None and frame.time - self._opened_at >= self._longest:
            self.interrupt()
        if self._opened_at is None:
            self._opened_at, self._moving_when_opened = frame.time, self.seconds_moving
        self._open.note(frame, state)
        if self._meter.is_moving(state):
            self.seconds_moving += self._period
        else:
            self.seconds_resting += self._period

    def interrupt(self) -> None:
        """End the open window: the next tick does not follow on the last."""
        if self._opened_at is None:
            return
        window, self._opened_at = self._open_window(), None
        self._open.interrupt()
        has_moved = self.seconds_moving > self._moving_when_opened
        has_enough_rest = self.seconds_resting > self.seconds_moving + 2 * WINDOW_TIME
        if not window or (has_enough_rest and not has_moved):
            return
        if self._windows_closed % self._keep_every == 0:
            self._windows.append(window)
        self._windows_closed += 1
        if sum(map(_size, self._windows)) > self._capacity:
            self._windows, self._keep_every = self._windows[::2], 2 * self._keep_every

    def drop_since(self, time: int) -> None:
        """Take back the ticks from ``time`` on, in ns."""
        self.interrupt()
        while self._windows and self._windows[-1].ticks[-1] >= time:
            window = self._windows.pop()
            dropped = window.states[window.ticks >= time]
            moving = sum(map(self._meter.is_moving, dropped))
            self.seconds_moving -= self._period * moving
            self.seconds_resting -= self._period * (len(dropped) - moving)
            if (kept := window.between(0, time - 1)).seconds >= self._shortest:
                self._windows.append(kept)

    def windows(self) -> list[Window]:
        window = self._open_window()
        return [*self._windows, window] if window else list(self._windows)

    def _open_window(self) -> Window | None:
        window = self._open.window(0)
        return window if window and window.seconds >= self._shortest else None


def _size(window: Window) -> int:
    return window.states.size + window.rows.size + window.commands.size

"""The last seconds of a robot's data, from which windows are cut for slow work."""

import sys
from collections import deque
from collections.abc import Sequence

import numpy as np

from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.parameters.scenario import Window
from gap_monitor.utils.jit import Floats

#: Commands are kept for this many ns beyond the twin's delay, so that a longer delay can be tried.
EXTRA_COMMAND_HISTORY = SECOND
#: Fewer ticks than this make no window: the twin needs one to start from, and some to predict.
MIN_TICKS = 3


class RecentData:
    """A buffer of the last ``seconds`` of ticks, and of the commands that acted on them.

    An interruption empties it of ticks. ``command_delay`` is in ns.
    """

    def __init__(self, seconds: float, command_delay: int) -> None:
        self._span = nanoseconds(seconds)
        self._command_span = self._span + command_delay + EXTRA_COMMAND_HISTORY
        #: Each tick's time, the twin's estimate and the readings. A plain tuple is cheapest.
        self._ticks: deque[tuple[int, Floats, Series]] = deque()
        self._commands: deque[Series] = deque()
        self._clock_skew = 0.0

    def interrupt(self) -> None:
        self._ticks.clear()

    def note_commands(self, commands: Series) -> None:
        if not len(commands.times):
            return
        self._commands.append(commands)
        oldest = commands.times[-1] - self._command_span
        # Two older batches stay, as a command holds until the next.
        while len(self._commands) > 2 and self._commands[2].times[0] < oldest:
            self._commands.popleft()

    def note(self, frame: Frame, state: Floats) -> None:
        """Keep a tick, with the twin's estimate of the ``state`` on it."""
        self._ticks.append((frame.time, state.copy(), frame.state))
        self._clock_skew = frame.topics.clock_skew
        while self._ticks[0][0] < frame.time - self._span:
            self._ticks.popleft()

    def window(self, start: int, pieces: int = 1, piece_ticks: int = sys.maxsize) -> Window | None:
        """The window from ``start``, in ns, to the newest tick; None if there are too few data.

        If it is longer than ``pieces`` pieces of ``piece_ticks`` ticks, it has only those.
        """
        ticks = [tick for tick in self._ticks if tick[0] >= start]
        if len(ticks) < MIN_TICKS or not self._commands:
            return None
        if len(ticks) > pieces * piece_ticks:
            firsts = np.linspace(0, len(ticks) - piece_ticks, pieces, dtype=int).tolist()
            ticks = [tick for first in firsts for tick in ticks[first : first + piece_ticks]]
        tick_times, states, batches = zip(*ticks, strict=True)
        readings = _joined(batches)
        commands = _joined(self._commands)
        oldest = tick_times[0] - (self._command_span - self._span)
        first = max(0, int(commands.times.searchsorted(oldest)) - 1)
        return Window(
            ticks=np.array(tick_times, np.int64),
            states=np.array(states),
            times=readings.times,
            rows=readings.rows,
            command_times=commands.times[first:],
            commands=commands.rows[first:].copy(),
            clock_skew=self._clock_skew,
        )


def _joined(batches: Sequence[Series]) -> Series:
    times = np.concatenate([batch.times for batch in batches])
    return Series(times, np.concatenate([batch.rows for batch in batches]))

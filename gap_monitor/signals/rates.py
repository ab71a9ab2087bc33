"""Measuring the rate and the jitter of each topic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.sources import SourceConfig
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.state import ComponentState

#: A window is sized to hold this many messages of the slowest topic, so that counting one message
#: more or less is a 10% error.
MESSAGES_PER_WINDOW = 10
#: Limits of the window's length, in s. The upper limit bounds the delay of a rate alert.
MIN_WINDOW = 0.5
MAX_WINDOW = 2.0


@dataclass
class RateMeterState(ComponentState):
    """Arrays have an entry for each source."""

    rates: Floats  # Hz over the last whole window; NaN before the first.
    jitter: Floats  # The longest gap between messages in that window minus the mean gap, in s.
    counts: Ints  # Messages in the open window.
    longest_gaps: Floats  # The longest gap between messages in the open window, in s.
    window_start: int | None = None  # ns


class RateMeter:
    """Measures each topic's rate and jitter by counting messages over consecutive windows.

    ``tick_rate`` is the monitor's rate in Hz. It sizes the window if no source declares a rate.
    """

    def __init__(self, sources: Sequence[SourceConfig], tick_rate: float) -> None:
        slowest = min((source.rate for source in sources if source.rate), default=tick_rate)
        self._window = nanoseconds(min(max(MIN_WINDOW, MESSAGES_PER_WINDOW / slowest), MAX_WINDOW))
        self.state = RateMeterState(
            rates=np.full(len(sources), np.nan),
            jitter=np.full(len(sources), np.nan),
            counts=np.zeros(len(sources), np.int64),
            longest_gaps=np.zeros(len(sources)),
        )

    @property
    def rates(self) -> Floats:
        return self.state.rates

    @property
    def jitter(self) -> Floats:
        return self.state.jitter

    def reset(self) -> None:
        self.state.window_start = None
        self.state.rates[:] = self.state.jitter[:] = np.nan

    def step(self, frame: Frame) -> None:
        state = self.state
        state.counts += frame.topics.counts
        np.maximum(state.longest_gaps, frame.topics.longest_gaps, out=state.longest_gaps)
        if state.window_start is not None:
            elapsed = frame.time - state.window_start
            if elapsed < self._window:
                return
            state.rates[:] = state.counts * SECOND / elapsed
            mean_gaps = 1 / np.where(state.rates, state.rates, np.nan)
            state.jitter[:] = np.maximum(0, state.longest_gaps - mean_gaps)
        state.window_start = frame.time
        state.counts[:] = state.longest_gaps[:] = 0

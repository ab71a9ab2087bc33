"""The last seconds of one monitor's ticks, and which channel an alert is about."""

import json
import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gap_monitor.msg import GapTick
from gap_monitor.ros.convert import by_key

#: s that are kept, and the least s between two kept ticks, which thins a fast robot's.
SPAN = 20.0
MIN_STEP = 0.015
#: s over which the channels are compared, to find the one in question.
RECENT = 3.0

Array = NDArray[np.float64]


class TickTrace:
    def __init__(self) -> None:
        self.channels: list[str] = []
        self.units: list[str] = []
        #: (channels, 2): the low and high end of a healthy residual. NaN where there is none.
        self.band: Array = np.zeros((0, 2))
        self.parameters: list[dict[str, Any]] = []  # As in the JSON of ``replay``.
        self.case_id = ""
        self._times: deque[float] = deque()
        self._rows: deque[Array] = deque()  # Each is observed, predicted, residual and score.

    def __len__(self) -> int:
        return len(self._times)

    def add(self, tick: GapTick) -> None:
        if list(tick.channels) != self.channels or (self._times and tick.time < self._times[-1]):
            self.channels, self.units = list(tick.channels), list(tick.units)
            self.band = np.full((len(self.channels), 2), np.nan)
            self._times.clear()
            self._rows.clear()
        self.case_id, details = tick.case_id, by_key(tick.details)
        if "healthy_band" in details:
            band = json.loads(details["healthy_band"])
            self.band = np.array([ends or (math.nan, math.nan) for ends in band])
            self.parameters = json.loads(details["parameters"])
        if not self._times or tick.time - self._times[-1] >= MIN_STEP:
            self._times.append(tick.time)
            self._rows.append(np.array([tick.observed, tick.predicted, tick.residual, tick.scores]))
        while self._times[0] < tick.time - SPAN:
            self._times.popleft()
            self._rows.popleft()

    def series(self, channel: str) -> Array:
        """(4, points): the time in s, and the channel's observed, predicted and residual value."""
        index = self.channels.index(channel)
        columns = np.array([row[:3, index] for row in self._rows]).T
        series: Array = np.vstack([list(self._times), columns])
        return series[:, ~np.isnan(series).any(axis=0)]

    def channel_in_question(self, parts: list[str]) -> str:
        """The parts' channel that is furthest from healthy; any part's, if they have none."""
        is_of_part = np.array([name.rpartition("/")[0] in parts for name in self.channels])
        is_recent = np.array(self._times) > self._times[-1] - RECENT
        _, _, residuals, scores = np.array(self._rows)[is_recent].swapaxes(0, 1)
        half_widths = np.fmax(np.ptp(self.band, axis=1) / 2, np.finfo(float).tiny)
        in_bands = (
            np.abs(residuals - self.band.mean(axis=1)).clip(max=1e6 * half_widths) / half_widths
        )
        distances = np.nan_to_num(scores if np.isnan(self.band).all() else in_bands).mean(axis=0)
        return self.channels[
            int(np.lexsort([-np.arange(len(distances)), distances, is_of_part])[-1])
        ]

"""The range in which each channel's residual has stayed while the robot was healthy, for plots."""

from collections import deque

import numpy as np

from gap_monitor.monitor.health import Health
from gap_monitor.twin.residuals import COUNT, SQUARES, SUM
from gap_monitor.utils.jit import Floats

#: The band's half-width, in standard deviations.
SIGMAS = 3.0
#: A channel has a band once this many of its residuals count as healthy.
MIN_COUNT = 20
#: A fault starts before its alert. So a residual counts only after this many more healthy updates.
HELD_BACK_UPDATES = 3

_SOUND = (Health.HEALTHY, Health.LEARNING)


class HealthyBand:
    """Follows ``error_sums``, the running sums of ``PredictionStage``. No tick does any work."""

    def __init__(self, error_sums: Floats) -> None:
        self._error_sums = error_sums
        self._counted = error_sums.copy()
        self._healthy_sums = np.zeros_like(error_sums)
        self._held_back: deque[Floats] = deque()
        self._health = Health.WAITING

    def update(self, health: Health) -> None:
        """Call this about once a second, and whenever the health changes."""
        new, self._counted = self._error_sums - self._counted, self._error_sums.copy()
        if health is Health.LEARNING and self._health in (Health.HEALTHY, Health.GAP):
            self._healthy_sums[:] = 0.0  # What counts as healthy is being learned anew.
        if health in _SOUND and self._health in _SOUND:
            self._held_back.append(new)
        elif health is not Health.LIMITED:
            self._held_back.clear()
        if len(self._held_back) > HELD_BACK_UPDATES:
            self._healthy_sums += self._held_back.popleft()
        self._health = health

    def limits(self) -> Floats:
        """(2, channels): the low and the high end, in each channel's unit. NaN if there is none."""
        sums = self._healthy_sums
        counts = np.where(sums[COUNT] >= MIN_COUNT, sums[COUNT], np.nan)
        means = sums[SUM] / counts
        sigmas = np.sqrt(np.maximum(sums[SQUARES] / counts - means**2, 0.0))
        return np.array([means - SIGMAS * sigmas, means + SIGMAS * sigmas])

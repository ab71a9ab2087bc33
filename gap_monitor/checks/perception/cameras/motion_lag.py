"""A camera that is late from the start, found by how its pictures follow the robot's motion.

A driver that stamps frames as it publishes them hides their age. But the picture of a camera on a
moving part changes when the robot moves, and so shows the motion that late. Times are in s.
"""

from collections import deque

import numpy as np

from gap_monitor.checks.perception.common.judge import MAX_LOOK_DURATION, Look
from gap_monitor.checks.perception.common.robot_poses import Posture
from gap_monitor.utils.jit import Floats

#: Frames that have always been this old are reported. USB and network cameras take up to 0.1 s.
MIN_STANDING_AGE = 0.12
#: The ages that are tried.
LAGS = np.arange(0.0, 0.61, 0.02)
#: The looks that are fitted: at least, and at most.
MIN_LOOKS = 40
MAX_LOOKS = 200
#: A fit is repeated after this many looks.
REFIT_LOOKS = 10
#: Changes are clipped here. One leap, as when a lamp goes out, would fit some motion by chance.
CLIPPED_PERCENTILE = 95
#: At the best lag, the motion must explain this share of the variance of the picture's change.
MIN_EXPLAINED = 0.6
#: It must leave at most this share of what the best lag up to ``USUAL_AGE`` leaves.
USUAL_AGE = 0.07
MAX_LEFT_SHARE = 0.7


class MotionLag:
    """Regresses the change between two pictures on the robot's motion, at each of ``LAGS``."""

    def __init__(self) -> None:
        self._last: tuple[float, Floats, Posture] | None = None
        self._changes: deque[float] = deque(maxlen=MAX_LOOKS)
        self._motions: deque[Floats] = deque(maxlen=MAX_LOOKS)  # (lags, coordinates) each.
        self._looks = 0
        self.lag: float | None = None  # None while the pictures have not told.

    def add(self, look: Look, tiles: Floats, postures: Posture) -> None:
        """``postures`` has a row for each of ``LAGS``: the robot's, that long before the look."""
        last, self._last = self._last, (look.time, tiles, postures)
        if not last or not 0 < look.time - last[0] < 2 * MAX_LOOK_DURATION:
            return
        self._changes.append(float(abs(tiles - last[1]).mean()))
        self._motions.append(np.nan_to_num(abs(postures.since(last[2]))))
        self._looks += 1
        if self._looks >= MIN_LOOKS and self._looks % REFIT_LOOKS == 0:
            self._fit()

    def _fit(self) -> None:
        changes = np.minimum(self._changes, np.percentile(self._changes, CLIPPED_PERCENTILE))
        changes -= changes.mean()
        motions = np.array(self._motions).swapaxes(0, 1)
        motions -= motions.mean(axis=1, keepdims=True)
        fitted = (motions @ (np.linalg.pinv(motions) @ changes)[..., None])[..., 0]
        left = np.square(changes - fitted).sum(axis=1)
        best = int(left.argmin())
        if left[best] >= (1 - MIN_EXPLAINED) * (changes @ changes):
            return  # What was known stands, as while the robot rests.
        is_clear = left[best] < MAX_LEFT_SHARE * left[LAGS <= USUAL_AGE].min()
        if is_clear or LAGS[best] < MIN_STANDING_AGE:
            self.lag = float(LAGS[best])

"""Comparing a signal's change with the integral of its reported rate, over many windows.

If both are right, they are equal. A steady ratio other than 1 is a wrong unit, sign or gear ratio.
"""

from typing import NamedTuple

#: A position and a velocity that disagree by this ratio, either way, are in different units. It is
#: below 2, the smallest common gear ratio, and above what a driver's velocity filter does.
SCALE_TOLERANCE = 1.6
#: The squared correlation above which the integral is a multiple of the change, and not just noisy.
MIN_R_SQUARED = 0.9
#: The forgetting factor: each new window multiplies the earlier sums by it, so about ten count.
FORGETTING = 0.9


class ScaleFit(NamedTuple):
    """The sums of a least-squares line through the origin, with exponential forgetting."""

    cross: float  # The sum of change times integral.
    change_squared: float
    integral_squared: float
    windows: float  # The effective number of windows, after forgetting.

    @property
    def slope(self) -> float:
        """The fitted ratio of the rate's integral to the signal's change; 1 if they agree."""
        return self.cross / self.change_squared

    def correlates(self, min_r_squared: float) -> bool:
        return self.cross * self.cross > min_r_squared * self.change_squared * self.integral_squared

    @property
    def is_misscaled(self) -> bool:
        if not self.correlates(MIN_R_SQUARED):
            return False
        return not 1 / SCALE_TOLERANCE < self.slope < SCALE_TOLERANCE

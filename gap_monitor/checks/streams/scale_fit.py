"""Comparing a signal's change with the integral of its reported rate, over many windows.

If both are right, they are equal. A steady ratio other than 1 is a wrong unit, sign or gear ratio.
"""

from typing import NamedTuple

#: A position and a velocity that disagree by this ratio, either way, are in different units. It is
#: below 2, the smallest common gear ratio, and above what a driver's velocity filter does.
SCALE_TOLERANCE = 1.6
#: The squared correlation from which one is a multiple of the other, and not just noisy.
MIN_R_SQUARED = 0.9
#: The weight that each new window leaves to the earlier ones, so that about ten windows count.
FORGETTING = 0.9


class ScaleFit(NamedTuple):
    """The sums of a least-squares line through the origin, with exponential forgetting."""

    cross: float  # Of change times integral.
    change_squared: float
    integral_squared: float
    windows: float  # How many, after forgetting.

    @property
    def slope(self) -> float:
        """The integral of the rate, over the change."""
        return self.cross / self.change_squared

    def correlates(self, min_r_squared: float) -> bool:
        return self.cross * self.cross > min_r_squared * self.change_squared * self.integral_squared

    @property
    def is_misscaled(self) -> bool:
        if not self.correlates(MIN_R_SQUARED):
            return False
        return not 1 / SCALE_TOLERANCE < self.slope < SCALE_TOLERANCE

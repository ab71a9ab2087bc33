"""What a sweep should have been, whether by the scene or by the sweeps before it."""

from typing import NamedTuple

from gap_monitor.utils.jit import Flags, Floats

#: m. The smallest change in all of a sensor's ranges that is reported as a bias.
MIN_RANGE_BIAS = 0.025


class ExpectedSweep(NamedTuple):
    """The prediction of one sweep. Arrays have an entry for each cell."""

    ranges: Floats  # m. inf for no return, and NaN where nothing is known.
    should_return: Flags
    confidence: Floats  # From 0 to 1: how sure it is that a cell which stays silent has a fault.
    unexplained: Flags  # Measured returns that nothing known accounts for.
    #: The measured ranges in m, minus what is known of their shape, so that only noise keeps them
    #: from varying smoothly from cell to cell. NaN where noise cannot be measured.
    detrended: Floats

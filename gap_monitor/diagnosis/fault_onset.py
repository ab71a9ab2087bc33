"""When, within a window, the fault began. Healthy time in a fit would shrink the estimate."""

import numpy as np

from gap_monitor.diagnosis.costs import HEALTHY_COST, costs_of
from gap_monitor.utils.jit import Floats, Ints

#: A sample counts for at most this many times the mean cost, so one spike cannot set the onset.
MAX_COST_OVER_MEAN = 3


def fault_onset(times: Ints, errors: Floats, begun_by: int = 0) -> int:
    """The time, in ns, from which the ``errors`` are those of a fault.

    It is in the window's first half, or before ``begun_by`` if that is later.

    It is the change point of a cumulative sum of the cost (CUSUM; Page 1954), with the reference
    halfway between the healthy cost and the window's mean.
    """
    costs = costs_of(errors)
    # The channels that cost more than when healthy; if none does, the one that comes nearest.
    by_channel = costs.mean(axis=0)
    cost = costs[:, by_channel >= min(HEALTHY_COST, by_channel.max())].mean(axis=1)
    cost = np.minimum(cost, MAX_COST_OVER_MEAN * cost.mean())
    reference = (min(HEALTHY_COST, cost.mean()) + cost.mean()) / 2
    before_each = np.concatenate([[0.0], np.cumsum(cost - reference)])
    candidates = max((len(times) + 1) // 2, int(times.searchsorted(begun_by)))
    # The twin needs one sample to start from.
    return int(times[max(0, int(before_each[:candidates].argmin()) - 1)])

"""When, within a window, the fault was at work. Healthy time in a fit would shrink the estimate."""

import numpy as np

from gap_monitor.diagnosis.costs import HEALTHY_COST, TINY_COST, costs_of
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.utils.jit import Floats, Ints

#: A change that is over within this many s is brief, and most likely an impulse.
BRIEF_TIME = 0.6
#: A horizon counts for at most this many times the mean cost, so one spike cannot set the span.
MAX_COST_OVER_MEAN = 3
#: The fault starts where the cost rises above this many times the healthy one.
ONSET_OVER_HEALTHY = 2
#: The onset threshold is clipped to between ``QUIET_SHARE`` and ``MAX_ONSET_SHARE`` of the mean
#: cost. The fault ends where the cost falls below ``QUIET_SHARE`` of the mean.
QUIET_SHARE = 0.25
MAX_ONSET_SHARE = 0.6
#: A shorter span is widened to this many horizons after its start, so that it can be fitted.
MIN_HORIZONS = 5


def fault_span(times: Ints, errors: Floats) -> tuple[int, int]:
    """The fault's start and end, in ns.

    ``times`` holds the horizons' times, and ``errors`` their errors against the baseline.

    The ends are change points of a cumulative sum of the cost (CUSUM; Page 1954). The start is
    looked for in the window's first half.
    """
    costs = costs_of(errors)
    healthy_costs = np.count_nonzero(errors, axis=0) * HEALTHY_COST
    # The channels that cost more than when healthy; if none does, the one that comes nearest.
    worst_ratio = (costs.sum(axis=0) / (healthy_costs + TINY_COST)).max()
    is_affected = costs.sum(axis=0) >= min(1.0, worst_ratio) * healthy_costs
    cost = costs[:, is_affected].sum(axis=1)

    quiet = QUIET_SHARE * cost.mean()
    onset = ONSET_OVER_HEALTHY * HEALTHY_COST * is_affected.sum()
    onset = np.clip(onset, quiet, MAX_ONSET_SHARE * cost.mean())
    first = int(_cumulative_excess(cost, onset)[: (len(times) + 1) // 2].argmin())
    last = first + int(_cumulative_excess(cost, quiet)[first:].argmax()) - 1
    if last - first < MIN_HORIZONS:
        last = min(len(times) - 1, max(last, first + MIN_HORIZONS - 1))
        first = max(0, first - 1)

    # What follows the last large error belongs to the fault too, unless that was only brief.
    longest_brief = min(nanoseconds(BRIEF_TIME), (times[-1] - times[first]) // 2)
    is_brief = times[last] - times[first] < longest_brief
    return int(times[first]), int(times[last] if is_brief else times[-1] + SECOND)


def _cumulative_excess(cost: Floats, threshold: float) -> Floats:
    """(horizons + 1,): the sum, before each horizon, of the cost beyond ``threshold``."""
    clipped = np.minimum(cost, MAX_COST_OVER_MEAN * cost.mean())
    return np.concatenate([[0.0], np.cumsum(clipped - threshold)])

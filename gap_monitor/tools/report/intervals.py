"""Confidence intervals. SciPy is imported late, so that only a report that needs it waits."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gap_monitor.tools.report.moments import Moments

#: The confidence level of every interval of a gap.
CONFIDENCE = 0.95


class Margins(NamedTuple):
    """The distances from an estimate to the ends of its interval."""

    below: float
    above: float


def student_t(degrees_of_freedom: float, confidence: float) -> float:
    """The two-sided critical value of Student's t distribution."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))


def mean_margin(values: Moments) -> float | None:
    """The half-width of the Student's t interval for the mean; None for a single value."""
    if values.count < 2:
        return None
    standard_error = values.sigma / np.sqrt(values.count - 1)
    return float(student_t(values.count - 1, CONFIDENCE) * standard_error)


def rate_difference_margins(first: Moments, second: Moments) -> Margins:
    """The interval's margins for the first success rate minus the second, from 0 or 1 outcomes.

    This is Newcombe's hybrid score interval (Statistics in Medicine 17, 1998). Unlike Student's
    interval, it does not shrink to zero width when all outcomes agree.
    """
    of_first = _wilson_margins(round(first.total), first.count)
    of_second = _wilson_margins(round(second.total), second.count)
    return Margins(
        below=float(np.hypot(of_first.below, of_second.above)),
        above=float(np.hypot(of_first.above, of_second.below)),
    )


@cache  # SciPy's test is slow, and most cases of a panel have the same few counts.
def _wilson_margins(successes: int, trials: int) -> Margins:
    from scipy.stats import binomtest

    low, high = binomtest(successes, trials).proportion_ci(CONFIDENCE, method="wilson")
    rate = successes / trials
    return Margins(rate - low, high - rate)

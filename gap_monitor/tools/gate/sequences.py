"""Confidence sequences: intervals that hold at every look at once, however often a team looks.

Each is the set of means against which a bet has not yet multiplied its stake by ``1 / tail``. By
Ville's inequality, that ever happens to the true mean with a chance of at most ``tail``.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from gap_monitor.utils.jit import Floats

#: The chances that the low and the high end are ever on the wrong side of the truth. More is
#: better, so the low end lets a policy ship, and is the stricter.
LOW_TAIL, HIGH_TAIL = 0.01, 0.04
#: The shares of its wealth that each bet stakes: quantiles of the arcsine distribution.
_STAKES = np.sin(np.pi / 2 * (np.arange(64) + 0.5) / 64) ** 2
#: Bounded values are rounded to this many steps, so that a million cost no more than a thousand.
_STEPS = 2000
#: The precision of the prior on a mean in standard deviations. It suits tens of observations.
_PRIOR_PRECISION = 0.25
#: The shape of the gamma prior on a rate, and its scale as if from so many hours.
_PRIOR_EVENTS, _PRIOR_HOURS = 0.5, 0.5


class Interval(NamedTuple):
    low: float
    high: float


UNBOUNDED = Interval(-math.inf, math.inf)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def mean_within(values: Floats, bounds: Interval, repeats: float = 1.0, among: int = 1) -> Interval:
    """``bounded_mean``, or ``normal_mean`` for values that are ``UNBOUNDED``."""
    if bounds == UNBOUNDED:
        return normal_mean(values, repeats, among)
    return bounded_mean(values, bounds, repeats, among)


def bounded_mean(
    values: Floats, bounds: Interval, repeats: float = 1.0, among: int = 1
) -> Interval:
    """For values within ``bounds``, of any distribution. Each counts ``repeats`` times.

    The chances of error are shared ``among`` so many intervals, by Bonferroni's bound.

    This is the mixture of constant bets in Waudby-Smith and Ramdas, "Estimating means of bounded
    random variables by betting" (Journal of the Royal Statistical Society B 86, 2024).
    """
    span = bounds.high - bounds.low
    shares, counts = np.unique(np.round((values - bounds.low) / span * _STEPS), return_counts=True)
    weights = (repeats * counts).astype(float)
    low = _lowest(shares / _STEPS, weights, LOW_TAIL / among)
    from_top = _lowest(1 - shares / _STEPS, weights, HIGH_TAIL / among)
    return Interval(bounds.low + span * low, bounds.high - span * from_top)


def _lowest(shares: Floats, counts: Floats, tail: float) -> float:
    """The lowest mean that is not ruled out, for values from 0 to 1."""

    def beyond_threshold(mean: float) -> float:
        log_wealths = np.log1p(np.outer(_STAKES, shares / mean - 1)) @ counts
        return float(logsumexp(log_wealths) + math.log(tail / len(_STAKES)))

    least, seen = 1e-9, float(shares @ counts / max(counts.sum(), 1e-9))
    if seen <= least or beyond_threshold(least) <= 0:
        return 0.0
    return float(brentq(beyond_threshold, least, seen))


def normal_mean(values: Floats, repeats: float = 1.0, among: int = 1) -> Interval:
    """For values that are about normal, with any variance. Three give no bound.

    This is the Gaussian mixture in Wang and Ramdas, "Anytime-valid t-tests and confidence sequences
    for Gaussian means with unknown variance" (arXiv 2310.03722).
    """
    if len(values) <= 3:
        return UNBOUNDED
    count = repeats * len(values)
    total = count + _PRIOR_PRECISION

    def radius(tail: float) -> float:
        # Each side holds half of the paper's mixture, and so about half of its chance of error.
        root = ((2 * tail) ** 2 * _PRIOR_PRECISION / total) ** (1 / count)
        room = root * total - _PRIOR_PRECISION
        return float(values.std()) * math.sqrt(total * (1 - root) / room) if room > 0 else math.inf

    mean = float(values.mean())
    return Interval(mean - radius(LOW_TAIL / among), mean + radius(HIGH_TAIL / among))


def poisson_rate(events: float, hours: float) -> Interval:
    """Events an hour, of which fewer are better. It is a mixture of likelihoods (Robbins, 1970)."""
    shape = _PRIOR_EVENTS + events
    log_evidence = (
        gammaln(shape)
        - gammaln(_PRIOR_EVENTS)
        + _PRIOR_EVENTS * math.log(_PRIOR_HOURS)
        - shape * math.log(_PRIOR_HOURS + hours)
    )

    def beyond_threshold(log_rate: float, tail: float) -> float:
        log_likelihood = events * log_rate - hours * math.exp(log_rate)
        return float(log_evidence - log_likelihood + math.log(tail))

    seen = math.log(max(events, 1e-9) / hours)
    low = math.exp(brentq(beyond_threshold, seen - 100, seen, (HIGH_TAIL,))) if events else 0.0
    return Interval(low, math.exp(brentq(beyond_threshold, seen, seen + 100, (LOW_TAIL,))))

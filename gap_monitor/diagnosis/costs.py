"""Cost functions that measure how badly a rerun of the twin fits the data.

*Errors* are residuals in sigmas (see ``weighting``), shaped (horizons, channels). They are zero
where nothing was compared.
"""

import numpy as np

from gap_monitor.utils.jit import Floats

#: The scale of the pseudo-Huber loss, in sigmas. A larger error costs in proportion to its size,
#: not its square, so that a footfall cannot decide a fit.
OUTLIER = 4.0
#: The mean cost of a healthy channel: about 1 for errors of one sigma, plus a margin.
HEALTHY_COST = 1.3
#: A channel looks healthy while its mean cost is below this. Healthy runs reach it at times.
HEALTHY_AGAIN = 4.0
#: This is added to a cost in a denominator, or used as its floor, to avoid dividing by zero.
TINY_COST = 1e-9
#: ``error_level`` averages only the worst channels, one in this many, so that a fault in a few
#: channels is not diluted.
WORST_ONE_IN = 3


def costs_of(errors: Floats) -> Floats:
    """The pseudo-Huber loss of each error, scaled so that a small error costs its square."""
    costs: Floats = 2 * OUTLIER**2 * (np.sqrt(1 + (errors / OUTLIER) ** 2) - 1)
    return costs


class Loss:
    """The sum of ``costs_of`` over all errors."""

    def total(self, errors: Floats) -> float:
        return float(costs_of(errors).sum())

    def weights(self, errors: Floats) -> Floats:
        """The weights with which iteratively reweighted least squares minimizes ``total``."""
        weights: Floats = 1 / np.sqrt(1 + (errors / OUTLIER) ** 2)
        return weights


class LossOfUnknownScale(Loss):
    """The same for errors whose sigma may have grown, each channel's by a factor of its own.

    A fault brings errors that no hypothesis holds: under a load, gears have more friction too. With
    each channel's sigma fitted too, its cost grows only as the logarithm beyond a healthy one's.
    """

    def total(self, errors: Floats) -> float:
        sums, healthy = costs_of(errors).sum(axis=0), self._healthy_sums(errors)
        beyond = healthy * np.log(np.maximum(sums, healthy) / healthy)
        return float((np.minimum(sums, healthy) + beyond).sum())

    def weights(self, errors: Floats) -> Floats:
        sums, healthy = costs_of(errors).sum(axis=0), self._healthy_sums(errors)
        return np.asarray(super().weights(errors) * healthy / np.maximum(sums, healthy))

    @staticmethod
    def _healthy_sums(errors: Floats) -> float:
        return HEALTHY_AGAIN * len(errors)


def total_cost(errors: Floats) -> float:
    return Loss().total(errors)


def explained_share(before: Floats, after: Floats) -> float:
    """The share of the excess cost that is removed from the errors ``before`` to those ``after``.

    A channel's excess cost is its cost beyond that of a healthy channel.
    """
    healthy_costs = HEALTHY_COST * np.count_nonzero(before, axis=0)
    excess_before = np.maximum(costs_of(before).sum(axis=0) - healthy_costs, 0).sum()
    excess_after = np.maximum(costs_of(after).sum(axis=0) - healthy_costs, 0).sum()
    return float(1 - excess_after / excess_before) if excess_before > 0 else 0.0


def error_level(errors: Floats) -> float:
    """The mean squared error of the worst channels, among those that were compared."""
    counts = np.count_nonzero(errors, axis=0)
    mean_squares = np.sort((errors**2).sum(axis=0)[counts > 0] / counts[counts > 0])
    if not len(mean_squares):
        return 0.0
    worst = len(mean_squares) // WORST_ONE_IN + 1
    return float(mean_squares[-worst:].mean())

"""Returning to the model's value each parameter that the data do not need."""

from typing import NamedTuple

import numpy as np

from gap_monitor.twin.identification.descent import CONVERGED_SHARE, descend
from gap_monitor.twin.identification.jacobian import Jacobian
from gap_monitor.twin.identification.problem import FitProblem, posterior_covariance
from gap_monitor.utils.jit import Flags, Floats

#: A parameter is reverted to the model's value if that raises the cost by no more than this. The
#: rise is a chi-square statistic with one degree of freedom.
MAX_REVERT_COST = 2.0
#: Reverting parameters to the model's values may raise the cost by this share, plus 1 for each
#: parameter that is reverted.
MAX_REVERT_SHARE = 4 * CONVERGED_SHARE
#: A parameter whose move changes the residuals by less than this norm can be reverted without
#: adjusting the other parameters.
NEGLIGIBLE_EFFECT = 0.3


class Reverted(NamedTuple):
    x: Floats
    is_reverted: Flags


def prune(
    problem: FitProblem, x: Floats, jacobian: Jacobian, may_revert: Flags, must_revert: Flags
) -> Floats:
    """The optimum ``x``, with each insignificant parameter reverted to the model's value.

    Those of ``must_revert`` are already known to be insignificant.
    """
    simplified, is_reverted = _revert_insignificant(x, jacobian, may_revert, must_revert)
    if not is_reverted.all():
        simplified = np.clip(simplified, *problem.bounds)
        directions = np.eye(len(x))[~is_reverted]
        simplified = descend(problem, simplified, directions, jacobian.along(~is_reverted)).x
    if problem.cost(simplified) > (1 + MAX_REVERT_SHARE) * problem.cost(x) + is_reverted.sum():
        # The remaining parameters did not compensate as the linearization predicted, so revert only
        # the parameters that have almost no effect.
        has_no_effect = np.abs(x) * jacobian.column_norms < NEGLIGIBLE_EFFECT
        return np.where(is_reverted & has_no_effect, 0.0, x)
    return simplified


def _revert_insignificant(
    x: Floats, jacobian: Jacobian, may_revert: Flags, must_revert: Flags
) -> Reverted:
    """Backward elimination: return to the model's value each parameter that the data do not need.

    The least significant goes first, and the others make up for it as their covariance says.
    """
    x = x.copy()
    is_reverted = np.zeros(len(x), bool)
    covariance = posterior_covariance(x, jacobian)
    while (candidates := np.flatnonzero((may_revert | must_revert) & ~is_reverted)).size:
        costs = x[candidates] ** 2 / covariance[candidates, candidates]
        costs[must_revert[candidates]] = 0.0
        if costs.min() > MAX_REVERT_COST:
            break
        cheapest = candidates[costs.argmin()]
        gain = covariance[cheapest] / covariance[cheapest, cheapest]
        x -= gain * x[cheapest]
        covariance -= np.outer(gain, covariance[cheapest])
        is_reverted[cheapest] = True
    return Reverted(np.where(is_reverted, 0.0, x), is_reverted)

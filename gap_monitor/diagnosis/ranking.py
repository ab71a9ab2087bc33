"""Trying all candidates on a window, and describing the best with its rivals."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.alerts.causes import CAUSES
from gap_monitor.checks.results import Diagnosis
from gap_monitor.diagnosis.costs import explained_share, total_cost
from gap_monitor.diagnosis.fitting import ChangeFitter, HypothesisFit, WindowFitter
from gap_monitor.diagnosis.impulses import fit_impulse
from gap_monitor.diagnosis.screening import HypothesisFilter, shortlist
from gap_monitor.twin.parameters.hypothesis import Hypothesis
from gap_monitor.utils.jit import Floats

# The *gain* of a fit is how far it lowers the cost.

#: The share of the best gain that each degree of freedom must earn, so the simpler cause wins ties.
COMPLEXITY_PENALTY = 0.02
#: The share that a cause must earn besides if it seldom starts while a robot runs.
RARITY_PENALTY = 0.12
#: Another cause is a rival if its cost exceeds the best fit's by less than ``RIVAL_COST_SHARE`` of
#: the best fit's cost plus ``RIVAL_GAIN_SHARE`` of the best fit's gain.
RIVAL_COST_SHARE = 0.02
RIVAL_GAIN_SHARE = 0.07
#: ``RIVAL_GAIN_SHARE`` is raised by this factor times the share that the best fit leaves
#: unexplained, because a poor fit rules out fewer rivals.
RIVAL_UNEXPLAINED_SHARE = 0.25


def best_fits(
    fitter: WindowFitter,
    *,
    only: HypothesisFilter = lambda _: True,
    with_impulses: bool = False,
) -> list[HypothesisFit]:
    """The most promising candidates, refined, with the best first.

    It tries ``only`` the hypotheses for which that is true. ``with_impulses`` also tries each push
    as an impulse.
    """
    hypotheses, guesses = shortlist(fitter, only)
    fits = [fitter.refine(guess, fitter.weighting) for guess in guesses]
    fits = [fit for fit in fits if fit.hypothesis.is_possible(fit.parameters)]
    if with_impulses and isinstance(fitter, ChangeFitter):
        fits += impulse_fits(fitter, hypotheses, fits)
    return best_first(fitter, fits)


def impulse_fits(
    fitter: ChangeFitter, hypotheses: Sequence[Hypothesis], steady_fits: Sequence[HypothesisFit]
) -> list[HypothesisFit]:
    """The pushes among ``hypotheses`` as impulses, where that fits better than a steady force."""
    steady_costs = {fit.hypothesis.key: fit.cost for fit in steady_fits}
    pushes = [hypothesis for hypothesis in hypotheses if hypothesis.cause == "external_force"]
    impulses = [(push.key, fit_impulse(fitter, push)) for push in pushes]
    return [fit for key, fit in impulses if fit.cost < steady_costs.get(key, np.inf)]


def best_first(fitter: WindowFitter, fits: Sequence[HypothesisFit]) -> list[HypothesisFit]:
    """The fits in order of their cost, with the ``penalty_share`` added."""
    gain = fitter.loss.total(fitter.nominal_errors) - min((fit.cost for fit in fits), default=0.0)
    return sorted(fits, key=lambda fit: fit.cost + gain * penalty_share(fitter, fit.hypothesis))


def penalty_share(fitter: WindowFitter, hypothesis: Hypothesis) -> float:
    """The share of the best gain that a cause must earn: for its freedom, and as a rare change."""
    cause, share = CAUSES[hypothesis.cause], COMPLEXITY_PENALTY * hypothesis.complexity
    if not isinstance(fitter, ChangeFitter) or (cause.is_tuned and fitter.is_from_start):
        return share
    return share + RARITY_PENALTY * (hypothesis.is_rare or cause.is_rare)


def describe(fits: Sequence[HypothesisFit], before: Floats) -> Diagnosis:
    """Make a ``Diagnosis`` of the first fit, with the causes that fit about as well as its rivals.

    ``before`` holds the errors with no hypothesis fitted.
    """
    best = fits[0]
    share = max(0.0, explained_share(before, best.errors))
    gain_share = RIVAL_GAIN_SHARE + RIVAL_UNEXPLAINED_SHARE * (1 - share)
    rival_cost = best.cost * (1 + RIVAL_COST_SHARE) + gain_share * (total_cost(before) - best.cost)
    # A drift hypothesis includes a bias, so it always fits as well as a bias does. It is named only
    # if it ranks first, and is never a rival.
    excluded = (best.cause, "sensor_drift")
    rivals = [fit.cause for fit in fits if fit.cost < rival_cost and fit.cause not in excluded]
    low, high = best.interval()
    return Diagnosis(
        cause=best.cause,
        where=best.hypothesis.where,
        estimate=_unless_nan(best.estimate),
        low=_unless_nan(low),
        high=_unless_nan(high),
        unit=best.hypothesis.unit,
        explained=share,
        rivals=tuple(dict.fromkeys(rivals)),
        key=best.hypothesis.key,
        sizes=tuple(best.parameters.tolist()),
    )


def _unless_nan(number: float) -> float | None:
    return None if np.isnan(number) else number

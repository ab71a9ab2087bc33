"""Which cases to run next on hardware, to pin down the worst gap."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.report.moments import Moments
from gap_monitor.tools.report.pools import CasePool
from gap_monitor.tools.report.results import PlannedTrials
from gap_monitor.utils.jit import Floats, Ints

#: Trials that an untried case gets before any other case gets more. Two give a variance.
MIN_TRIALS = 2
#: A case's variance is pulled towards that of all cases, as if by this many trials.
PRIOR_TRIALS = 4
#: Degrees of freedom of the Student's t that weighs how likely a case is to be worse than the one
#: that looks worst. Its tails are heavier than the normal's, since variances are estimated and the
#: ranking is looked at many times.
TAIL_DEGREES = 4


def plan_trials(pool: CasePool, budget: int) -> list[PlannedTrials]:
    """Share ``budget`` trials among the cases. Returns those that get any, most trials first."""
    keys = [case.key for case in pool.cases] + pool.untried
    gaps = [case.gaps for case in pool.cases] + [Moments() for _ in pool.untried]
    counts = allocate_trials(gaps, budget)
    return [
        PlannedTrials(keys[i].case_id, keys[i].policy_id, int(counts[i]))
        for i in np.argsort(-counts, kind="stable")
        if counts[i] > 0
    ]


def allocate_trials(gaps_by_case: Sequence[Moments], budget: int) -> Ints:
    """The number of further trials for each case, given its gaps so far.

    Each trial goes where it most lowers the chance that another case is in truth worse than the
    case that looks worst. The case that looks worst gets about half of the trials, which narrows
    its interval too.
    """
    past_counts = np.array([gaps.count for gaps in gaps_by_case])
    magnitudes = np.array([abs(gaps.mean) for gaps in gaps_by_case])
    variances = _shrunk_variances(gaps_by_case, past_counts, magnitudes)
    counts = past_counts.copy()
    for _ in range(budget):
        if counts.all():
            benefits = _benefits(magnitudes, variances, counts)
            benefits[(past_counts == 0) & (counts < MIN_TRIALS)] = np.inf
            counts[benefits.argmax()] += 1
        else:
            counts[counts.argmin()] += 1
    further_counts: Ints = counts - past_counts
    return further_counts


def _benefits(magnitudes: Floats, variances: Floats, counts: Ints) -> Floats:
    """The benefit of one more trial of each case.

    It is the fall in the variance of the case's mean gap, weighted by how much that variance
    matters in deciding which case is the worst.
    """
    worst = int(magnitudes.argmax())
    sigmas = np.sqrt(variances / counts + variances[worst] / counts[worst])
    t_scores = (magnitudes[worst] - magnitudes) / sigmas
    weights = (1 + t_scores**2 / TAIL_DEGREES) ** (-(TAIL_DEGREES + 1) / 2) / sigmas**2
    # The worst case takes part in every comparison.
    weights[worst] = 0.0
    weights[worst] = weights.sum()
    benefits: Floats = weights * variances / (counts * (counts + 1))
    return benefits


def _shrunk_variances(gaps_by_case: Sequence[Moments], counts: Ints, magnitudes: Floats) -> Floats:
    """The variance of a single trial of each case, shrunk towards the pooled variance.

    If no repeated trials differ, the variance between cases stands in for the pooled variance.
    """
    squares = np.array([gaps.squares for gaps in gaps_by_case])
    degrees_of_freedom = np.maximum(counts - 1, 0)
    pooled = squares.sum() / max(1, degrees_of_freedom.sum())
    prior = pooled or magnitudes.var() or magnitudes.max() ** 2 or 1.0
    variances: Floats = (squares + PRIOR_TRIALS * prior) / (degrees_of_freedom + PRIOR_TRIALS)
    return variances

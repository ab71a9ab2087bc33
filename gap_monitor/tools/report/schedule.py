"""Which cases to run next on hardware, to pin down the worst gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gap_monitor.tools.report.cases import Pool
from gap_monitor.utils.jit import Floats, Ints

#: Trials that a case gets before anything is concluded from it.
FIRST = 2
#: A case's own variance is pulled towards that of all, as if by this many trials.
PRIOR = 4


def next_trials(pool: Pool, budget: int) -> list[dict[str, Any]]:
    keys = [case.key for case in pool.cases] + pool.untried
    counts = allot([case.gaps for case in pool.cases] + [[]] * len(pool.untried), budget)
    order = np.argsort(-counts, kind="stable")
    return [
        {"case_id": keys[i][0], "policy_id": keys[i][1], "trials": int(counts[i])}
        for i in order[counts[order] > 0]
    ]


def allot(gaps: Sequence[Sequence[float]], budget: int) -> Ints:
    """Spread a budget over cases, given each one's gaps so far.

    Each trial goes where it most lowers the chance that another case is in truth worse than the
    one that looks worst. That one gets about half, which narrows its size too.
    """
    done = np.array([len(own) for own in gaps])
    sizes = np.array([abs(np.mean(own)) if len(own) else 0.0 for own in gaps])
    variances, counts, worst = _variances(gaps, done, sizes), done.copy(), int(sizes.argmax())
    for _ in range(budget):
        if not counts.all():
            counts[counts.argmin()] += 1
            continue
        spreads = np.sqrt(variances / counts + variances[worst] / counts[worst])
        # Heavier tails than the normal's, since variances are estimated and looks are many.
        weights = (1 + ((sizes[worst] - sizes) / spreads) ** 2 / 4) ** -2.5 / spreads**2
        weights[worst] = 0.0
        weights[worst] = weights.sum()
        untested = (done == 0) & (counts < FIRST)
        gains = np.where(untested, np.inf, weights * variances / (counts * (counts + 1)))
        counts[gains.argmax()] += 1
    more: Ints = counts - done
    return more


def _variances(gaps: Sequence[Sequence[float]], done: Ints, sizes: Floats) -> Floats:
    """Where no case has been repeated, the spread between cases stands in."""
    squares = np.array([np.var(own) * len(own) if len(own) else 0.0 for own in gaps])
    freedom = np.maximum(done - 1, 0)
    usual = squares.sum() / max(1, freedom.sum()) or sizes.var() or sizes.max() ** 2 or 1.0
    variances: Floats = (squares + PRIOR * usual) / (freedom + PRIOR)
    return variances

"""How far each fitted value can be trusted."""

import numpy as np
from scipy.special import stdtrit

from gap_monitor.tools.fit.problem import Problem
from gap_monitor.tools.fit.sampling import Mask
from gap_monitor.utils.jit import Floats

#: Runs of neighbouring segments whose errors are taken to be independent of each other.
BLOCKS = 16
#: A parameter is identifiable if the data narrow its interval to this share of what it was.
NARROWED = 0.5
#: Steps. No interval is narrower, as sensors and twins have small errors that no log reveals.
FINEST = 0.02
#: A move of less than this squared number of standard deviations is not asked for.
UNASKED = 2.0


def half_widths(problem: Problem, x: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Of each 95% interval, in steps; and that as a share of what it was before the data.

    Errors within a block may be correlated in any way (the sandwich estimate). Added to that is
    how far the value would move were the twin's time step to shrink to nothing, and to a time,
    half of that step.
    """
    misfit, prior = problem.misfit(x), _prior(x)
    inverse = np.linalg.inv(slopes.T @ slopes + np.diag(prior))
    _, order = np.unique(problem.segment_of, return_inverse=True)
    count = min(BLOCKS, int(order.max()) + 1)
    block = order * count // (order.max() + 1)
    pulls = np.array([misfit[block == b] @ slopes[block == b] for b in range(count)]) @ inverse
    scatter = np.square(pulls - pulls.mean(axis=0)).sum(axis=0) * count / max(count - 1, 1)
    scatter *= (stdtrit(max(count - 1, 1), 0.975) / 1.96) ** 2
    variance = np.maximum(scatter + np.square(inverse) @ prior, inverse.diagonal())
    stepping = 2 * np.abs(inverse @ ((problem.misfit(x, finer=True) - misfit) @ slopes))
    half = 1.96 * np.sqrt(variance) + stepping + FINEST
    timestep = problem.shooting.timestep(problem.robot)
    half += [timestep / 2 / p.width * (p.unit == "s") for p in problem.parameters]
    return half, half * np.sqrt(prior) / 1.96


def pruned(x: Floats, slopes: Floats, loose: Mask) -> tuple[Floats, Mask]:
    """Put back, one by one, those ``loose`` parameters that the data do not ask to have moved.

    The others make up for each. Also returns which were put back.
    """
    x, back = x.copy(), np.zeros(len(x), bool)
    covariance = np.linalg.inv(slopes.T @ slopes + np.diag(_prior(x)))
    while (open_ := np.flatnonzero(loose & ~back)).size:
        costs = x[open_] ** 2 / covariance[open_, open_]
        if costs.min() > UNASKED:
            break
        i = open_[costs.argmin()]
        follows = covariance[i] / covariance[i, i]
        x -= follows * x[i]
        covariance -= np.outer(follows, covariance[i])
        back[i] = True
    return np.where(back, 0.0, x), back


def _prior(x: Floats) -> Floats:
    """The precision before any data. A value that is far off shows that the model was a guess."""
    return np.asarray(1 / np.maximum(np.abs(x), 1) ** 2)

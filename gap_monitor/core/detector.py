"""The change detector's tick: smooth the features, then score them against the healthy model."""

import math

from gap_monitor.core.jit import Floats, kernel
from gap_monitor.core.residuals import ACTIVITY, FEATURES, FORCE, ONE

#: The expected force is linear in the feature columns from ONE up to ACTIVITY.
MEAN_TERMS = ACTIVITY - ONE
#: The expected spread is a constant, plus a term for each of the remaining columns.
SPREAD_TERMS = 1 + FEATURES - ACTIVITY


@kernel("void(f8[:, :], f8[:], f8[:, :, :])")
def smooth(features: Floats, gains: Floats, poles: Floats) -> None:
    """Advance two first-order low-passes in series, with a gain for each column.

    ``poles[1]`` is the result, NaN until a channel's first reading. All columns then rise from
    zero together, so a linear relation between them holds from the first tick.
    """
    for c in range(len(features)):
        if math.isnan(features[c, FORCE]):
            continue
        if math.isnan(poles[0, c, FORCE]):
            poles[:, c] = 0.0
        for f in range(features.shape[1]):
            poles[0, c, f] += gains[f] * (features[c, f] - poles[0, c, f])
            poles[1, c, f] += gains[f] * (poles[0, c, f] - poles[1, c, f])


@kernel("void(f8[:, :], f8[:, :], f8[:, :], f8[:, :, :], f8[:, :])")
def score(features: Floats, mean: Floats, spread: Floats, doubt: Floats, out: Floats) -> None:
    """Give each channel's unexplained force (``out[0]``) and that in healthy spreads (``out[1]``).

    ``doubt`` is the covariance of ``mean``: it widens the spread for motions unlike
    those learned from. A channel with no reading or no model scores zero.
    """
    for c in range(len(features)):
        row = features[c]
        excess, leverage, width = row[FORCE], 0.0, spread[c, 0]
        for i in range(MEAN_TERMS):
            excess -= mean[c, i] * row[ONE + i]
            for j in range(MEAN_TERMS):
                leverage += row[ONE + i] * doubt[c, i, j] * row[ONE + j]
        for i in range(1, SPREAD_TERMS):
            width += spread[c, i] * row[ACTIVITY + i - 1]
        if width > 0.0 and not math.isnan(excess):
            out[0, c] = excess
            out[1, c] = abs(excess) / math.sqrt(width * width + max(leverage, 0.0))
        else:
            out[0, c] = 0.0
            out[1, c] = 0.0

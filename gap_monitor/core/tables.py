"""A tick's numbers for each channel, as they are published."""

import math

import numpy as np

from gap_monitor.core.jit import Floats, Ints, kernel
from gap_monitor.core.residuals import COUNT, HOLD_SQUARES, RESIDUAL, SQUARES, SUM

#: Rows of a table, after the first three of a comparison.
SCORE, RMS, BIAS, HOLD_RMS, ROWS = range(RESIDUAL + 1, RESIDUAL + 6)


@kernel("Tuple((i8[::1], f8[:, ::1]))(f8[:, :], f8[:, :], f8[:, :], f8)")
def tabulate(sums: Floats, comparison: Floats, scores: Floats, score: float) -> tuple[Ints, Floats]:
    """The channels that have ever been compared, and a column for each.

    ``comparison`` may be empty. A channel's worst score is NaN if the overall ``score`` is.
    """
    seen, count = np.empty(sums.shape[1], np.int64), 0
    for c in range(len(seen)):
        seen[count] = c
        count += sums[COUNT, c] > 0
    table = np.empty((ROWS, count))
    for i in range(count):
        c, worst = seen[i], 0.0
        for row in range(SCORE):
            table[row, i] = comparison[row, c] if len(comparison) else math.nan
        for own in scores[c]:
            worst = max(worst, own)
        table[SCORE, i] = worst + 0 * score
        table[RMS, i] = math.sqrt(sums[SQUARES, c] / sums[COUNT, c])
        table[BIAS, i] = sums[SUM, c] / sums[COUNT, c]
        table[HOLD_RMS, i] = math.sqrt(sums[HOLD_SQUARES, c] / sums[COUNT, c])
    return seen[:count], table

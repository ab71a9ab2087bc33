"""The compiled loop that builds the table of per-channel numbers published on each tick."""

import math

import numpy as np

from gap_monitor.twin.residuals import COUNT, HOLD_SQUARES, RESIDUAL, SQUARES, SUM
from gap_monitor.utils.jit import Floats, Ints, kernel

#: Row indices of the table. Rows 0 to 2 come from ``Prediction.comparison``: observed, predicted
#: and residual.
SCORE, RMS, BIAS, HOLD_RMS = range(RESIDUAL + 1, RESIDUAL + 5)
TABLE_ROWS = HOLD_RMS + 1


@kernel("f8[:, ::1](i8[:], f8[:, :], f8[:, :], f8[:, :], b1)")
def tabulate(
    channels: Ints,
    error_sums: Floats,
    comparison: Floats,
    statistic_scores: Floats,
    is_scored: bool,
) -> Floats:
    """Build the table (TABLE_ROWS, n) of the n ``channels``. Unknown entries are NaN.

    ``error_sums`` comes from ``PredictionStage``, and ``statistic_scores`` from ``DynamicsCheck``.
    ``comparison`` is empty on a tick with no prediction.
    """
    table = np.empty((TABLE_ROWS, len(channels)))
    for i, c in enumerate(channels):
        for row in range(SCORE):
            table[row, i] = comparison[row, c] if len(comparison) else math.nan
        worst = 0.0
        for score in statistic_scores[c]:
            worst = max(worst, score)
        count = error_sums[COUNT, c] if error_sums[COUNT, c] else math.nan
        table[SCORE, i] = worst if is_scored else math.nan
        table[RMS, i] = math.sqrt(error_sums[SQUARES, c] / count)
        table[BIAS, i] = error_sums[SUM, c] / count
        table[HOLD_RMS, i] = math.sqrt(error_sums[HOLD_SQUARES, c] / count)
    return table

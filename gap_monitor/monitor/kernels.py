"""The compiled loop that gathers a tick's numbers for each channel, as they are published."""

import math

import numpy as np

from gap_monitor.twin.residuals import COUNT, HOLD_SQUARES, RESIDUAL, SQUARES, SUM
from gap_monitor.utils.jit import Floats, Ints, kernel

#: Rows of the table. The first three are a comparison's: observed, predicted and residual.
SCORE, RMS, BIAS, HOLD_RMS = range(RESIDUAL + 1, RESIDUAL + 5)
TABLE_ROWS = HOLD_RMS + 1


@kernel("Tuple((i8[::1], f8[:, ::1]))(f8[:, :], f8[:, :], f8[:, :], b1)")
def tabulate(
    error_sums: Floats, comparison: Floats, statistic_scores: Floats, is_scored: bool
) -> tuple[Ints, Floats]:
    """The channels that have ever been compared, and a table (TABLE_ROWS, those channels).

    ``error_sums`` is ``PredictionStage``'s, and ``statistic_scores`` is ``DynamicsCheck``'s. The
    ``comparison`` is empty on a tick with no prediction. What is not known is NaN.
    """
    channels = np.flatnonzero(error_sums[COUNT] > 0)
    table = np.empty((TABLE_ROWS, len(channels)))
    for i, c in enumerate(channels):
        for row in range(SCORE):
            table[row, i] = comparison[row, c] if len(comparison) else math.nan
        worst = 0.0
        for score in statistic_scores[c]:
            worst = max(worst, score)
        count = error_sums[COUNT, c]
        table[SCORE, i] = worst if is_scored else math.nan
        table[RMS, i] = math.sqrt(error_sums[SQUARES, c] / count)
        table[BIAS, i] = error_sums[SUM, c] / count
        table[HOLD_RMS, i] = math.sqrt(error_sums[HOLD_SQUARES, c] / count)
    return channels, table

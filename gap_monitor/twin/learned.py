"""The learned residual: a small linear correction of the step twin's prediction.

Only where physics has little skill does it follow the recent mean residual. Elsewhere that would
hide a lasting gap.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gap_monitor.twin.residuals import (
    HOLD_RESIDUAL,
    MEAN_RESIDUAL,
    OBSERVED,
    PREDICTED,
    RESIDUAL,
)
from gap_monitor.utils.jit import Floats, Ints

#: Horizons over which the recent mean residual is taken.
TRAILING = 10


@dataclass(frozen=True)
class Learned:
    TERMS: ClassVar = 4

    columns: Ints  # The channels that it reads and corrects.
    weights: Floats  # A row for each input and one for a constant; a column for each channel.
    reach: Floats  # The least and the most of each input. It is not extrapolated beyond them.

    def correction(self, inputs: Floats) -> Floats:
        """For one row of inputs or many. A missing input counts as zero."""
        inputs = np.where(np.isnan(inputs), 0.0, inputs)
        found: Floats = (
            np.minimum(np.maximum(inputs, self.reach[0]), self.reach[1]) @ self.weights[:-1]
        )
        return np.asarray(found + self.weights[-1])

    def correct(self, comparison: Floats, inputs: Floats) -> None:
        correction = self.correction(inputs)
        comparison[PREDICTED, self.columns] += correction
        comparison[RESIDUAL, self.columns] -= correction
        comparison[MEAN_RESIDUAL, self.columns] -= correction


def past_of(comparison: Floats, before: Floats, horizons: float) -> Floats:
    """What a tick leaves for the prediction that starts there: its change, and the mean residual.

    ``before`` is what the tick before it left, this many ``horizons`` earlier.
    """
    mean = before[1] + horizons / TRAILING * (comparison[RESIDUAL] - before[1])
    return np.array([comparison[HOLD_RESIDUAL], np.where(np.isnan(mean), before[1], mean)])


def inputs_of(comparison: Floats, past: Floats, columns: Ints) -> Floats:
    """The change that physics predicts, the readings at the start, and the ``past_of`` that."""
    change = comparison[HOLD_RESIDUAL]
    terms = np.array([change - comparison[RESIDUAL], comparison[OBSERVED] - change, *past])
    return terms[:, columns].ravel()

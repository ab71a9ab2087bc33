"""The learned residual: a small linear correction of the step twin's prediction.

It never sees an earlier residual, with which it would follow a lasting fault and hide it.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gap_monitor.core.jit import Floats, Ints
from gap_monitor.core.residuals import HOLD_RESIDUAL, MEAN_RESIDUAL, OBSERVED, PREDICTED, RESIDUAL


@dataclass(frozen=True)
class Learned:
    TERMS: ClassVar = 3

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


def inputs_of(comparison: Floats, earlier: Floats, columns: Ints) -> Floats:
    """The change that physics predicts, the readings at the start, and their change up to then.

    ``earlier`` is that change, over one horizon. Both may have a leading axis of ticks.
    """
    change = comparison[..., HOLD_RESIDUAL, :]
    terms = (change - comparison[..., RESIDUAL, :], comparison[..., OBSERVED, :] - change, earlier)
    return np.concatenate([term[..., columns] for term in terms], axis=-1)

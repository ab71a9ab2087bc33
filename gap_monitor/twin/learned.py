"""The learned residual: a small linear correction of the step twin's prediction.

``fit`` learns the correction. It may use the recent mean residual as an input only on channels that
physics predicts poorly, and only up to about the error that the fit saw. Beyond that, the input
would hide a lasting gap.

A *trend* (2, channels) holds each channel's last change and recent mean residual. Each tick stores
a trend, as an input to the correction of the prediction that starts at that tick.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gap_monitor.twin.residuals import (
    HOLD_RESIDUAL,
    MEAN_RESIDUAL,
    OBSERVED,
    PREDICTED,
    RESIDUAL,
)
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

# The rows of a trend.
LAST_CHANGE = 0  # The change of the reading over the preceding horizon.
RECENT_RESIDUAL = 1  # The residual's exponential moving average.
#: The time constant of that average, in horizons. A longer one is less noisy, but slower to follow.
AVERAGING_HORIZONS = 10
#: That average counts up to this many times the fitted physics' rms error. Little of what the fit
#: saw is larger, so the rest is a new gap.
MAX_RECENT_RMS = 3.0


@dataclass(frozen=True)
class LearnedResidual:
    """A linear map from the ``regression_inputs`` of C channels to those channels' residuals."""

    #: The number of regression inputs for each channel.
    TERMS: ClassVar = 4

    columns: Ints  # (C,): the channels that it reads and corrects.
    weights: Floats  # (TERMS C + 1, C). The last row is a constant.
    input_range: Floats  # (2, TERMS C): the minimum and maximum, to which inputs are clipped.

    def bounded_by(self, physics_rms: Floats) -> "LearnedResidual":
        """A copy whose recent mean residual is bounded by the physics' rms errors (C,)."""
        input_range = self.input_range.copy()
        input_range[:, -len(self.columns) :] = MAX_RECENT_RMS * np.outer([-1, 1], physics_rms)
        return replace(self, input_range=input_range)

    def correction(self, inputs: Floats) -> Floats:
        """The expected residuals (..., C) of inputs (..., TERMS C). NaN counts as zero."""
        inputs = np.where(np.isnan(inputs), 0.0, inputs)
        clipped = np.minimum(np.maximum(inputs, self.input_range[0]), self.input_range[1])
        return np.asarray(clipped @ self.weights[:-1] + self.weights[-1])


class ResidualCorrector:
    """Applies a learned residual tick by tick.

    ``trends`` is part of the twin's state, with a flat trend for each recent tick. A prediction
    starts within ``tolerance`` ns of ``horizon`` ns before its tick.
    """

    def __init__(
        self, residual: LearnedResidual, trends: History, horizon: int, tolerance: int
    ) -> None:
        self._residual = residual
        self._trends = trends
        self._horizon = horizon
        self._tolerance = tolerance

    def correct(self, time: int, comparison: Floats) -> None:
        """Correct the comparison of the tick at ``time``, in place."""
        trends, columns = self._trends, self._residual.columns
        start_trend = last_trend = np.zeros((2, comparison.shape[1]))
        horizons = 1.0
        if len(trends):
            distances = np.abs(trends.times - (time - self._horizon))
            if distances.min() <= self._tolerance:
                start_trend = trends.rows[distances.argmin()].reshape(2, -1)
            last_trend = trends.rows[-1].reshape(2, -1)
            horizons = min(1.0, (time - trends.times[-1]) / self._horizon)
        inputs = regression_inputs(comparison, start_trend, columns)
        trends.append(time, next_trend(comparison, last_trend, horizons).ravel())

        correction = self._residual.correction(inputs)
        comparison[PREDICTED, columns] += correction
        comparison[RESIDUAL, columns] -= correction
        comparison[MEAN_RESIDUAL, columns] -= correction


def next_trend(comparison: Floats, last_trend: Floats, horizons: float) -> Floats:
    """The trend after ``comparison``, given ``last_trend`` from ``horizons`` horizons earlier."""
    last_mean = last_trend[RECENT_RESIDUAL]
    mean = last_mean + horizons / AVERAGING_HORIZONS * (comparison[RESIDUAL] - last_mean)
    return np.array([comparison[HOLD_RESIDUAL], np.where(np.isnan(mean), last_mean, mean)])


def regression_inputs(comparison: Floats, start_trend: Floats, columns: Ints) -> Floats:
    """The inputs (TERMS C,) of the learned residual, for the channels in ``columns``.

    They are the change that physics predicts, then the readings and the trend at the start.
    """
    observed_change = comparison[HOLD_RESIDUAL]
    predicted_change = observed_change - comparison[RESIDUAL]
    start_readings = comparison[OBSERVED] - observed_change
    return np.array([predicted_change, start_readings, *start_trend])[:, columns].ravel()

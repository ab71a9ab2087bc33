"""The error with which the agents' model predicts their positions."""

from dataclasses import dataclass

import numpy as np

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.twin.agents.forecast_kernels import (
    ERROR_SIZE,
    MODEL_ERROR,
    STRAIGHT_ERROR,
    follow_forecasts,
)
from gap_monitor.twin.agents.scene import AGENT_SIZE, YAW, Scene, parameters_of

#: So many forecasts run at once, evenly spread over the horizon.
FORECASTS = 2


@dataclass(frozen=True)
class ForecastErrors:
    """Mean distances in m from where agents were after ``horizon`` s; None with no ``count``."""

    horizon: float
    error: float | None
    constant_velocity_error: float | None
    count: int


class Forecasts:
    """No alert rests on these, so they are no part of the monitor's saved state."""

    def __init__(self, settings: AgentsConfig) -> None:
        self._model, self._horizon = parameters_of(settings), settings.horizon
        self._arrays = new_forecasts(FORECASTS, settings.max_count)
        self._errors = np.empty((FORECASTS * settings.max_count, ERROR_SIZE))
        self._sums, self._count = np.zeros(2), 0

    def step(self, scene: Scene) -> None:
        seconds, agents, robot = scene
        model, horizon, errors = self._model, self._horizon, self._errors
        if count := follow_forecasts(agents, robot, seconds, model, horizon, *self._arrays, errors):
            for side, first in enumerate((MODEL_ERROR, STRAIGHT_ERROR)):
                self._sums[side] += np.hypot(*errors[:count, first : first + 2].T).sum()
            self._count += count

    def errors(self) -> ForecastErrors:
        model, straight = (self._sums / self._count).tolist() if self._count else (None, None)
        return ForecastErrors(self._horizon, model, straight, self._count)


def new_forecasts(count: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ``forecasts``, ``starts`` and ``ages`` of ``follow_forecasts``."""
    return np.zeros((count, rows, AGENT_SIZE)), np.zeros((count, rows, YAW)), np.zeros(count)

"""Pooling the estimates of several units of one robot model: their mean and their scatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.twin.calibration import Estimate
from gap_monitor.twin.parameters.parameter import Parameter


@dataclass(frozen=True)
class FittedParameter:
    parameter: Parameter
    estimate: Estimate
    unit_sigma: float = 0.0  # The standard deviation between units, in steps.

    @property
    def has_moved(self) -> bool:
        return self.estimate.value != self.estimate.before


def pool_units(parameter: Parameter, by_unit: Sequence[Estimate]) -> FittedParameter:
    """Average a parameter over the units that identify it, or over all units if none does.

    The interval is for the mean of the measured units, not for the mean of the whole fleet.
    """
    estimates = [estimate for estimate in by_unit if estimate.identifiable] or by_unit
    first = estimates[0]
    if exceeded := [estimate for estimate in estimates if estimate.exceeded_by_logs]:
        return FittedParameter(
            parameter, max(exceeded, key=lambda unit: unit.exceeded_by_logs or 0)
        )
    if len(estimates) == 1:
        return FittedParameter(parameter, first)
    lows = np.array([parameter.steps(estimate.low) for estimate in estimates])
    values = np.array([parameter.steps(estimate.value) for estimate in estimates])
    highs = np.array([parameter.steps(estimate.high) for estimate in estimates])
    has_moved = any(estimate.value != estimate.before for estimate in estimates)
    mean = first._replace(
        value=parameter.value(float(values.mean()) if has_moved else 0.0),
        low=parameter.value(float(lows.mean())),
        high=parameter.value(float(highs.mean())),
    )
    unit_sigma = float(values.std(ddof=1)) if first.identifiable else 0.0
    return FittedParameter(parameter, mean, unit_sigma)

"""``Parameter``: a quantity as ``fit`` estimates it, with a prior and limits."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from gap_monitor.twin.parameters.adjusting import copy_robot, update_constants
from gap_monitor.twin.parameters.variables import Variable
from gap_monitor.twin.robot import Robot

#: A floor on value / nominal before its logarithm is taken, so that a value of zero stays finite.
MIN_FACTOR = 1e-3


@dataclass(frozen=True)
class Parameter:
    """A variable that ``fit`` estimates, with a normal prior around its nominal value.

    The solver works in *steps*: distances from the nominal value, in units of ``sigma``.
    """

    name: str  # ``part/quantity``, or only the quantity for the whole robot. Users' files hold it.
    variable: Variable
    _: KW_ONLY
    #: The prior's standard deviation, in the variable's unit or, if ``is_logarithmic``, of its log.
    sigma: float
    is_logarithmic: bool = False
    minimum: float = -math.inf
    maximum: float = math.inf

    @property
    def part(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def quantity(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def unit(self) -> str:
        return self.variable.unit

    @property
    def nominal(self) -> float:
        return self.variable.nominal

    def value(self, steps: float) -> float:
        """The value that lies this many sigmas from the nominal one, kept within the limits."""
        change = self.sigma * steps
        value = self.nominal * math.exp(change) if self.is_logarithmic else self.nominal + change
        return float(min(max(value, self.minimum), self.maximum))

    def steps(self, value: float) -> float:
        """How many sigmas ``value`` lies from the nominal one."""
        if self.is_logarithmic:
            return math.log(max(value / self.nominal, MIN_FACTOR)) / self.sigma
        return (value - self.nominal) / self.sigma


def with_values(robot: Robot, parameters: Sequence[Parameter], values: Sequence[float]) -> Robot:
    """A copy of an adjustable robot, in which each parameter has its value."""
    changed = copy_robot(robot)
    for parameter, value in zip(parameters, values, strict=True):
        if value != parameter.nominal:
            parameter.variable.set(changed, value)
    update_constants(changed)
    return changed

"""The value of a parameter as the monitor follows it while the robot runs."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RunningParameter:
    """All numbers are in ``unit``. The fields are those of the JSON."""

    name: str  # ``part/quantity``, or only the quantity for the whole robot.
    value: float
    low: float  # ``low`` and ``high`` are the ends of the 95% interval.
    high: float
    unit: str
    identifiable: bool  # Whether the recent motion has narrowed that interval.
    baseline: float  # The value on the healthy unit, which stays fixed.

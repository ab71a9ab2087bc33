"""``StressAxis``: the range over which ``stress`` varies a quantity."""

from dataclasses import dataclass

from gap_monitor.twin.parameters.live_faults import SensorFault
from gap_monitor.twin.parameters.variables import ArrayEntry, RobotChange

#: The longest delay or lag that is searched, in s. It is many periods of any usual controller.
MAX_DELAY = 0.4


@dataclass(frozen=True, kw_only=True)
class StressAxis:
    """The range of fault sizes to search for one cause at one place. Sizes are as in alerts.

    The registry fills in ``cause``, and ``where`` if the declaration leaves it out.
    """

    effect: RobotChange | SensorFault  # What a size does: to the twin, or to what the policy reads.
    unit: str  # Empty for a ratio.
    start: float = 0.0  # The size that changes nothing.
    end: float  # Where the search stops: far beyond what a policy can be expected to survive.
    is_signed: bool = False  # Whether a negative size makes sense.
    cause: str = ""
    where: str = ""

    def size_at(self, share: float) -> float:
        """The size at a share, 0 to 1, of the way from ``start`` to ``end``."""
        return self.start + share * (self.end - self.start)

    @classmethod
    def additive(cls, entry: ArrayEntry, *, end: float) -> "StressAxis":
        """An axis whose size is added to ``entry``."""
        return cls(effect=entry.add, unit=entry.unit, end=end)

    @classmethod
    def weakening(cls, scale: RobotChange) -> "StressAxis":
        """An axis whose size is the factor passed to ``scale``, from 1 down to 0."""
        return cls(effect=scale, unit="", start=1.0, end=0.0)

"""What passes from the tick to whatever judges the sensors, which may be in another process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.results import SensorReport
from gap_monitor.signals.frame import Frame
from gap_monitor.utils.json_types import JsonObject


@dataclass(frozen=True)
class SensorBaselines:
    """The baselines from which a watch starts."""

    #: By topic, each sensor's entry in a baseline file.
    entries: Mapping[str, JsonObject] = field(default_factory=dict)
    #: The topics whose baseline the user gave. Nothing is added to those.
    final: frozenset[str] = frozenset()
    generation: int = 0  # The ``relearn`` requests that came before they were learned.

    @classmethod
    def stored(cls, entries: Mapping[str, JsonObject], *, is_resumed: bool) -> "SensorBaselines":
        """Those of a baseline file. ``is_resumed`` means that the node learned them itself."""
        return cls(entries, frozenset(() if is_resumed else entries))


class WatchOrders(NamedTuple):
    """What the tick knows and a watch needs. Each replaces the last, so a lost one does no harm."""

    #: The ``relearn`` requests so far. A watch drops the baselines of any other generation.
    generation: int = 0
    may_learn: bool = True  # False while the robot is down, or its readings are dead.
    #: Faults that were found, perhaps before the watch started, and not yet shown to be gone.
    unresolved: tuple[Finding, ...] = ()


class SensorWatch(Protocol):
    """The interface to what judges the sensors: a ``watcher.SensorWatcher``, or a link to one."""

    def instruct(self, orders: WatchOrders) -> None:
        """Follow these orders from the next ``step`` on."""

    def step(self, frame: Frame, *, active: bool) -> None:
        """Take the robot's state. Unless ``active``, no sensor is to be judged."""

    def collect(self) -> tuple[SensorReport, ...]:
        """The reports since the last call."""

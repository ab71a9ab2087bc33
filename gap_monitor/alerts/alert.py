"""An alert, as operators and programs get it."""

from dataclasses import asdict, dataclass

from gap_monitor.alerts.causes import Label
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject


class Kind(StrEnum):
    STANDING = "standing"  # The robot differs from the model as trained.
    CHANGE = "change"  # The robot differs from itself when healthy.
    DATA = "data"  # The monitor cannot see, keep up or record.


class Level(StrEnum):
    INFO = "info"
    WARN = "warn"
    ERROR = "error"

    @property
    def severity(self) -> int:
        """0 to 2, as the levels of ``diagnostic_msgs/DiagnosticStatus``."""
        return list(Level).index(self)


@dataclass(frozen=True, kw_only=True)
class Alert:
    """An alert, with the same fields as the ``GapAlert`` message and the JSON output.

    Times are in s since the first state sample.

    An alert that is updated or cleared is published again, as a new value with the same ``id``.
    """

    id: int
    start: float
    end: float | None  # None while it is open.
    kind: Kind
    level: Level
    label: Label
    cause: str
    rivals: tuple[str, ...]  # Other causes that fit equally well.
    where: str
    estimate: float | None  # In ``unit``, as are the ends of its interval, ``low`` and ``high``.
    low: float | None
    high: float | None
    unit: str
    explained: float | None  # The share of the error, 0 to 1, that the cause accounts for.
    message: str
    acknowledged: bool

    @property
    def needs_attention(self) -> bool:
        return self.level is not Level.INFO

    def to_json(self) -> JsonObject:
        return asdict(self) | {
            "kind": self.kind.value,
            "level": self.level.value,
            "label": self.label.value,
            "rivals": list(self.rivals),
        }

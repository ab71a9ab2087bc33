"""An alert, as operators and programs get it."""

from dataclasses import asdict, dataclass, fields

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

    @property
    def parts(self) -> list[str]:
        """The names in ``where``, which has several if the fault is on several joints."""
        return self.where.replace(" and ", ", ").split(", ")

    @property
    def finding(self) -> str:
        """What is wrong: the message without its last sentence."""
        return self.message.rpartition(". ")[0] or self.message

    @property
    def remedy(self) -> str:
        """The next step, which is the message's last sentence."""
        finding, _, remedy = self.message.rpartition(". ")
        return remedy if finding else ""

    @property
    def urgency(self) -> tuple[bool, bool, int, int]:
        """A sort key. Highest is a fault that nobody has seen yet, then the graver and newer."""
        return self.needs_attention, not self.acknowledged, self.level.severity, self.id

    def to_json(self) -> JsonObject:
        return asdict(self) | {
            "kind": self.kind.value,
            "level": self.level.value,
            "label": self.label.value,
            "rivals": list(self.rivals),
        }

    @classmethod
    def from_json(cls, content: JsonObject) -> "Alert":
        """The inverse of ``to_json``, which ignores other keys. It does not check their types."""
        values = {field.name: content[field.name] for field in fields(cls)}
        values["kind"], values["level"] = Kind(values["kind"]), Level(values["level"])
        values["label"], values["rivals"] = Label(values["label"]), tuple(values["rivals"])
        return cls(**values)

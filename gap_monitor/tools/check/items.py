"""One line of the preflight."""

from typing import NamedTuple

from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.json_types import JsonObject


class ItemLevel(StrEnum):
    """From best to worst. Only a problem fails the preflight."""

    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


class PreflightItem(NamedTuple):
    check: str  # What was looked at, such as ``topics``, ``units`` or ``contract``.
    level: ItemLevel
    message: str
    remedy: str = ""

    @classmethod
    def ok(cls, check: str, message: str) -> "PreflightItem":
        return cls(check, ItemLevel.OK, message)

    @classmethod
    def warning(cls, check: str, message: str, remedy: str) -> "PreflightItem":
        return cls(check, ItemLevel.WARNING, message, remedy)

    @classmethod
    def problem(cls, check: str, message: str, remedy: str = "") -> "PreflightItem":
        return cls(check, ItemLevel.PROBLEM, message, remedy)

    def to_json(self) -> JsonObject:
        return self._asdict() | {"level": self.level.value}

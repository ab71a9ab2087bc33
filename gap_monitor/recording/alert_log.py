"""``alerts.jsonl``, the ``journal`` with a line for each thing that has happened to an alert."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pydantic import TypeAdapter

from gap_monitor.alerts.alert import Alert
from gap_monitor.recording import journal
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.files import check_version
from gap_monitor.utils.json_types import JsonObject

ALERT_FORMAT = "gap_monitor.alert"
ALERT_VERSION = 1
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Happening(StrEnum):
    RAISED = "raised"
    CHANGED = "changed"
    ACKNOWLEDGED = "acknowledged"
    CLEARED = "cleared"


@dataclass(frozen=True, kw_only=True)
class AlertEvent:
    """One line: an alert as it was after the ``event``."""

    alert: Alert
    event: Happening
    time: datetime  # On this computer's clock in the node, and otherwise on the log's.
    stamp: int  # ns on the robot's clock.
    run_id: str
    robot_id: str
    replay_uri: str

    def to_json(self) -> JsonObject:
        return {
            "format": ALERT_FORMAT,
            "version": ALERT_VERSION,
            "time": self.time.isoformat(timespec="milliseconds"),
            "event": self.event.value,
            **self.alert.to_json(),
            "stamp": self.stamp,
            "run_id": self.run_id,
            "robot_id": self.robot_id,
            "replay_uri": self.replay_uri,
        }


def happening(alert: Alert, before: Alert | None) -> Happening:
    """What has happened to ``alert``. ``before`` is its last version, if that was open."""
    if before is None:  # A diagnosis may still come for an alert that has cleared.
        return Happening.RAISED if alert.end is None else Happening.CHANGED
    if alert.end is not None:
        return Happening.CLEARED
    if alert.acknowledged and not before.acknowledged:
        return Happening.ACKNOWLEDGED
    return Happening.CHANGED


def date_of(stamp: int) -> datetime:
    """A stamp in ns since 1970, as a time in UTC."""
    return _EPOCH + timedelta(microseconds=stamp // 1000)


def alerts_beside(records: Path) -> Path:
    """Where the alerts of the folder with these records are. A user's own file is left alone."""
    usual = records.with_stem("alerts")
    beside = records.with_stem("alerts.monitor")
    if os.path.lexists(beside):
        return beside
    with suppress(OSError):
        if usual.exists() and not (
            usual.is_file() and journal.is_journal(usual, ALERT_FORMAT, ALERT_FORMAT)
        ):
            return beside
    return usual


def read_events(path: Path) -> Iterator[AlertEvent]:
    """The events of the history that ends with the file ``path``. Damaged lines are left out."""
    schema = TypeAdapter(AlertEvent)
    for line in journal.stored_lines(path, ALERT_FORMAT):
        with suppress(ValueError):
            check_version(path, line.get("version"), ALERT_VERSION)
            event = schema.validate_python(line | {"alert": line})
            if event.time.tzinfo:
                yield event

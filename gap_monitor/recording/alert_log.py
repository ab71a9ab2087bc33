"""``alerts.jsonl``, the ``journal`` with a line for each thing that has happened to an alert."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pydantic import AwareDatetime, TypeAdapter
from pydantic_core import from_json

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
    time: AwareDatetime  # On this computer's clock in the node, and otherwise on the log's.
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


def alert_files(records: Path) -> tuple[Path, Path]:
    """Where alerts are beside these records: the usual file, and one for when that is a user's."""
    return records.with_stem("alerts"), records.with_stem("alerts.monitor")


def alerts_beside(records: Path) -> Path:
    """The one of ``alert_files`` to write to."""
    usual, beside = alert_files(records)
    if os.path.lexists(beside):
        return beside
    with suppress(OSError):
        if usual.exists() and not (
            usual.is_file() and journal.is_journal(usual, ALERT_FORMAT, ALERT_FORMAT)
        ):
            return beside
    return usual


def read_events(path: Path, notes: list[str] | None = None) -> Iterator[AlertEvent]:
    """The events of the history that ends with the file ``path``, oldest first.

    Damaged lines are left out, and ``notes`` gets one on each file that has any beside good ones.
    """
    schema = TypeAdapter(AlertEvent)
    for part in filter(Path.is_file, journal.history_of(path)):
        good, damaged = 0, 0
        for _, text in journal.numbered_lines(part):
            try:
                line = from_json(text, allow_inf_nan=False)
                if line["format"] != ALERT_FORMAT:
                    raise ValueError("format")
                check_version(part, line["version"], ALERT_VERSION)
                event = schema.validate_python(line | {"alert": line})
            except (ValueError, TypeError, KeyError):
                damaged += 1
            else:
                good += 1
                yield event
        if good and damaged and notes is not None:
            notes.append(f"{part}: passed over {damaged} damaged lines")

"""Recognizing episodes that an output folder already has, so that a log counts once in it.

The monitor gives the same records for the same data and settings. So records are compared, which
also recognizes a converted log, and a replay of the run that wrote the folder.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gap_monitor.episodes.record import Record
from gap_monitor.recording.alert_log import AlertEvent, read_events
from gap_monitor.recording.journal import stored_lines
from gap_monitor.utils.files import digest
from gap_monitor.utils.json_types import JsonObject


class _Place(NamedTuple):
    """The fields in which two records of the same episode differ."""

    run_id: str
    replay_uri: str
    log_id: str


class KnownEpisodes:
    """The episodes under one ``config_hash`` in the history that ends with the file ``records``."""

    def __init__(self, records: Path, config_hash: str) -> None:
        self._places = {
            _fingerprint(stored): _Place(*(str(stored.get(key, "")) for key in _Place._fields))
            for stored in stored_lines(records, containing=config_hash)
        }

    def add(self, records: Sequence[Record]) -> None:
        for record in records:
            place = _Place(record.run_id, record.replay_uri, record.log_id)
            self._places.setdefault(_fingerprint(record.to_json()), place)

    def __contains__(self, record: Record) -> bool:
        return _fingerprint(record.to_json()) in self._places

    def as_stored(self, record: Record) -> Record:
        """A known record, with the run, the replay and the log that the folder has for it."""
        place = self._places[_fingerprint(record.to_json())]
        return replace(
            record, run_id=place.run_id, replay_uri=place.replay_uri, log_id=place.log_id
        )


def as_stored(events: Sequence[AlertEvent], alerts: Path) -> list[AlertEvent]:
    """The same events from any run in the history of the file ``alerts``; none if it lacks one."""
    found: dict[object, AlertEvent | None] = dict.fromkeys(map(_identity, events))
    for stored in read_events(alerts) if found else ():
        if found.get(_identity(stored), stored) is None:
            found[_identity(stored)] = stored
    return list(filter(None, found.values())) if all(found.values()) else []


def _identity(event: AlertEvent) -> object:
    return event.robot_id, event.stamp, event.alert


def _fingerprint(record: JsonObject) -> str:
    return digest({key: value for key, value in record.items() if key not in _Place._fields})

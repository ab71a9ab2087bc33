"""The files of an output folder that every run writes: its records, alerts and replays."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gap_monitor.episodes.record import RECORD_FORMAT, Record
from gap_monitor.recording import journal
from gap_monitor.recording.alert_log import ALERT_FORMAT, AlertEvent, alerts_beside
from gap_monitor.recording.locks import locked
from gap_monitor.recording.records_file import (
    RECORDS_NAME,
    append_records,
    current_uri,
    holds_records,
    mark_gone,
)
from gap_monitor.recording.replay_file import ReplayWriter
from gap_monitor.recording.replay_folder import ReplayFolder
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.output import clear_leftovers

#: Replays leave this many bytes of the disk free, or ``RESERVE_SHARE`` of a small disk. That is for
#: the robot's other programs, and for over a month of records.
RESERVE_BYTES = 200e6
RESERVE_SHARE = 0.02


class Store:
    """Appends records and alerts to the output folder, and prunes its replays to ``megabytes``.

    Only the replays of ``robot_id`` count, if that is given. The files in ``spare``, which are a
    command's inputs, are never counted, changed or deleted. Several processes may share the folder.
    Every method may raise OSError.
    """

    def __init__(
        self,
        folder: Path,
        megabytes: float,
        records_name: str = RECORDS_NAME,
        *,
        robot_id: str = "",
        spare: Iterable[Path] = (),
    ) -> None:
        self.folder = folder.absolute()
        self.records = self.folder / records_name
        self.alerts = alerts_beside(self.records)
        self.replays = self.folder / "replays"
        self.max_bytes = megabytes * 1e6
        self._replay_folder = ReplayFolder(self.replays, robot_id, spare)
        self._newest_uri = ""  # Of the last replay that was to be created.

    def check(self) -> None:
        """Raise ``InputError`` if someone else's file is in the place of the records or replays."""
        records, replays = self.records, self.replays
        with suppress(OSError):  # That shows at the first write.
            if records.exists() and not (records.is_file() and holds_records(records)):
                raise InputError(f"{records} exists and holds no records; choose another folder")
            if replays.exists() and not replays.is_dir():
                raise InputError(f"{replays} exists and is no folder; choose another folder")

    def recover(self) -> None:
        """Clear or mend what a killed run has left. A failure here shows at the first write."""
        if not os.path.isdir(self.folder):
            return
        for folder in (self.folder, *map(journal.parts_folder, (self.records, self.alerts))):
            clear_leftovers(folder)
        with suppress(OSError, InputError), locked(self.folder):
            self._replay_folder.mend()
            self.check()
            journal.mend_last_line(self.records, RECORD_FORMAT)
            journal.mend_last_line(self.alerts, ALERT_FORMAT)

    def append(self, records: Iterable[Record]) -> None:
        """Add records, and return once they are on the disk."""
        with locked(self.folder):
            append_records(self.records, map(self._with_current_uri, records))

    def append_alerts(self, events: Iterable[AlertEvent]) -> None:
        """Add lines, and return once they are on the disk. With none, the file is only created."""
        with locked(self.folder):
            journal.append_lines(self.alerts, ALERT_FORMAT, (event.to_json() for event in events))

    def _with_current_uri(self, record: Record) -> Record:
        """A record that waited for the disk may be ahead of its replay, or may have outlived it."""
        uri, newest = record.replay_uri, self._newest_uri
        is_still_to_come = newest and (len(uri), uri) > (len(newest), newest)
        return record if is_still_to_come else replace(record, replay_uri=current_uri(uri))

    def create_replay(self, path: Path, open_writer: Callable[[], ReplayWriter]) -> ReplayWriter:
        """Make room for a replay, and open it in such a way that nobody takes it for a leftover."""
        self._newest_uri = path.as_uri()
        self.replays.mkdir(parents=True, exist_ok=True)
        self.prune()
        self.check_room()
        with locked(self.folder):
            return open_writer()

    def prune(self) -> None:
        """Delete replays until they fit, and note that in their records."""
        if deleted := self._replay_folder.prune(self.max_bytes):
            with locked(self.folder):
                mark_gone(self.records, deleted)

    def check_room(self, size: int = 0) -> None:
        """Raise OSError unless ``size`` more bytes of replay leave the disk's reserve free."""
        disk = shutil.disk_usage(self.folder)
        if disk.total and disk.free - size < min(RESERVE_BYTES, RESERVE_SHARE * disk.total):
            raise OSError(errno.ENOSPC, "Almost no space left on device")

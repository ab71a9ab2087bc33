"""The output folder: ``records.jsonl``, which only grows, and ``replays/`` under a size limit."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcap.reader import SeekingReader

from gap_monitor.episodes.record import Record
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.recording.viewer_topics import LOG_TOPIC
from gap_monitor.utils.errors import InputError

RECORDS_NAME = "records.jsonl"


class Store:
    """Appends records to the output folder, and prunes its replays to ``megabytes`` in total.

    Every method may raise OSError.
    """

    def __init__(self, folder: Path, megabytes: float, records_name: str = RECORDS_NAME) -> None:
        self.folder = folder.absolute()
        self.records = self.folder / records_name
        self.replays = self.folder / "replays"
        self.max_bytes = megabytes * 1e6
        self._known_to_have_alerts: set[str] = set()

    def append(self, records: Iterable[Record]) -> None:
        """Add records, and return once they are on the disk."""
        lines = "".join(json.dumps(record.to_json(), allow_nan=False) + "\n" for record in records)
        with self.records.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A line that a crash cut off must not spoil the next.
                    lines = "\n" + lines
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())

    def prune(self) -> None:
        """Delete replays until they fit: the oldest without alerts first, and never the newest."""
        files = sorted((file, file.stat().st_size) for file in self.replays.glob("*.mcap"))
        excess = sum(size for _, size in files) - self.max_bytes
        for spare_alerts in (True, False):
            for file, size in files[:-1]:
                if excess <= 0:
                    return
                if not (spare_alerts and self._has_alerts(file)) and _is_replay(file):
                    file.unlink()
                    self._known_to_have_alerts.discard(file.name)
                    excess -= size

    def _has_alerts(self, file: Path) -> bool:
        """Whether a replay holds any alert. A file that a crash cut off is assumed to."""
        if file.name not in self._known_to_have_alerts:
            with suppress(Exception), file.open("rb") as stream:  # Damage may raise anything.
                summary = SeekingReader(stream).get_summary()
                if summary and LOG_TOPIC not in (c.topic for c in summary.channels.values()):
                    return False
            self._known_to_have_alerts.add(file.name)
        return True


def _is_replay(file: Path) -> bool:
    """Whether ``file`` is a replay that this release can read. No other file is ever deleted."""
    try:
        return ReplayPart.of(file) is not None
    except InputError:
        return False

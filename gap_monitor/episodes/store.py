"""The output folder: ``records.jsonl``, which only grows, and ``replays/`` under a size limit."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcap.reader import SeekingReader

from gap_monitor.episodes.tracker import Record
from gap_monitor.errors import InputError
from gap_monitor.logs.replay_file import ReplayPart
from gap_monitor.logs.viewable import LOG_TOPIC


class Store:
    """Every method may raise OSError."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        self.folder = folder.absolute()
        self.records = self.folder / "records.jsonl"
        self.replays = self.folder / "replays"
        self.limit = megabytes * 1e6
        self._alerted: set[str] = set()

    def append(self, records: Sequence[Record]) -> None:
        """Add records, and return once they are on the disk."""
        lines = "".join(json.dumps(record, allow_nan=False) + "\n" for record in records)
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
        excess = sum(size for _, size in files) - self.limit
        for spared in (self._has_alerts, lambda _: False):
            for file, size in files[:-1]:
                if excess <= 0:
                    return
                if not spared(file) and _is_own(file):
                    file.unlink()
                    self._alerted.discard(file.name)
                    excess -= size

    def _has_alerts(self, file: Path) -> bool:
        """One that a crash cut off counts as having them."""
        if file.name not in self._alerted:
            with suppress(Exception), file.open("rb") as stream:  # Damage may raise anything.
                summary = SeekingReader(stream).get_summary()
                if summary and all(own.topic != LOG_TOPIC for own in summary.channels.values()):
                    return False
            self._alerted.add(file.name)
        return True


def _is_own(file: Path) -> bool:
    """Whether it is a replay that this release could have written. No other file is deleted."""
    try:
        return ReplayPart.of(file) is not None
    except InputError:
        return False

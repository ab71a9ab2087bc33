"""The output folder: ``records.jsonl``, which only grows, and ``replays/`` under a size limit."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from gap_monitor.episodes.tracker import Record
from gap_monitor.logs.replay_file import ReplayPart


class Store:
    """Every method may raise OSError."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        self.folder = folder.absolute()
        self.records = self.folder / "records.jsonl"
        self.replays = self.folder / "replays"
        self._limit = megabytes * 1e6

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
        excess = sum(size for _, size in files) - self._limit
        if excess <= 0:
            return
        alerted = self._alerted()
        for file, size in sorted(files[:-1], key=lambda item: item[0].name in alerted):
            if excess > 0 and ReplayPart.of(file):
                file.unlink()
                excess -= size

    def _alerted(self) -> set[str]:
        names = set()
        with self.records.open("a+", encoding="utf-8", errors="replace") as file:
            file.seek(0)
            for line in file:
                if '"alerts": []' not in line:
                    names.add(line.partition('.mcap"')[0].rpartition("/")[2] + ".mcap")
        return names

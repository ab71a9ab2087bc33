"""Telling logs apart by their content, so that a copy under another name is the same log."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.csv_columns import file_patterns, files_like
from gap_monitor.io.logs.lerobot import LeRobotLog
from gap_monitor.io.logs.lerobot_info import dataset_root
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.io.logs.sqlite_file import journals_of
from gap_monitor.io.logs.storage import storage_files
from gap_monitor.io.logs.table_log import TableLog
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.utils.files import digest

#: Bytes that are hashed at a time.
_BLOCK_SIZE = 1 << 20


class Repeat(NamedTuple):
    """A log that holds nothing but what ``original`` holds."""

    log: Log
    original: Log

    def note(self) -> str:
        if self.log.path == self.original.path:
            return f"{self.log.path} is given more than once, and counts once"
        return f"{self.log.path} repeats {self.original.path}, and counts once"


def log_files(log: Log) -> list[Path]:
    """The files that hold the log's data. A pipe and a simulated log have none."""
    if isinstance(log, ReplayLog):
        files = [part.path for part in log.parts]
    elif isinstance(log, LeRobotLog):
        root = dataset_root(log.path) or log.path
        files = [log.path] if log.path.suffix == ".parquet" else sorted(root.glob("data/*/*"))
    elif isinstance(log, StreamLog):
        files = []
    elif not log.path.is_dir():
        files = [log.path]
    elif isinstance(log, TableLog):
        patterns = file_patterns(log._config.csv)
        if (agents := log._config.agents) and agents.table:
            patterns.append(agents.table.file)
        files = [file for pattern in patterns for file in files_like(pattern, log.path)]
    else:
        files = storage_files(log.path)
    journals = [journal for file in files if file.suffix == ".db3" for journal in journals_of(file)]
    return [file for file in (*files, *journals) if file.is_file()]


def log_id(log: Log) -> str:
    """A hash of the log's content, whatever its files are called. Empty if it has no files."""
    hashes = _file_hashes(log)
    return digest(sorted(hashes)) if hashes else ""


def distinct_logs(logs: Sequence[Log], known: Iterable[Log] = ()) -> tuple[list[Log], list[Repeat]]:
    """The logs that count, in their order, and the others.

    A log does not count if it repeats an earlier one or one of ``known``, or if it is a part of
    another, as one file of a split bag is.
    """
    everything = [*known, *logs]
    if len(everything) < 2:
        return list(logs), []
    contents = [_file_hashes(log) for log in everything]
    distinct, repeats = [], []
    for index in range(len(everything) - len(logs), len(everything)):
        content = contents[index]
        originals = (
            everything[position]
            for position, other in enumerate(contents)
            if content < other or (content == other and position < index)
        )
        if content and (original := next(originals, None)):
            repeats.append(Repeat(everything[index], original))
        else:
            distinct.append(everything[index])
    return distinct, repeats


def file_hash(file: Path) -> str:
    """SHA-256 of a file. In all but a bag, carriage returns are left out, as a copy may gain them.

    A file is read again only once it has changed.
    """
    info = file.stat()
    return _hash(file.resolve(), (info.st_ino, info.st_size, info.st_ctime_ns))


def _file_hashes(log: Log) -> frozenset[str]:
    return frozenset(map(file_hash, log_files(log)))


@lru_cache(maxsize=1 << 16)
def _hash(file: Path, _version: tuple[int, int, int]) -> str:
    content, is_bag = hashlib.sha256(), bool(storage_files(file))
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_SIZE):
            content.update(block if is_bag else block.replace(b"\r", b""))
    return content.hexdigest()

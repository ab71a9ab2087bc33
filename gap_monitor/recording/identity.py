"""Telling logs apart by their content, so that a copy under another name is the same log."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.lerobot import LeRobotLog, dataset_root
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.io.logs.storage import storage_files
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.utils.files import digest

#: Bytes that are hashed at a time.
_BLOCK_SIZE = 1 << 20
_TABLE_SUFFIXES = (".csv", ".tsv")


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
    elif log.path.is_dir():
        tables = [file for file in log.path.iterdir() if file.suffix.lower() in _TABLE_SUFFIXES]
        files = storage_files(log.path) or sorted(tables)
    else:
        files = [log.path]
    return [file for file in files if file.is_file()]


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


def _file_hashes(log: Log) -> frozenset[str]:
    stats = {file.resolve(): file.stat() for file in log_files(log)}
    return frozenset(_hash(file, info.st_size, info.st_ctime_ns) for file, info in stats.items())


@lru_cache(maxsize=4096)
def _hash(file: Path, _size: int, _changed: int) -> str:
    """SHA-256 of a file. Carriage returns are left out, since copying text may add them."""
    content = hashlib.sha256()
    with file.open("rb") as stream:
        is_binary = bool(storage_files(file))
        while block := stream.read(_BLOCK_SIZE):
            content.update(block if is_binary else block.replace(b"\r", b""))
    return content.hexdigest()

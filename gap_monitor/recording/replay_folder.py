"""``replays/``: keeping the monitor's own files in it whole, and under a size limit."""

import os
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.writer import MCAP0_MAGIC

from gap_monitor.recording.locks import try_lock
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.recording.viewer_topics import LOG_TOPIC
from gap_monitor.utils.errors import InputError

#: The recorder's names: a run's id, and a count. A replay that someone has renamed is theirs.
_NAME = re.compile(r"(\d{8}T\d{6}Z-[0-9a-f]{6})-(\d{5,})\.mcap")
#: The opcode and length in front of every MCAP record.
_RECORD_PREFIX = struct.Struct("<BQ")
#: The end of an MCAP file that has no index and no checksums (https://mcap.dev/spec).
_PLAIN_ENDING = struct.pack("<BQ4xBQ20x", Opcode.DATA_END, 4, Opcode.FOOTER, 20) + MCAP0_MAGIC


@dataclass
class _Replay:
    path: Path
    size: int  # Bytes.

    @cached_property
    def has_alerts(self) -> bool:
        return has_alerts(self.path)


def has_alerts(path: Path) -> bool:
    """Whether a replay holds any alert. A file that a crash left without an index is assumed to."""
    with suppress(Exception), path.open("rb") as stream:  # Damage may raise anything.
        if summary := SeekingReader(stream).get_summary():
            return LOG_TOPIC in (channel.topic for channel in summary.channels.values())
    return True


class ReplayFolder:
    """The replays of the robot ``robot_id`` in the folder ``path``. Methods may raise OSError.

    No other file is counted or deleted: not a user's, not another robot's, not one that is being
    written, and none of ``spare``. With no ``robot_id``, every robot's replays count.
    """

    def __init__(self, path: Path, robot_id: str, spare: Iterable[Path]) -> None:
        self._path, self._robot_id = path, robot_id
        self._spare = {os.path.realpath(file) for file in spare}
        #: By name, in order of age; None for a file that is not ours. Those that appear later are
        #: the newer ones, even if the computer's clock has made their names sort first.
        self._known: dict[str, _Replay | None] = {}

    def prune(self, max_bytes: float) -> list[str]:
        """Delete replays until they fit, and return their names.

        The oldest without alerts go first, and the newest always stays.
        """
        replays = self._list()
        excess = sum(replay.size for replay in replays) - max_bytes
        deleted: list[str] = []
        for spares_alerts in (True, False):
            for replay in replays[:-1]:
                name = replay.path.name
                if excess <= 0:
                    return deleted
                if name not in self._known or (spares_alerts and replay.has_alerts):
                    continue
                del self._known[name]
                excess -= replay.size
                if self._is_ours(replay.path):  # It may have been replaced since it was listed.
                    replay.path.unlink(missing_ok=True)
                    deleted.append(name)
        return deleted

    def mend(self) -> None:
        """Give each replay that a crash cut off a valid end. The caller holds the folder's lock."""
        for path in map(self._path.joinpath, self._names()):
            with suppress(OSError, InputError):
                if self._may_change(path) and not _is_complete(path):
                    _complete(path)

    def _names(self) -> list[str]:
        names = os.listdir(self._path) if self._path.is_dir() else []
        matches = filter(None, map(_NAME.fullmatch, names))
        return [match[0] for match in sorted(matches, key=lambda match: (match[1], int(match[2])))]

    def _list(self) -> list[_Replay]:
        """Our replays, oldest first. Each file is opened only when it is first seen."""
        names = dict.fromkeys(self._names())
        self._known = {name: replay for name, replay in self._known.items() if name in names}
        for path in [self._path / name for name in names if name not in self._known]:
            with suppress(OSError):
                if not self._may_change(path):
                    self._known[path.name] = None
                elif not _is_being_written(path):
                    replay = _Replay(path, path.stat().st_size)
                    self._known[path.name] = replay if self._is_ours(path) else None
        return [replay for replay in self._known.values() if replay]

    def _may_change(self, path: Path) -> bool:
        is_spared = bool(self._spare) and os.path.realpath(path) in self._spare
        return path.is_file() and not path.is_symlink() and not is_spared

    def _is_ours(self, path: Path) -> bool:
        try:
            part = ReplayPart.of(path)
        except InputError:  # A later release wrote it.
            return False
        if part is None:
            return False
        # Replays of version 1 name no robot.
        return not self._robot_id or part.about.get("unit", self._robot_id) == self._robot_id


def _is_being_written(path: Path) -> bool:
    with path.open("rb") as file:
        return not try_lock(file)


def _is_complete(path: Path) -> bool:
    with path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < len(_PLAIN_ENDING):
            return False
        file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
        return file.read() == MCAP0_MAGIC


def _complete(path: Path) -> None:
    """End a cut replay after its last whole record, or delete it if it has only a header."""
    with path.open("r+b") as file:
        if not try_lock(file) or not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
            return
        records, end = _whole_records(file)
        if records <= 1:
            path.unlink()
        elif ReplayPart.of(path):
            file.truncate(end)
            file.seek(end)
            file.write(_PLAIN_ENDING)


def _whole_records(file: IO[bytes]) -> tuple[int, int]:
    """How many records of the data section are whole, and the position at which they end."""
    size, count, end = file.seek(0, os.SEEK_END), 0, len(MCAP0_MAGIC)
    while end + _RECORD_PREFIX.size <= size:
        file.seek(end)
        opcode, length = _RECORD_PREFIX.unpack(file.read(_RECORD_PREFIX.size))
        next_end = end + _RECORD_PREFIX.size + length
        if opcode in (0, Opcode.DATA_END) or next_end > size:  # A power cut can leave zeros.
            break
        count, end = count + 1, next_end
    return count, end

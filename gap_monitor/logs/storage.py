"""Raw messages out of the files that ROS records to, whole or cut short."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zstandard
from mcap import records
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2

from gap_monitor.errors import InputError, one_line

SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
MAX_RECORD = 256 << 20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str
    definition: str = ""  # As .msg or IDL text, where the file has it.
    ros1: bool = False


#: Given the wanted topics, yields topic, receive time, bytes and the share read so far.
Read = Callable[[set[str]], Iterator[tuple[str, int, bytes, float]]]


def in_order(files: list[Path]) -> list[Path]:
    """Sort names so that part 10 follows part 9."""
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.name))


def storage_files(path: Path) -> list[Path]:
    """The storage files of a bag. They describe themselves, so metadata.yaml is not needed."""
    files = list(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in files if file.name.lower().endswith(SUFFIXES)]
    return in_order([f for f in files if f.suffix != ".zstd" or f.with_suffix("") not in files])


def mcap_records(path: Path, notes: list[str]) -> Iterator[tuple[Any, float]]:
    """Each record with the share read, up to where the file is cut or damaged."""
    size = max(1, path.stat().st_size)
    with path.open("rb") as file:
        try:
            reader = StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD)
            for record in reader.records:
                yield record, file.tell() / size
        except Exception:  # What a damaged file raises depends on where the damage lies.
            note = f"{path} is cut short or damaged; read its first {file.tell() / size:.0%}"
            if note not in notes:
                notes.append(note)


@contextmanager
def open_storage(path: Path, notes: list[str]) -> Iterator[tuple[list[Channel], Read]]:
    """The channels of one file, and a function that reads them."""
    with ExitStack() as stack:
        try:
            plain = _unpacked(path, stack) if path.suffix == ".zstd" else path
            opened = _open_indexed(plain, stack)
        except Exception as error:  # rosbags passes on the errors of sqlite, struct and others.
            if path.suffix != ".mcap" or not (opened := _open_streamed(path, notes))[0]:
                raise InputError(f"{path} is no readable bag: {one_line(error)}") from None
        yield opened


def _unpacked(path: Path, stack: ExitStack) -> Path:
    plain = Path(stack.enter_context(tempfile.TemporaryDirectory())) / path.stem
    with path.open("rb") as packed, plain.open("wb") as out:
        zstandard.ZstdDecompressor().copy_stream(packed, out)
    return plain


def _open_indexed(path: Path, stack: ExitStack) -> tuple[list[Channel], Read]:
    ros1 = path.suffix.lower() == ".bag"
    reader: Any = stack.enter_context(rosbag1.Reader(path) if ros1 else rosbag2.Reader(path))
    channels = [Channel(c.topic, c.msgtype, c.msgdef.data, ros1) for c in reader.connections]

    def read(topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
        wanted = [c for c in reader.connections if c.topic in topics]
        total = max(1, sum(c.msgcount for c in wanted))
        try:
            for count, (c, time, raw) in enumerate(reader.messages(wanted) if wanted else ()):
                yield c.topic, time, _plain(bytes(raw)), count / total
        except Exception as error:
            raise InputError(f"{path} is damaged: {one_line(error)}") from None

    return channels, read


def _open_streamed(path: Path, notes: list[str]) -> tuple[list[Channel], Read]:
    schemas: dict[int, Any] = {}
    channels: dict[int, Channel] = {}
    for record, _ in mcap_records(path, notes):
        if isinstance(record, records.Schema):
            schemas[record.id] = record
        elif isinstance(record, records.Channel) and record.schema_id in schemas:
            schema = schemas[record.schema_id]
            text = schema.data.decode(errors="replace")
            channels[record.id] = Channel(record.topic, schema.name, text)

    def read(topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
        wanted = {number: c.topic for number, c in channels.items() if c.topic in topics}
        for record, share in mcap_records(path, notes):
            if isinstance(record, records.Message) and record.channel_id in wanted:
                yield wanted[record.channel_id], record.log_time, _plain(record.data), share

    return list(channels.values()), read


def _plain(raw: bytes) -> bytes:
    """Undo rosbag2's compression of single messages."""
    if not raw.startswith(_ZSTD_MAGIC):
        return raw
    with zstandard.ZstdDecompressor().stream_reader(raw) as stream:
        return stream.read(MAX_RECORD)

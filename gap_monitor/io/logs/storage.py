"""Raw messages out of the files that ROS records to, whole or cut short."""

import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import zstandard
from mcap import records
from mcap.reader import SeekingReader
from rosbags import rosbag1

from gap_monitor.io.logs.mcap_file import indexed_messages, mcap_records
from gap_monitor.io.logs.packed import MAX_RECORD, too_large, unpacked
from gap_monitor.utils.errors import InputError, one_line

SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
#: How many times its size a compressed file may unpack to, once that is over ``MAX_RECORD``.
MAX_GROWTH = 1000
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


@contextmanager
def open_storage(path: Path, notes: list[str]) -> Iterator[tuple[list[Channel], Read]]:
    """The channels of one file, and a function that reads them."""
    with ExitStack() as stack:
        try:
            plain = _unpacked_file(path, stack) if path.suffix.lower() == ".zstd" else path
            if plain.suffix.lower() == ".mcap":
                channels, read = _open_mcap(plain, stack, notes)
            else:
                opener = _open_sqlite if plain.suffix.lower() == ".db3" else _open_ros1
                channels, read = opener(plain, stack)
        except InputError:
            raise
        except Exception as error:  # Those of sqlite, struct, zstandard and others.
            raise InputError(f"{path} is no readable bag: {one_line(error)}") from None
        yield channels, partial(_checked, path, read)


def _checked(path: Path, read: Read, topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
    try:
        for topic, time, raw, share in read(topics):
            if raw.startswith(_ZSTD_MAGIC):  # rosbag2 can compress each message by itself.
                raw = unpacked(raw, "zstd", f"a message of {path}")
            if not 0 <= time < 2**62:
                raise ValueError(f"a message on {topic} has the time {time} ns")
            yield topic, time, raw, share
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged: {one_line(error)}") from None


def _unpacked_file(path: Path, stack: ExitStack) -> Path:
    plain = Path(stack.enter_context(tempfile.TemporaryDirectory())) / path.stem
    most = max(MAX_RECORD, MAX_GROWTH * path.stat().st_size)
    with zstandard.open(path, "rb") as packed, plain.open("wb") as out:
        while piece := packed.read(1 << 20):
            if out.write(piece) and out.tell() > most:
                raise InputError(f"{path} unpacks to over the limit of {MAX_GROWTH} times its size")
    return plain


def _open_ros1(path: Path, stack: ExitStack) -> tuple[list[Channel], Read]:
    reader: Any = stack.enter_context(rosbag1.Reader(path))
    channels = [Channel(c.topic, c.msgtype, c.msgdef.data, True) for c in reader.connections]
    bounded = {
        function: partial(unpacked, compression=name, what=f"a chunk of {path}")
        for name, function in rosbag1.reader.decompressors.items()
    }
    for place, chunk in reader.chunks.items():
        reader.chunks[place] = chunk._replace(decompressor=bounded[chunk.decompressor])

    def read(topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
        wanted = [c for c in reader.connections if c.topic in topics]
        total = max(1, sum(c.msgcount for c in wanted))
        for count, (c, time, raw) in enumerate(reader.messages(wanted) if wanted else ()):
            yield c.topic, time, bytes(raw), count / total

    return channels, read


def _open_sqlite(path: Path, stack: ExitStack) -> tuple[list[Channel], Read]:
    """Only tables are read. A view is a query of the file's own, which may never end."""
    database = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False
    )
    query = stack.enter_context(closing(database)).execute
    if query("SELECT 1 FROM sqlite_master WHERE type = 'view' OR rootpage = 0").fetchone():
        raise ValueError("it has views, triggers or virtual tables, which ROS never writes")
    texts = {}
    if query("PRAGMA table_info(message_definitions)").fetchone():
        texts = dict(
            query("SELECT topic_type, encoded_message_definition FROM message_definitions")
        )
    channels = {
        number: Channel(str(topic), str(kind), str(texts.get(kind) or ""))
        for number, topic, kind in query("SELECT id, name, type FROM topics ORDER BY id")
    }

    def read(topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
        wanted = [number for number, own in channels.items() if own.topic in topics]
        # The + has SQLite follow the index of times, and not sort all the messages first.
        rows = query(
            "SELECT id, topic_id, CAST(timestamp AS INTEGER), "
            f"CASE WHEN length(data) <= {MAX_RECORD} THEN data END FROM messages "
            f"WHERE +topic_id IN ({','.join('?' * len(wanted))}) ORDER BY timestamp",
            wanted,
        )
        (last,) = query("SELECT max(id) FROM messages").fetchone()
        for number, channel, time, raw in rows:
            if raw is None:
                raise too_large(f"a message of {path}")
            yield channels[channel].topic, time, raw, number / max(1, last)

    return list(channels.values()), read


def _open_mcap(path: Path, stack: ExitStack, notes: list[str]) -> tuple[list[Channel], Read]:
    """Through its index, or from the start if a crash has left it without one."""
    file = stack.enter_context(path.open("rb"))
    try:
        summary = SeekingReader(file, record_size_limit=MAX_RECORD).get_summary()
    except Exception:
        summary = None
    channels = {}
    if summary and summary.chunk_indexes and summary.schemas:
        channels = _channels([*summary.schemas.values(), *summary.channels.values()])
    chunks = summary.chunk_indexes if summary and channels else None
    channels = channels or _channels(record for record, _ in mcap_records(path, notes))
    if not channels and not summary:
        raise ValueError("no topic is found in it")

    def read(topics: set[str]) -> Iterator[tuple[str, int, bytes, float]]:
        wanted = {number: c.topic for number, c in channels.items() if c.topic in topics}
        found = (
            indexed_messages(path, file, chunks, wanted) if chunks else mcap_records(path, notes)
        )
        for record, share in found:
            if isinstance(record, records.Message) and record.channel_id in wanted:
                yield wanted[record.channel_id], record.log_time, record.data, share

    return list(channels.values()), read


def _channels(found: Iterable[Any]) -> dict[int, Channel]:
    schemas: dict[int, tuple[str, str]] = {}
    channels = {}
    for record in found:
        if isinstance(record, records.Schema):
            schemas[record.id] = record.name, record.data.decode(errors="replace")
        elif isinstance(record, records.Channel) and record.schema_id in schemas:
            channels[record.id] = Channel(record.topic, *schemas[record.schema_id])
    return channels

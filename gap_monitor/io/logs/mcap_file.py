"""MCAP files, record by record or through their index.

The libraries' readers unpack a chunk to whatever size it grows to, so chunks are opened here.
"""

import heapq
import io
import struct
import zlib
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from typing import IO, Any

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader

from gap_monitor.io.logs.packed import MAX_RECORD, too_large, unpacked
from gap_monitor.utils.errors import InputError

#: Bytes of messages that wait to be put in order, counting what Python adds to each.
MAX_WAITING, _OVERHEAD = 384 << 20, 400
_RECORD, _MESSAGE = struct.Struct("<BQ"), struct.Struct("<HIQQ")


def mcap_records(path: Path, notes: list[str]) -> Iterator[tuple[Any, float]]:
    """Each record with the share read, up to where the file is cut or damaged."""
    size = max(1, path.stat().st_size)
    with path.open("rb") as file:
        try:
            reader = StreamReader(
                file, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD
            )
            for record in reader.records:
                share = file.tell() / size
                for own in _inside(path, record) if isinstance(record, records.Chunk) else [record]:
                    yield own, share
        except InputError:
            raise
        except Exception:  # What a damaged file raises depends on where the damage lies.
            note = f"{path} is cut short or damaged; read its first {file.tell() / size:.0%}"
            if note not in notes:
                notes.append(note)


def indexed_messages(
    path: Path, file: IO[bytes], chunks: list[records.ChunkIndex], channels: Collection[int]
) -> Iterator[tuple[records.Message, float]]:
    """Those of some channels in order of time, each with the share read. Raises on damage."""
    needed = {
        own.chunk_start_offset: own
        for own in sorted(chunks, key=lambda own: (own.message_start_time, own.chunk_start_offset))
        if not own.message_index_offsets or own.message_index_offsets.keys() & channels
    }
    waiting: list[tuple[int, int, records.Message]] = []
    order, held = count(), 0
    for done, index in enumerate([*needed.values(), None]):
        while waiting and (index is None or waiting[0][0] <= index.message_start_time):
            message = heapq.heappop(waiting)[2]
            held -= len(message.data) + _OVERHEAD
            yield message, done / len(needed)
        for own in _inside(path, _chunk_at(path, file, index)) if index else ():
            if isinstance(own, records.Message) and own.channel_id in channels:
                heapq.heappush(waiting, (own.log_time, next(order), own))
                if (held := held + len(own.data) + _OVERHEAD) > MAX_WAITING:
                    raise InputError(
                        f"{path}: chunks of the same time are over the limit of "
                        f"{MAX_WAITING >> 20} MB"
                    )


def _chunk_at(path: Path, file: IO[bytes], index: records.ChunkIndex) -> Any:
    if index.chunk_length > MAX_RECORD:
        raise too_large(f"a chunk of {path}")
    file.seek(index.chunk_start_offset + _RECORD.size)
    return records.Chunk.read(ReadDataStream(io.BytesIO(file.read(index.chunk_length))))


def _inside(path: Path, chunk: records.Chunk) -> Iterator[Any]:
    if chunk.uncompressed_size > MAX_RECORD:
        raise too_large(f"a chunk of {path}")
    content, end = unpacked(chunk.data, chunk.compression, f"a chunk of {path}"), 0
    if len(content) != chunk.uncompressed_size or (
        chunk.uncompressed_crc and chunk.uncompressed_crc != zlib.crc32(content)
    ):
        raise ValueError("a chunk has the wrong size or checksum")
    while end < len(content):
        opcode, length = _RECORD.unpack_from(content, end)
        start, end = end + _RECORD.size, end + _RECORD.size + length
        if end > len(content) or length < (_MESSAGE.size if opcode == Opcode.MESSAGE else 1):
            raise ValueError("a record has the wrong length")
        if opcode == Opcode.MESSAGE:
            channel, sequence, logged, published = _MESSAGE.unpack_from(content, start)
            raw = content[start + _MESSAGE.size : end]
            yield records.Message(channel, logged, raw, published, sequence)
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            kind = records.Schema if opcode == Opcode.SCHEMA else records.Channel
            yield kind.read(ReadDataStream(io.BytesIO(content[start:end])))

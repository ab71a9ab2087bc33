"""MCAP files, through their index or record by record (https://mcap.dev/spec).

The mcap library parses the file's summary and its top-level records. Chunks are opened here, since
the readers of both mcap and rosbags decompress a chunk to whatever size it grows to.
"""

import heapq
import io
import struct
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader
from mcap.summary import Summary

from gap_monitor.io.logs.bag_file import BagChannel, BagFile, BagMessage
from gap_monitor.io.logs.clock_steps import steps_back
from gap_monitor.io.logs.compression import MAX_RECORD_BYTES, decompress, too_large_error
from gap_monitor.utils.errors import InputError

#: The most bytes of messages that may wait to be sorted by time, where chunks overlap in time.
MAX_PENDING_BYTES = 384 << 20
#: Bytes that Python's objects add to each of those messages, roughly.
_MESSAGE_OVERHEAD = 400
#: The opcode and length in front of every record.
_RECORD_PREFIX = struct.Struct("<BQ")
#: The channel, sequence number, log time and publish time in front of a message's data.
_MESSAGE_PREFIX = struct.Struct("<HIQQ")
#: The channel and the length in bytes in front of the entries of a message index.
_INDEX_PREFIX = struct.Struct("<HI")
#: One entry: a message's log time, and its offset in the chunk.
_INDEX_ENTRY = struct.Struct("<QQ")

#: A chunk's offset in the file, and a message's number among that chunk's wanted messages.
_Position = tuple[int, int]
#: How often the recorder's clock was set back before a message, and the message's log time.
_Arrival = tuple[int, int]


class McapFile(BagFile):
    """An MCAP file, read through its index, or from the start if a crash left it without one."""

    def __init__(self, path: Path, resources: ExitStack, notes: list[str]) -> None:
        self.path = self._content_path = path
        self._notes = notes
        self._file = resources.enter_context(path.open("rb"))
        self._channels_by_id: dict[int, BagChannel] = {}
        self._index: list[records.ChunkIndex] = []
        summary = self._read_summary()
        if summary and summary.chunk_indexes:
            self._channels_by_id = _channels(
                [*summary.schemas.values(), *summary.channels.values()]
            )
        if summary and self._channels_by_id:
            self._index = summary.chunk_indexes
        else:
            self._channels_by_id = _channels(record for record, _ in mcap_records(path, notes))
        if not self._channels_by_id and not summary:
            raise ValueError("no topic is found in it")
        self.channels = list(self._channels_by_id.values())

    def _read_summary(self) -> Summary | None:
        try:
            return SeekingReader(self._file, record_size_limit=MAX_RECORD_BYTES).get_summary()
        except Exception:  # What a damaged file raises depends on where the damage lies.
            return None

    def _stored_messages(self, topics: Set[str]) -> Iterator[BagMessage]:
        wanted = {
            channel_id: channel.topic
            for channel_id, channel in self._channels_by_id.items()
            if channel.topic in topics
        }
        if self._index:
            stream = self._indexed_messages(wanted)
        else:
            stream = mcap_records(self._content_path, self._notes)
        for record, progress in stream:
            if isinstance(record, records.Message) and record.channel_id in wanted:
                yield BagMessage(wanted[record.channel_id], record.log_time, record.data, progress)

    def _indexed_messages(
        self, channel_ids: Collection[int]
    ) -> Iterator[tuple[records.McapRecord, float]]:
        """The messages of these channels in order of arrival, with the fraction of chunks read."""
        chunks = _chunks_with(self._index, channel_ids)
        steps = steps_back(entry for chunk in chunks for entry in self._listed(chunk, channel_ids))

        def earliest(chunk: records.ChunkIndex) -> _Arrival:
            return bisect_right(steps, (chunk.chunk_start_offset, 0)), chunk.message_start_time

        pending = _PendingMessages(self.path)
        for done, chunk in enumerate(sorted(chunks, key=earliest)):
            for message in pending.pop_until(earliest(chunk)):
                yield message, done / len(chunks)
            numbers = count()
            for record in _chunk_records(self.path, self._read_chunk(chunk)):
                if isinstance(record, records.Message) and record.channel_id in channel_ids:
                    position = chunk.chunk_start_offset, next(numbers)
                    pending.push((bisect_right(steps, position), record.log_time), record)
        for message in pending.pop_until((len(steps) + 1, 0)):
            yield message, 1.0

    def _listed(
        self, chunk: records.ChunkIndex, channel_ids: Collection[int]
    ) -> list[tuple[_Position, int, int]]:
        """The position, channel and log time of a chunk's wanted messages, in the file's order.

        They come from the message indexes, so the chunk is not decompressed.
        """
        entries: list[tuple[int, int, int]] = []
        for channel_id in chunk.message_index_offsets.keys() & channel_ids:
            self._file.seek(chunk.message_index_offsets[channel_id] + _RECORD_PREFIX.size)
            _, length = _INDEX_PREFIX.unpack(self._file.read(_INDEX_PREFIX.size))
            if (len(entries) + length // _INDEX_ENTRY.size) * _MESSAGE_OVERHEAD > MAX_PENDING_BYTES:
                raise _too_many_messages_error(self.path)
            listed = _INDEX_ENTRY.iter_unpack(self._file.read(length))
            entries += [(offset, channel_id, time) for time, offset in listed]
        return [
            ((chunk.chunk_start_offset, number), channel_id, time)
            for number, (_, channel_id, time) in enumerate(sorted(entries))
        ]

    def _read_chunk(self, index: records.ChunkIndex) -> records.Chunk:
        if index.chunk_length > MAX_RECORD_BYTES:
            raise too_large_error(f"a chunk of {self.path}")
        self._file.seek(index.chunk_start_offset + _RECORD_PREFIX.size)
        chunk: records.Chunk = records.Chunk.read(_stream_of(self._file.read(index.chunk_length)))
        return chunk


class _PendingMessages:
    """A priority queue by arrival, of bounded size. Equal times keep their order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._heap: list[tuple[_Arrival, int, records.Message]] = []
        self._numbers = count()
        self._bytes = 0

    def push(self, arrival: _Arrival, message: records.Message) -> None:
        heapq.heappush(self._heap, (arrival, next(self._numbers), message))
        self._bytes += len(message.data) + _MESSAGE_OVERHEAD
        if self._bytes > MAX_PENDING_BYTES:
            raise _too_many_messages_error(self._path)

    def pop_until(self, arrival: _Arrival) -> Iterator[records.Message]:
        while self._heap and self._heap[0][0] <= arrival:
            _, _, message = heapq.heappop(self._heap)
            self._bytes -= len(message.data) + _MESSAGE_OVERHEAD
            yield message


def _too_many_messages_error(path: Path) -> InputError:
    limit = f"the limit of {MAX_PENDING_BYTES >> 20} MB"
    return InputError(f"{path}: chunks of the same time are over {limit}")


def mcap_records(path: Path, notes: list[str]) -> Iterator[tuple[records.McapRecord, float]]:
    """Each record of the file with the fraction of the file read. Chunks are unpacked.

    A file that is cut short or damaged is read up to the damage, and ``notes`` gets a line.
    """
    size = max(1, path.stat().st_size)
    with path.open("rb") as file:
        try:
            reader = StreamReader(
                file, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES
            )
            for record in reader.records:
                progress = file.tell() / size
                if isinstance(record, records.Chunk):
                    for inner in _chunk_records(path, record):
                        yield inner, progress
                else:
                    yield record, progress
        except InputError:
            raise
        except Exception:  # What a damaged file raises depends on where the damage lies.
            note = f"{path} is cut short or damaged; read its first {file.tell() / size:.0%}"
            if note not in notes:
                notes.append(note)


def _channels(stream: Iterable[records.McapRecord]) -> dict[int, BagChannel]:
    """The channels among these records, by id. A channel's schema must come before it."""
    schemas: dict[int, records.Schema] = {}
    channels = {}
    for record in stream:
        if isinstance(record, records.Schema):
            schemas[record.id] = record
        elif isinstance(record, records.Channel) and record.schema_id in schemas:
            schema = schemas[record.schema_id]
            definition = schema.data.decode(errors="replace")
            channels[record.id] = BagChannel(record.topic, schema.name, definition)
    return channels


def _chunks_with(
    index: list[records.ChunkIndex], channel_ids: Collection[int]
) -> list[records.ChunkIndex]:
    """The chunks that may hold these channels, in the file's order, and each only once."""
    by_offset = {
        chunk.chunk_start_offset: chunk
        for chunk in sorted(index, key=lambda c: c.chunk_start_offset)
        if not chunk.message_index_offsets or chunk.message_index_offsets.keys() & channel_ids
    }
    return list(by_offset.values())


def _chunk_records(path: Path, chunk: records.Chunk) -> Iterator[records.McapRecord]:
    """The messages, schemas and channels in a chunk. Raises on damage.

    Messages are unpacked with ``struct``: mcap's ``StreamReader`` takes nearly four times as long.
    """
    content = _chunk_content(path, chunk)
    end = 0
    while end < len(content):
        opcode, length = _RECORD_PREFIX.unpack_from(content, end)
        start = end + _RECORD_PREFIX.size
        end = start + length
        min_length = _MESSAGE_PREFIX.size if opcode == Opcode.MESSAGE else 1
        if end > len(content) or length < min_length:
            raise ValueError("a record has the wrong length")
        if opcode == Opcode.MESSAGE:
            channel_id, sequence, logged, published = _MESSAGE_PREFIX.unpack_from(content, start)
            raw = content[start + _MESSAGE_PREFIX.size : end]
            yield records.Message(channel_id, logged, raw, published, sequence)
        elif opcode == Opcode.SCHEMA:
            yield records.Schema.read(_stream_of(content[start:end]))
        elif opcode == Opcode.CHANNEL:
            yield records.Channel.read(_stream_of(content[start:end]))


def _chunk_content(path: Path, chunk: records.Chunk) -> bytes:
    what = f"a chunk of {path}"
    if chunk.uncompressed_size > MAX_RECORD_BYTES:
        raise too_large_error(what)
    content = decompress(chunk.data, chunk.compression, what)
    checksum = chunk.uncompressed_crc  # Zero if the writer computed none.
    if len(content) != chunk.uncompressed_size or (checksum and checksum != zlib.crc32(content)):
        raise ValueError("a chunk has the wrong size or checksum")
    return content


def _stream_of(content: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(content))

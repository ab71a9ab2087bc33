"""ROS 1 ``.bag`` files, read with rosbags."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rosbags import rosbag1
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import IndexData

from gap_monitor.io.logs.bag_file import BagChannel, BagFile, BagMessage
from gap_monitor.io.logs.clock_steps import steps_back
from gap_monitor.io.logs.compression import decompress


class Ros1File(BagFile):
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self._reader = resources.enter_context(rosbag1.Reader(path))
        self.channels = [
            BagChannel(connection.topic, connection.msgtype, connection.msgdef.data, ros1=True)
            for connection in self._reader.connections
        ]
        self._bound_decompression()

    def _bound_decompression(self) -> None:
        """Replace the decompressor of each chunk, since rosbags sets no limit on the result."""
        bounded = {
            unbounded: partial(decompress, compression=name, what=f"a chunk of {self.path}")
            for name, unbounded in rosbag1.reader.decompressors.items()
        }
        chunks = self._reader.chunks
        for offset, chunk in chunks.items():
            chunks[offset] = chunk._replace(decompressor=bounded[chunk.decompressor])

    def _stored_messages(self, topics: Set[str]) -> Iterator[BagMessage]:
        wanted = [each for each in self._reader.connections if each.topic in topics]
        if not wanted:  # rosbags would take an empty list to mean all topics.
            return
        total = max(1, sum(connection.msgcount for connection in wanted))
        for done, (connection, time, raw) in enumerate(self._in_order_of_arrival(wanted)):
            yield BagMessage(connection.topic, time, bytes(raw), done / total)

    def _in_order_of_arrival(
        self, wanted: list[Connection]
    ) -> Iterator[tuple[Connection, int, bytes]]:
        """Have rosbags sort each stretch between two steps back of the clock by itself."""
        reader, indexes = self._reader, self._reader.indexes
        in_file_order = sorted(
            ((entry.chunk_pos, entry.offset), connection.id, entry.time)
            for connection in wanted
            for entry in indexes[connection.id]
        )
        steps = steps_back(in_file_order)
        stretches = [defaultdict[int, list[IndexData]](list) for _ in range(len(steps) + 1)]
        for connection in wanted:
            for entry in indexes[connection.id]:
                stretch = bisect_right(steps, (entry.chunk_pos, entry.offset))
                stretches[stretch][connection.id].append(entry)
        try:
            for stretch_indexes in stretches:
                reader.indexes = stretch_indexes
                yield from reader.messages(wanted)
        finally:
            reader.indexes = indexes

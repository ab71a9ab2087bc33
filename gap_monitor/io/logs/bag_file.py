"""The interface shared by the file formats of ROS bags: MCAP, SQLite and ROS 1."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.logs.base import MAX_TIME
from gap_monitor.io.logs.compression import ZSTD_MAGIC, decompress
from gap_monitor.utils.errors import InputError, one_line


@dataclass(frozen=True)
class BagChannel:
    topic: str
    type: str
    definition: str = ""  # The type's definition as .msg or IDL text, if the file has it.
    ros1: bool = False  # Its messages are serialized as in ROS 1, and not as CDR.


class BagMessage(NamedTuple):
    topic: str
    time: int  # ns; when it was recorded.
    raw: bytes
    progress: float  # The share of its file that has been read.


class BagFile(ABC):
    """One open file of a bag. ``storage.open_bag_file`` picks the subclass."""

    path: Path  # The path that the user gave, even if a decompressed copy is read.
    channels: list[BagChannel]

    def messages(self, topics: Set[str]) -> Iterator[BagMessage]:
        """The messages on ``topics``, decompressed. Raises ``InputError`` on damage."""
        try:
            for message in self._stored_messages(topics):
                if message.raw.startswith(ZSTD_MAGIC):  # rosbag2 can compress single messages.
                    raw = decompress(message.raw, "zstd", f"a message of {self.path}")
                    message = message._replace(raw=raw)
                if not 0 <= message.time < MAX_TIME:
                    raise ValueError(f"a message on {message.topic} has the time {message.time} ns")
                yield message
        except InputError:
            raise
        except Exception as error:  # sqlite, struct, zstandard and others each raise their own.
            raise InputError(f"{self.path} is damaged: {one_line(error)}") from None

    @abstractmethod
    def _stored_messages(self, topics: Set[str]) -> Iterator[BagMessage]:
        """The messages on ``topics``, as stored in the file. Damage may raise any exception."""

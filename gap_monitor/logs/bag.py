"""Bags: a rosbag2 folder, or one .mcap, .db3 or ROS 1 .bag file."""

from collections.abc import Iterator

from rosbags.serde import SerdeError

from gap_monitor.errors import InputError, unknown
from gap_monitor.logs.base import Message
from gap_monitor.logs.message_log import CLOCK, MessageLog
from gap_monitor.logs.storage import Channel, open_storage, storage_files
from gap_monitor.streams.messages import CLOCK_TOPIC, typestore


class BagLog(MessageLog):
    """Only the config's topics are read, so other topics' types need not be known."""

    def _read(self) -> Iterator[Message]:
        files = storage_files(self.path)
        channels: dict[str, Channel] = {}
        for file in files:
            with open_storage(file, self.notes) as (own, _):
                channels.update({channel.topic: channel for channel in own})
        sources = self._match(channels)
        for done, file in enumerate(files):
            with open_storage(file, self.notes) as (_, read):
                for topic, time, raw, share in read(set(sources)):
                    self.progress = (done + share) / len(files)
                    yield Message(sources[topic], time, _as_cdr(raw, channels[topic]))

    def _match(self, channels: dict[str, Channel]) -> dict[str, int]:
        """The source for each wanted topic of the bag. A relative name fits any one namespace."""
        found = {CLOCK_TOPIC: CLOCK} if CLOCK_TOPIC in channels else {}
        for index, source in enumerate(self._config.sources):
            name = "/" + source.topic.lstrip("/")
            fits = [topic for topic in channels if "/" + topic.lstrip("/") == name]
            if not fits and not source.topic.startswith("/"):
                longer = [f"/{s.topic}" for s in self._config.sources if len(s.topic) >= len(name)]
                fits = [t for t in channels if t.endswith(name) and not t.endswith(tuple(longer))]
            if len(fits) > 1:
                raise InputError(f"{self.path}: {source.topic!r} could be {' or '.join(fits)}")
            if not fits:
                if source.GROUP == "goal":
                    self.notes.append(f"{self.path} has no {source.topic}")
                    continue
                raise InputError(f"{self.path}: {unknown('topic', source.topic, sorted(channels))}")
            if channels[fits[0]].type != source.type:
                raise InputError(
                    f"{self.path}: {fits[0]} is a {channels[fits[0]].type}, "
                    f"but {source.GROUP}.type says {source.type}"
                )
            found[fits[0]] = index
        return found


def _as_cdr(raw: bytes, channel: Channel) -> bytes:
    if not channel.ros1:
        return raw
    try:
        return bytes(typestore().ros1_to_cdr(raw, channel.type))
    except (SerdeError, AssertionError):
        return raw  # The decoder will report it.

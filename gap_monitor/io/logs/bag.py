"""Bags: a rosbag2 folder, or one .mcap, .db3 or ROS 1 .bag file."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from gap_monitor.config.presets import STRING
from gap_monitor.io.logs.base import Message
from gap_monitor.io.logs.message_log import CLOCK, MessageLog
from gap_monitor.io.logs.ros1 import from_ros1
from gap_monitor.io.logs.storage import Channel, open_storage, storage_files
from gap_monitor.io.messages.cdr import BadMessageError, Shape
from gap_monitor.io.messages.codec import CLOCK_TOPIC
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.utils.errors import InputError, MismatchError, unknown


class BagLog(MessageLog):
    """Only the config's topics are read, so other topics' types need not be known."""

    def _read(self) -> Iterator[Message]:
        files = storage_files(self.path)
        channels = channels_of(files, self.notes)
        sources = self._match(channels)
        used = [channels[topic] for topic in sources]
        self._intake.define({channel.type: channel.definition for channel in used})
        for codec in self._intake.codecs:
            if any(codec.index in own for own in sources.values()):
                codec.check_paths()
        store = ros1_store(used)
        for done, file in enumerate(files):
            with open_storage(file, self.notes) as (_, read):
                for topic, time, raw, share in read(set(sources)):
                    self.progress = (done + share) / len(files)
                    raw = as_cdr(raw, channels[topic], store)
                    for source in sources[topic]:
                        yield Message(source, time, raw)

    def _match(self, channels: dict[str, Channel]) -> dict[str, list[int]]:
        """The sources that read each wanted topic of the bag."""
        found = {CLOCK_TOPIC: [CLOCK]} if CLOCK_TOPIC in channels else {}
        wanted = [source.topic for source in self._config.sources]
        for index, source in enumerate(self._config.sources):
            topic = _find(self.path, source.topic, channels, wanted)
            if topic is None:
                if (
                    source.GROUP in ("state", "command")
                    and getattr(source, "body", "base") == "base"
                ):
                    problem = unknown("topic", source.topic, sorted(channels))
                    raise MismatchError(f"{self.path}: {problem}")
                self.notes.append(f"{self.path} has no {source.topic}")
            elif channels[topic].type != source.type:
                raise MismatchError(
                    f"{self.path}: {topic} is a {channels[topic].type}, "
                    f"but {source.GROUP}.type says {source.type}"
                )
            else:
                found.setdefault(topic, []).append(index)
        settings, self._sensors = self._config.perception, ()
        for index, (name, kind) in enumerate(settings.topics.items(), len(wanted)):
            topic = _find(self.path, name, channels, self._topics)
            is_sensor = any(sensor.topic == name for sensor in settings.sensors)
            if topic is None:
                self.notes += [f"{self.path} has no {name}"] * is_sensor
            elif channels[topic].type != kind:
                raise MismatchError(
                    f"{self.path}: {topic} is a {channels[topic].type}, but the config needs {kind}"
                )
            else:
                found.setdefault(topic, []).append(index)
                self._sensors += (name,) * is_sensor
        return found


def description_in(path: Path, topic: str) -> str | None:
    """The first text on a bag's topic, such as ``robot_description``."""
    for file in storage_files(path):
        with open_storage(file, []) as (channels, read):
            texts = {channel.topic: channel for channel in channels if channel.type == STRING}
            if found := _find(path, topic, texts, ()):
                for _, _, raw, _ in read({found}):
                    return text_of(as_cdr(raw, texts[found], ros1_store([texts[found]])), topic)
    return None


def text_of(raw: bytes, topic: str) -> str:
    try:
        return Shape(raw, STRING, Definitions(), ["data"]).texts["data"]
    except BadMessageError as error:
        raise InputError(f"{topic} holds {error}") from None


def channels_of(files: Sequence[Path], notes: list[str]) -> dict[str, Channel]:
    channels: dict[str, Channel] = {}
    for file in files:
        with open_storage(file, notes) as (own, _):
            channels.update({channel.topic: channel for channel in own})
    return channels


def _find(path: Path, topic: str, there: Collection[str], others: Sequence[str]) -> str | None:
    """A relative name fits any one namespace, unless that is one of the ``others``."""
    name = "/" + topic.lstrip("/")
    fits = [own for own in there if "/" + own.lstrip("/") == name]
    if not fits and not topic.startswith("/"):
        longer = tuple(f"/{other}" for other in others if len(other) >= len(name))
        fits = [own for own in there if own.endswith(name) and not own.endswith(longer)]
    if len(fits) > 1:
        raise InputError(f"{path}: {topic!r} could be {' or '.join(fits)}")
    return fits[0] if fits else None


def ros1_store(channels: Sequence[Channel]) -> Definitions:
    """The types that ``as_cdr`` needs for these channels."""
    return Definitions((), {channel.type: channel.definition for channel in channels})


def as_cdr(raw: bytes, channel: Channel, store: Definitions) -> bytes:
    return from_ros1(raw, channel.type, store) if channel.ros1 else raw

"""Bags: a rosbag2 folder, or one .mcap, .db3 or ROS 1 .bag file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from gap_monitor.config.presets import STRING
from gap_monitor.config.sources import SourceConfig
from gap_monitor.io.logs.bag_file import BagChannel
from gap_monitor.io.logs.base import LoggedMessage
from gap_monitor.io.logs.message_log import CLOCK_SOURCE, MessageLog
from gap_monitor.io.logs.storage import channels_of, open_bag_file, storage_files
from gap_monitor.io.messages.cdr import BadMessageError, FieldMap
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.messages.ros1 import ros1_to_cdr
from gap_monitor.io.messages.stamps import CLOCK_TOPIC
from gap_monitor.utils.errors import InputError, MismatchError, unknown


class BagLog(MessageLog):
    """A log in a ROS bag. Only the config's topics are read, so other types need not be known."""

    def _read(self) -> Iterator[LoggedMessage]:
        files = storage_files(self.path)
        channels = channels_of(files, self.notes)
        sources_of = self._sources_by_topic(channels)
        used_channels = [channels[topic] for topic in sources_of]
        self._intake.use_schemas(_schemas(used_channels))
        for codec in self._intake.codecs:
            if any(codec.index in sources for sources in sources_of.values()):
                codec.check_paths()
        definitions = definitions_of(used_channels)
        for done, file in enumerate(files):
            with open_bag_file(file, self.notes) as bag_file:
                for topic, time, raw, progress in bag_file.messages(sources_of.keys()):
                    self.progress = (done + progress) / len(files)
                    cdr = as_cdr(raw, channels[topic], definitions)
                    for source in sources_of[topic]:
                        yield LoggedMessage(source, time, cdr)

    def _sources_by_topic(self, channels: dict[str, BagChannel]) -> dict[str, list[int]]:
        """For each topic of the bag that is wanted, the numbers of the sources that read it."""
        sources_of = defaultdict(list)
        if CLOCK_TOPIC in channels:
            sources_of[CLOCK_TOPIC].append(CLOCK_SOURCE)
        sources, perception = self._config.sources, self._config.perception
        for index, source in enumerate(sources):
            if topic := self._match_source(source, channels):
                sources_of[topic].append(index)
        sensors = {sensor.topic for sensor in perception.sensors}
        present = []
        others = self._config.logged_topics[len(sources) :]
        for index, (name, type_name) in enumerate(others, len(sources)):
            if topic := self._match_optional(name, type_name, channels):
                sources_of[topic].append(index)
                present.append(name)
            elif name in sensors or (name, type_name) in self._config.agent_topics:
                self.notes.append(f"{self.path} has no {name}")
        self._sensor_topics = tuple(name for name in present if name in sensors)
        return dict(sources_of)

    def _match_source(self, source: SourceConfig, channels: dict[str, BagChannel]) -> str | None:
        """The bag's name for a source's topic; None if the bag lacks an optional topic.

        Only the robot's own state and its commands are required.
        """
        config_topics = [other.topic for other in self._config.sources]
        topic = _find_topic(self.path, source.topic, channels, config_topics)
        if topic is None:
            if source.GROUP in ("state", "command") and getattr(source, "body", "base") == "base":
                problem = unknown("topic", source.topic, sorted(channels))
                raise MismatchError(f"{self.path}: {problem}")
            self.notes.append(f"{self.path} has no {source.topic}")
        elif channels[topic].type != source.type:
            raise MismatchError(
                f"{self.path}: {topic} is a {channels[topic].type}, "
                f"but {source.GROUP}.type says {source.type}"
            )
        return topic

    def _match_optional(
        self, name: str, type_name: str, channels: dict[str, BagChannel]
    ) -> str | None:
        topic = _find_topic(self.path, name, channels, self._topics)
        if topic is not None and channels[topic].type != type_name:
            raise MismatchError(
                f"{self.path}: {topic} is a {channels[topic].type}, "
                f"but the config needs {type_name}"
            )
        return topic


def description_in(path: Path, topic: str) -> str | None:
    """The first string on a bag's topic, such as ``robot_description``."""
    for file in storage_files(path):
        with open_bag_file(file, []) as bag_file:
            channels = {each.topic: each for each in bag_file.channels if each.type == STRING}
            bag_topic = _find_topic(path, topic, channels, config_topics=())
            if bag_topic and (message := next(bag_file.messages({bag_topic}), None)):
                channel = channels[bag_topic]
                return _string_in(as_cdr(message.raw, channel, definitions_of([channel])), topic)
    return None


def definitions_of(channels: Iterable[BagChannel]) -> Definitions:
    """The types of these channels, as the bag defines them."""
    return Definitions(schemas=_schemas(channels))


def as_cdr(raw: bytes, channel: BagChannel, definitions: Definitions) -> bytes:
    """A message of the channel as ROS 2 serializes it."""
    return ros1_to_cdr(raw, channel.type, definitions) if channel.ros1 else raw


def _schemas(channels: Iterable[BagChannel]) -> dict[str, str]:
    return {channel.type: channel.definition for channel in channels}


def _string_in(raw: bytes, topic: str) -> str:
    try:
        return FieldMap(raw, STRING, Definitions(), ["data"]).texts["data"]
    except BadMessageError as error:
        raise InputError(f"{topic} holds {error}") from None


def _find_topic(
    path: Path, topic: str, bag_topics: Collection[str], config_topics: Sequence[str]
) -> str | None:
    """The bag's name for a topic of the config.

    A relative name fits any one namespace, but not a topic that the config names more fully:
    ``odom`` does not fit ``/robot/wheel/odom`` if the config also has ``wheel/odom``.
    """
    absolute = "/" + topic.lstrip("/")
    matches = [name for name in bag_topics if "/" + name.lstrip("/") == absolute]
    if not matches and not topic.startswith("/"):
        longer = tuple(f"/{other}" for other in config_topics if len(other) >= len(absolute))
        matches = [
            name for name in bag_topics if name.endswith(absolute) and not name.endswith(longer)
        ]
    if len(matches) > 1:
        raise InputError(f"{path}: {topic!r} could be {' or '.join(matches)}")
    return matches[0] if matches else None

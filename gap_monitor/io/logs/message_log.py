"""Logs that consist of serialized messages."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import Log, Message
from gap_monitor.io.messages.codec import first_stamp
from gap_monitor.signals.frame import Frame, Sample, SensorMessage
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND

#: The source of ``/clock`` messages.
CLOCK = -1
#: Sensor messages that are kept for the next frame.
MOST_SENSED = 200


class MessageLog(Log):
    def __init__(self, path: Path, config: Config, layout: Layout) -> None:
        super().__init__(path, config, layout)
        self._topics = [*(source.topic for source in config.sources), *config.perception.topics]
        self._sensors: tuple[str, ...] = ()  # Those that the log has.
        self._sensed: deque[SensorMessage] = deque(maxlen=MOST_SENSED)
        self._mounts: deque[SensorMessage] = deque(maxlen=MOST_SENSED)

    def frames(self) -> Iterator[Frame]:
        for frame in super().frames():
            messages = (*self._mounts, *self._sensed)
            self._mounts.clear()
            self._sensed.clear()
            if self._sensors or messages:
                yield replace(frame, sensor_topics=self._sensors, sensor_messages=messages)
            else:
                yield frame

    @abstractmethod
    def _read(self) -> Iterator[Message]:
        """Every message of a source or the clock, in order of arrival."""

    def samples(self) -> Iterator[Sample]:
        arrived, previous, timeline = 0, None, self._intake.aligner.timeline
        sources, static = len(self._config.sources), f"{self._config.perception.tf}_static"
        for source, time, raw in self._read():
            if source >= sources:
                sensed = SensorMessage(self._topics[source], timeline.on_robot_clock(time), raw)
                (self._mounts if sensed.topic == static else self._sensed).append(sensed)
                continue
            arrived += max(0, time - (time if previous is None else previous))
            previous = time
            if source == CLOCK and len(raw) >= 12:
                timeline.set_simulated_time(first_stamp(raw))
            elif source != CLOCK and (sample := self._intake.decode(source, raw, time, arrived)):
                yield sample

    def messages(self) -> Iterator[Message]:
        firsts = {self._topics.index(topic) for topic in self._topics}
        return (message for message in self._read() if message.source in firsts)


class StreamLog(MessageLog):
    """Topic, time and bytes of messages from this process, expected to last ``seconds``."""

    def __init__(
        self,
        stream: Iterable[tuple[str, int, bytes]],
        seconds: float,
        config: Config,
        layout: Layout,
    ) -> None:
        super().__init__(Path(config.name), config, layout)
        self._stream, self._seconds = stream, seconds
        self._sensors = tuple(sensor.topic for sensor in config.perception.sensors)

    def _read(self) -> Iterator[Message]:
        topics, first = self._topics, None
        for topic, time, raw in self._stream:
            first = time if first is None else first
            self.progress = (time - first) / SECOND / self._seconds
            yield from (Message(i, time, raw) for i, own in enumerate(topics) if own == topic)

"""Logs that consist of serialized messages."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import Log, LoggedMessage
from gap_monitor.io.logs.clock_steps import SteadyClock
from gap_monitor.io.messages.stamps import STAMP_END, first_stamp
from gap_monitor.signals.frame import Frame, Sample, SensorMessage
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND

#: The source number of ``/clock`` messages.
CLOCK_SOURCE = -1
#: The most sensor messages that wait for the next frame. This bounds the memory while the state is
#: silent.
MAX_SENSOR_MESSAGES = 200


class MessageLog(Log):
    """A log of serialized messages, such as a bag.

    The sources' messages are decoded into samples. Perception's messages are attached, undecoded,
    to the next frame.
    """

    def __init__(self, path: Path, config: Config, layout: Layout) -> None:
        super().__init__(path, config, layout)
        #: The topic of each source number, as in ``LoggedMessage.source``.
        self._topics = [topic for topic, _ in config.logged_topics]
        self._sensor_topics: tuple[str, ...] = ()  # The sensors' topics that the log has.
        self._sensor_messages: deque[SensorMessage] = deque(maxlen=MAX_SENSOR_MESSAGES)
        # Static transforms come only once, so they have a queue that other messages cannot fill.
        self._static_transforms: deque[SensorMessage] = deque(maxlen=MAX_SENSOR_MESSAGES)
        self._static_topic = f"{config.perception.tf}_static"

    @abstractmethod
    def _read(self) -> Iterator[LoggedMessage]:
        """Every message of the config's topics and of the clock, in order of arrival."""

    def samples(self) -> Iterator[Sample]:
        source_count = len(self._config.sources)
        first_of_perception = source_count + len(self._config.agent_topics)
        clock = SteadyClock(start=0)
        for source, time, raw in self._read():
            if source >= first_of_perception:
                self._hold_for_next_frame(self._topics[source], time, raw)
                continue
            if source >= source_count:
                self._intake.push_agents(source - source_count, raw, time)
                continue
            arrived = clock.advance(time)
            if source == CLOCK_SOURCE:
                if len(raw) >= STAMP_END:
                    self._intake.aligner.timeline.set_simulated_time(first_stamp(raw))
            elif sample := self._intake.decode(source, raw, time, arrived):
                yield sample

    def messages(self) -> Iterator[LoggedMessage]:
        """The log's messages, each only once even if its topic serves several sources.

        Their times are steady, so that a player need not wait out a jump of the recorder's clock.
        """
        first_of_topic = {self._topics.index(topic) for topic in self._topics}
        clock = None
        for message in self._read():
            if message.source in first_of_topic:
                clock = clock or SteadyClock(start=message.time)
                yield message._replace(time=clock.advance(message.time))

    def frames(self) -> Iterator[Frame]:
        for frame in super().frames():
            messages = (*self._static_transforms, *self._sensor_messages)
            self._static_transforms.clear()
            self._sensor_messages.clear()
            if self._sensor_topics or messages:
                yield replace(frame, sensor_topics=self._sensor_topics, sensor_messages=messages)
            else:
                yield frame

    def _hold_for_next_frame(self, topic: str, time: int, raw: bytes) -> None:
        message = SensorMessage(topic, self._intake.aligner.timeline.on_robot_clock(time), raw)
        if topic == self._static_topic:
            self._static_transforms.append(message)
        else:
            self._sensor_messages.append(message)


class StreamLog(MessageLog):
    """Messages from this process, such as a demo robot's, expected to last ``seconds``.

    ``stream`` gives the topic, the time in ns and the bytes of each message.
    """

    def __init__(
        self,
        stream: Iterable[tuple[str, int, bytes]],
        seconds: float,
        config: Config,
        layout: Layout,
    ) -> None:
        super().__init__(Path(config.name), config, layout)
        self._stream = stream
        self._seconds = seconds
        self._sensor_topics = tuple(sensor.topic for sensor in config.perception.sensors)

    def _read(self) -> Iterator[LoggedMessage]:
        start = None
        for topic, time, raw in self._stream:
            if start is None:
                start = time
            self.progress = (time - start) / SECOND / self._seconds
            for source, source_topic in enumerate(self._topics):
                if source_topic == topic:
                    yield LoggedMessage(source, time, raw)

"""Logs that consist of serialized messages."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

from gap_monitor.config.schema import Config
from gap_monitor.logs.base import Log, Message
from gap_monitor.streams.frame import SECOND, Layout, Sample
from gap_monitor.streams.messages import first_stamp

#: The source of ``/clock`` messages.
CLOCK = -1


class MessageLog(Log):
    @abstractmethod
    def _read(self) -> Iterator[Message]:
        """Every message of a source or the clock, in order of arrival."""

    def samples(self) -> Iterator[Sample]:
        arrived, previous = 0, None
        for source, time, raw in self._read():
            arrived += max(0, time - (time if previous is None else previous))
            previous = time
            if source == CLOCK and len(raw) >= 12:
                self._intake.aligner.timeline.set_simulated_time(first_stamp(raw))
            elif source != CLOCK and (sample := self._intake.decode(source, raw, time, arrived)):
                yield sample

    def messages(self) -> Iterator[Message]:
        topics = [source.topic for source in self._config.sources]
        firsts = {topics.index(topic) for topic in topics}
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

    def _read(self) -> Iterator[Message]:
        topics = [source.topic for source in self._config.sources]
        first = None
        for topic, time, raw in self._stream:
            first = time if first is None else first
            self.progress = (time - first) / SECOND / self._seconds
            yield from (Message(i, time, raw) for i, own in enumerate(topics) if own == topic)

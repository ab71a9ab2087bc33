"""What every kind of log offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gap_monitor.config.schema import Config
from gap_monitor.io.sync.intake import Intake
from gap_monitor.signals.frame import Frame, Sample
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, MismatchError


class Message(NamedTuple):
    """A serialized message for one source, and when it was sent, in ns.

    Perception's topics are numbered after the sources.
    """

    source: int
    time: int
    raw: bytes


class Log(ABC):
    """A recording, read once from start to end in constant memory."""

    def __init__(self, path: Path, config: Config, layout: Layout) -> None:
        self.path = path
        self.progress = 0.0  # The share read so far.
        self.notes: list[str] = []  # What was passed over, for the user to know.
        self._config = config
        self._layout = layout
        self._intake = Intake(config, layout)

    @abstractmethod
    def samples(self) -> Iterator[Sample]:
        """The content, in order of arrival."""

    def messages(self) -> Iterator[Message]:
        """The content as messages on the config's topics."""
        topics = [source.topic for source in self._config.sources]
        for sample in self.samples():
            if topics.count(topics[sample.source]) > 1:
                raise InputError(
                    f"{topics[sample.source]} serves twice, so only a bag can be played"
                )
            # A stamp of zero would mean "none".
            stamp = sample.stamp % (2**30 * 10**9) + 1
            raw = self._intake.codecs[sample.source].encode(sample, stamp)
            if raw is not None:
                yield Message(sample.source, sample.arrived, raw)

    def frames(self) -> Iterator[Frame]:
        """The frames that the node would have made of the content."""
        empty = True
        for frame in self._align(self.samples()):
            empty = False
            yield frame
        if empty:
            raise MismatchError(f"{self.path} has {self._intake.why_waiting()}")

    def _align(self, samples: Iterable[Sample]) -> Iterator[Frame]:
        aligner, now = self._intake.aligner, None
        for sample in samples:
            if now is not None and sample.arrived > now:
                yield from aligner.poll(now)
                if now < aligner.silent_at < sample.arrived:
                    yield from aligner.poll(aligner.silent_at)
            now = sample.arrived
            aligner.push(sample)
        yield from aligner.finish()

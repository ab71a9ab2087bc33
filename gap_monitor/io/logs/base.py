"""What every kind of log offers. A new format subclasses ``Log`` and gives ``samples``."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gap_monitor.config.schema import Config
from gap_monitor.io.agents.encoder import encode_sighting
from gap_monitor.io.sync.intake import Intake
from gap_monitor.signals.frame import Frame, Sample
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError, MismatchError

#: A log's times must be below this many ns, so that the difference of two still fits an int64.
MAX_TIME = 2**62
#: The stamps of played messages wrap around at this many ns, so that their seconds fit an int32.
_STAMP_RANGE = 2**30 * SECOND


class LoggedMessage(NamedTuple):
    """A serialized message of one source."""

    source: int  # Its position in ``Config.logged_topics``.
    time: int  # ns; when it was sent.
    raw: bytes


class Log(ABC):
    """A recording, read once from start to end in constant memory."""

    def __init__(self, path: Path, config: Config, layout: Layout) -> None:
        self.path = path
        self.progress = 0.0  # The fraction of the log that has been read.
        self.notes: list[str] = []  # Notes for the user on what was skipped.
        self._config = config
        self._layout = layout
        self._intake = Intake(config, layout)

    @abstractmethod
    def samples(self) -> Iterator[Sample]:
        """The log's samples, in order of arrival."""

    def messages(self) -> Iterator[LoggedMessage]:
        """The log's samples, serialized as messages on the config's topics."""
        topics = [source.topic for source in self._config.sources]
        for sample in self.samples():
            yield from self._agent_messages(sample)
            topic = topics[sample.source]
            if topics.count(topic) > 1:
                raise InputError(f"{topic} serves twice, so only a bag can be played")
            stamp = sample.stamp % _STAMP_RANGE + 1  # A stamp of zero would mean "none".
            raw = self._intake.codecs[sample.source].encode(sample, stamp)
            if raw is not None:
                yield LoggedMessage(sample.source, sample.arrived, raw)

    def _agent_messages(self, sample: Sample) -> Iterator[LoggedMessage]:
        """The sightings that ``samples`` has queued before ``sample``."""
        waiting, agents = self._intake.aligner.sightings.waiting, self._config.agents
        while agents and waiting:
            if not (sighting := waiting.popleft()).problem:
                settings = agents.sources[sighting.source].settings
                raw = encode_sighting(sighting, settings, sighting.time % _STAMP_RANGE + 1)
                source = len(self._config.sources) + sighting.source
                yield LoggedMessage(source, sample.arrived, raw)

    def frames(self) -> Iterator[Frame]:
        """The frames that the node would have made of the log's samples."""
        is_empty = True
        for frame in self._aligned_frames():
            is_empty = False
            yield frame
        if is_empty:
            raise MismatchError(f"{self.path} has {self._intake.why_waiting()}")

    def _aligned_frames(self) -> Iterator[Frame]:
        """Feed the samples to the aligner, and yield its frames.

        The aligner is polled once all samples with the same arrival time are in, and again at the
        time when the leading topic goes stale.
        """
        aligner = self._intake.aligner
        now = None
        for sample in self.samples():
            if now is not None and sample.arrived > now:
                yield from aligner.poll(now)
                if now < aligner.silent_at < sample.arrived:
                    yield from aligner.poll(aligner.silent_at)
            now = sample.arrived
            aligner.push(sample)
        yield from aligner.finish()

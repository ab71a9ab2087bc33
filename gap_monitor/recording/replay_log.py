"""Reading the monitor's own replays, which ``replay_file`` writes."""

import json
import math
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap import records
from pydantic import BaseModel
from rosbags.serde import SerdeError

from gap_monitor.config.schema import Config
from gap_monitor.io.logs.base import Log
from gap_monitor.io.logs.mcap_file import mcap_records
from gap_monitor.io.logs.storage import channels_of
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.recording.events import decode_request, decode_result
from gap_monitor.recording.migration import migrate_snapshot
from gap_monitor.recording.replay_file import (
    FORMAT,
    FRAME_DEFINITION_1,
    FRAME_TYPE,
    FRAME_TYPE_1,
    FRAMES_TOPIC,
    VERSION,
    register_frame_type,
)
from gap_monitor.recording.sightings import SIGHTINGS_TOPIC, deserialize_sighting
from gap_monitor.signals.frame import (
    Frame,
    Sample,
    SensorMessage,
    Series,
    StampFault,
    StampProblem,
    TopicActivity,
)
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import check_version
from gap_monitor.utils.json_types import JsonObject

MAX_ATTACHMENT_BYTES = 64 << 20
#: The longest step of time between two frames, in ns. A replay with a longer step is refused as
#: damaged, because the shadow twin would have to simulate all of that time.
MAX_TIME_STEP = 86_400 * SECOND
#: The exceptions that a damaged frame may raise, in rosbags or in ``ReplayLog._decode``.
_DAMAGE = (SerdeError, ValueError, AssertionError, KeyError, TypeError, RecursionError)


class _Shape(BaseModel):
    """The names of the columns of each group, and of the sources, as they were recorded."""

    state: list[str]
    command: list[str]
    goal: list[str]
    mode: list[str]
    observation: list[str]
    topics: list[str]
    agents: list[str] = []


@dataclass(frozen=True)
class ReplayPart:
    """One replay file, and the metadata at its start."""

    path: Path
    about: dict[str, str]

    @classmethod
    def of(cls, path: Path) -> "ReplayPart | None":
        """Read a replay file's metadata, or return None if ``path`` is not a replay.

        Raises ``InputError`` if the file's format version is missing or is newer than this
        release's.
        """
        if path.suffix.lower() != ".mcap" or not path.is_file():
            return None
        for record, _ in islice(mcap_records(path, []), 2):  # The metadata follows the header.
            if isinstance(record, records.Metadata) and record.name == FORMAT:
                try:
                    check_version(path, record.metadata.get("version"), VERSION)
                except ValueError:
                    raise InputError(f"{path} is damaged: it has no format version") from None
                return cls(path, record.metadata)
        return None

    def attachment(self, name: str, notes: list[str]) -> bytes:
        """The decompressed attachment ``name``, or empty bytes if it is missing or incomplete."""
        for record, _ in mcap_records(self.path, notes):
            if isinstance(record, records.Message):
                break
            if isinstance(record, records.Attachment) and record.name == name:
                with suppress(zlib.error):
                    decompressor = zlib.decompressobj()
                    content = decompressor.decompress(record.data, MAX_ATTACHMENT_BYTES + 1)
                    if len(content) > MAX_ATTACHMENT_BYTES:
                        limit = f"the limit of {MAX_ATTACHMENT_BYTES >> 20} MB"
                        raise InputError(f"{self.path}: its {name} is over {limit}")
                    return content if decompressor.eof else b""
        return b""

    def follows(self, other: "ReplayPart") -> bool:
        """Whether this file carries on exactly where the other stops."""
        return self.about.get("follows") == other.about.get("id")


class _RawFrame(NamedTuple):
    part: ReplayPart
    type: str
    content: bytes
    kept: dict[str, bytes]  # By topic, the newest message before it.
    sightings: list[bytes]


class ReplayLog(Log):
    """A log made of consecutive replay files of one run.

    Columns are matched by name, so the recording or the config may have signals that the other
    lacks.
    """

    def __init__(self, parts: Sequence[ReplayPart], config: Config, layout: Layout) -> None:
        super().__init__(parts[0].path, config, layout)
        self.about, self.parts = parts[0].about, parts
        self._sources = config.sources
        try:
            recorded = _Shape.model_validate_json(self.about.get("shape", "")).model_dump()
        except ValueError:
            raise InputError(f"{self.path} is damaged: its metadata cannot be read") from None
        fits = {
            "state": set(layout.required) <= set(recorded["state"]),
            "command": set(layout.actions) <= set(recorded["command"]),
            "topics": len(recorded["topics"]) == len(config.sources),
        }
        for key, does_fit in fits.items():
            if not does_fit:
                raise InputError(
                    f"{self.path} was recorded with other {key} than the config has: "
                    f"{', '.join(recorded[key]) or 'none'}"
                )
        # Topics of agents are matched by name, and one that the config lacks is left out.
        names = [topic for topic, _ in config.agent_topics]
        self._agent_sources = {
            index: index if names == recorded["agents"] else names.index(topic)
            for index, topic in enumerate(recorded["agents"])
            if topic in names
        }
        self._widths = {group: len(recorded[group]) for group in GROUPS}
        # A signal that was not recorded gets the column after the last, which holds NaN.
        self._columns = {
            group: [[*recorded[group], name].index(name) for name in layout.signals(group)]
            for group in GROUPS
        }

    def snapshot(self) -> JsonObject:
        """The monitor's state before the first frame, in today's layout.

        Raises ValueError, LookupError, TypeError or AttributeError if that is lost or damaged.
        """
        try:
            saved = json.loads(self.parts[0].attachment("snapshot", self.notes))
            return migrate_snapshot(saved, int(self.about["version"]))
        except RecursionError:
            raise ValueError("snapshot") from None

    def frames(self) -> Iterator[Frame]:
        return self.frames_with(())

    def frames_with(self, topics: Collection[str]) -> Iterator[Frame]:
        """The frames, each with the last that ``episodes.record`` kept of ``topics`` before it."""
        register_frame_type()
        previous = None
        for part, frame_type, raw, kept, sightings in self._raw_frames(topics):
            try:
                frame = self._decode(typestore().deserialize_cdr(raw, frame_type))
                if sightings:
                    frame = replace(frame, agents=tuple(self._sightings(sightings)))
            except _DAMAGE:
                raise InputError(f"{part.path} is damaged: a frame cannot be read") from None
            if _time_step(previous, frame) > MAX_TIME_STEP:
                raise InputError(f"{part.path} is damaged: its time leaps by over a day")
            previous = frame
            if kept:
                messages = (SensorMessage(topic, frame.stamp, raw) for topic, raw in kept.items())
                frame = replace(frame, sensor_messages=tuple(messages))
            yield frame

    def _sightings(self, raws: list[bytes]) -> Iterator[Sighting]:
        for sighting in map(deserialize_sighting, raws):
            if (source := self._agent_sources.get(sighting.source)) is not None:
                yield sighting._replace(source=source)

    def _raw_frames(self, topics: Collection[str]) -> Iterator[_RawFrame]:
        kept: dict[str, bytes] = {}
        topic_of = self._recorded_names(topics)
        for parts_done, part in enumerate(self.parts):
            channel, frame_type, frame_time = None, FRAME_TYPE, 0
            wanted: dict[int, str] = {}  # By channel.
            of_sightings, sightings = None, list[bytes]()
            for record, share_done in mcap_records(part.path, self.notes):
                self.progress = (parts_done + share_done) / len(self.parts)
                if (
                    isinstance(record, records.Schema)
                    and record.data == FRAME_DEFINITION_1.encode()
                ):
                    frame_type = FRAME_TYPE_1
                elif isinstance(record, records.Channel) and record.topic == FRAMES_TOPIC:
                    channel = record.id
                elif isinstance(record, records.Channel) and record.topic == SIGHTINGS_TOPIC:
                    of_sightings = record.id
                elif isinstance(record, records.Channel) and record.topic in topic_of:
                    wanted[record.id] = topic_of[record.topic]
                elif not isinstance(record, records.Message):
                    continue
                elif record.channel_id == channel:
                    yield _RawFrame(part, frame_type, record.data, kept, sightings)
                    kept, sightings, frame_time = {}, [], record.log_time
                elif record.channel_id == of_sightings:
                    sightings.append(record.data)
                # An alert's lead-in is older than the frame before it.
                elif record.channel_id in wanted and record.log_time >= frame_time:
                    kept[wanted[record.channel_id]] = record.data

    def _recorded_names(self, topics: Collection[str]) -> dict[str, str]:
        """Each of the config's topics by its name in the files: the shortest that ends in it."""
        names = channels_of([part.path for part in self.parts], []) if topics else {}
        return {
            min(matches, key=len): topic
            for topic in topics
            if (matches := [name for name in names if f"/{name}".endswith(f"/{topic.lstrip('/')}")])
        }

    def _decode(self, message: Any) -> Frame:
        sources = len(self._sources)
        if any(not 0 <= source < sources for source in message.invalid_sources):
            raise ValueError("invalid_sources")
        topics = TopicActivity(
            ages=np.array(message.ages, float).reshape(sources),
            counts=np.array(message.counts, np.int64).reshape(sources),
            longest_gaps=np.array(message.gaps, float).reshape(sources),
            publishers=np.array(message.publishers, np.int64).reshape(sources),
            invalid=tuple(zip(message.invalid_sources.tolist(), message.invalid, strict=True)),
        )
        if message.__msgtype__ != FRAME_TYPE_1:
            topics = self._with_stamp_faults(topics, message)
        return Frame(
            time=message.time,
            stamp=message.stamp,
            state=self._series(message, "state"),
            command=self._series(message, "command"),
            goal=self._series(message, "goal"),
            mode=self._series(message, "mode"),
            observation=self._series(message, "observation"),
            topics=topics,
            jumped=message.jumped,
            requests=tuple(map(decode_request, message.requests)),
            results=tuple(map(decode_result, message.verdicts)),
            shed=message.shed,
            disk_error=message.disk_error,
        )

    def _with_stamp_faults(self, topics: TopicActivity, message: Any) -> TopicActivity:
        sources, sizes = message.stamp_sources.tolist(), message.stamp_seconds.tolist()
        if any(not 0 <= source < len(self._sources) for source in sources):
            raise ValueError("stamp_sources")
        if not all(map(math.isfinite, [*sizes, message.clock_skew])):
            raise ValueError("stamp_seconds")
        faults = zip(sources, map(StampProblem, message.stamp_problems), sizes, strict=True)
        return topics._replace(
            stamp_faults=tuple(starmap(StampFault, faults)), clock_skew=message.clock_skew
        )

    def _series(self, message: Any, group: str) -> Series:
        times = np.array(getattr(message, f"{group}_times"), np.int64)
        rows = np.full((len(times), self._widths[group] + 1), np.nan)
        rows[:, :-1] = np.reshape(getattr(message, group), rows[:, :-1].shape)
        return Series(times, rows.take(self._columns[group], axis=1))

    def samples(self) -> Iterator[Sample]:
        """The frames' rows as samples to publish again: each row once per source of its group."""
        for frame in self.frames():
            origin, samples = frame.stamp - frame.time, []
            self._intake.aligner.sightings.waiting.extend(
                sighting._replace(time=origin + sighting.time) for sighting in frame.agents
            )
            for index, source in enumerate(self._sources):
                for time, row in zip(*getattr(frame, source.GROUP), strict=True):
                    columns = np.flatnonzero(~np.isnan(row))
                    stamp = int(time) + origin
                    sample = Sample(
                        source=index,
                        columns=tuple(columns.tolist()),
                        values=row[columns],
                        stamp=stamp,
                        sent=stamp,
                        arrived=int(time),
                    )
                    samples.append(sample)
            yield from sorted(samples, key=lambda sample: sample.arrived)


def _time_step(previous: Frame | None, frame: Frame) -> int:
    """The time in ns from the ``previous`` frame to the newest row of ``frame``.

    It is measured from ``frame.time`` instead if there is no previous frame, or if silence or a
    clock jump explains the gap between the two frames.
    """
    newest: int = max([frame.time, *frame.state.times.tolist(), *frame.command.times.tolist()])
    if previous and previous.has_state and frame.has_state and not frame.jumped:
        return newest - previous.time
    return newest - frame.time

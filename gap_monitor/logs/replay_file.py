"""The monitor's own replays: MCAP files that hold the frames exactly as it got them.

Each file starts with a snapshot of the engine, so it gives the live verdict on its own, even if
it begins in the middle of a run. ``docs/formats.md`` describes the layout.
"""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap import records
from mcap.writer import Writer
from rosbags.serde import SerdeError
from rosbags.typesys import get_types_from_msg

from gap_monitor.config.schema import Config
from gap_monitor.errors import InputError
from gap_monitor.files import check_version
from gap_monitor.logs.base import Log
from gap_monitor.logs.mcap_file import mcap_records
from gap_monitor.streams.definitions import Definitions, typestore
from gap_monitor.streams.frame import GROUPS, SECOND, Frame, Layout, Sample, Series
from gap_monitor.version import __version__

FORMAT = "gap_monitor.replay"
VERSION = 1
MAX_ATTACHMENT, MAX_LEAP = 64 << 20, 86_400 * SECOND
TOPIC = "/gap_monitor/frames"
FRAME_TYPE = "gap_monitor/msg/ReplayFrame"
FRAME_DEFINITION = """\
int64 time
int64 stamp
int64[] state_times
float64[] state
int64[] command_times
float64[] command
int64[] goal_times
float64[] goal
int64[] mode_times
float64[] mode
int64[] observation_times
float64[] observation
float64[] ages
int64[] counts
float64[] gaps
int64[] publishers
int64[] invalid_sources
string[] invalid
bool jumped
bool shed
string disk_error
string[] verdicts
string[] requests
"""


@cache
def _frame_class() -> Any:
    typestore().register(get_types_from_msg(FRAME_DEFINITION, FRAME_TYPE))
    return typestore().types[FRAME_TYPE]


def _shape(config: Config, layout: Layout) -> dict[str, list[str]]:
    """What a frame's columns mean."""
    topics = [source.topic for source in config.sources]
    return {group: list(layout.signals(group)) for group in GROUPS} | {"topics": topics}


class Entry(NamedTuple):
    """One message of a replay."""

    topic: str
    type: str
    time: int  # As a frame's.
    raw: bytes


def frame_entry(frame: Frame) -> Entry:
    series = [getattr(frame, group) for group in GROUPS]
    message = _frame_class()(
        frame.time,
        frame.stamp,
        *(array for times, rows in series for array in (times, rows.ravel())),
        frame.ages,
        frame.counts,
        frame.gaps,
        frame.publishers,
        np.array([source for source, _ in frame.invalid], np.int64),
        [text for _, text in frame.invalid],
        frame.jumped,
        frame.shed,
        frame.disk_error,
        list(frame.verdicts),
        list(frame.requests),
    )
    return Entry(
        TOPIC, FRAME_TYPE, frame.time, bytes(typestore().serialize_cdr(message, FRAME_TYPE))
    )


class ReplayWriter:
    """Writes one file, in which time zero is ``epoch``. Every method may raise OSError."""

    def __init__(
        self,
        path: Path,
        config: Config,
        layout: Layout,
        about: dict[str, str],
        attachments: dict[str, str],
        epoch: int,
    ) -> None:
        self.path = path
        self._file = path.open("xb")
        self._epoch = max(0, epoch)
        self._types = Definitions(config.messages)
        self._channels: dict[str, int] = {}
        self._writer = writer = Writer(self._file)
        writer.start("ros2", f"gap_monitor {__version__}")
        shape = json.dumps(_shape(config, layout))
        writer.add_metadata(FORMAT, about | {"version": str(VERSION), "shape": shape})
        for name, text in attachments.items():
            writer.add_attachment(0, 0, name, "application/zlib", zlib.compress(text.encode(), 1))

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(self, entry: Entry) -> None:
        if entry.topic not in self._channels:
            text = FRAME_DEFINITION if entry.topic == TOPIC else self._types.schema(entry.type)
            schema = self._writer.register_schema(entry.type, "ros2msg", text.encode())
            self._channels[entry.topic] = self._writer.register_channel(entry.topic, "cdr", schema)
        time = max(0, self._epoch + entry.time)
        self._writer.add_message(self._channels[entry.topic], time, entry.raw, time)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())


@dataclass(frozen=True)
class ReplayPart:
    """One file, and the metadata at its start."""

    path: Path
    about: dict[str, str]

    @classmethod
    def of(cls, path: Path) -> "ReplayPart | None":
        """None if the file is not a replay."""
        if path.suffix.lower() != ".mcap" or not path.is_file():
            return None
        for count, (record, _) in enumerate(mcap_records(path, [])):
            if isinstance(record, records.Metadata) and record.name == FORMAT:
                try:
                    check_version(path, record.metadata.get("version"), VERSION)
                except ValueError:
                    raise InputError(f"{path} is damaged: it has no format version") from None
                return cls(path, record.metadata)
            if count:
                break
        return None

    def attachment(self, name: str, notes: list[str]) -> bytes:
        """Empty if the file does not have it whole."""
        for record, _ in mcap_records(self.path, notes):
            if isinstance(record, records.Message):
                break
            if isinstance(record, records.Attachment) and record.name == name:
                with suppress(zlib.error):
                    unpacker = zlib.decompressobj()
                    content = unpacker.decompress(record.data, MAX_ATTACHMENT + 1)
                    if len(content) > MAX_ATTACHMENT:
                        limit = f"the limit of {MAX_ATTACHMENT >> 20} MB"
                        raise InputError(f"{self.path}: its {name} is over {limit}")
                    return content if unpacker.eof else b""
        return b""

    def follows(self, other: "ReplayPart") -> bool:
        """Whether this file carries on exactly where the other stops."""
        return self.about.get("follows") == other.about.get("id")


def _leaps(last: Frame | None, frame: Frame) -> bool:
    """The engine works through all the time that no silence or jump of the clock accounts for."""
    if frame.jumped or not (last and len(last.state.times) and len(frame.state.times)):
        last = frame
    ends = (frame.time, *frame.state.times.tolist(), *frame.command.times.tolist())
    return max(ends) - last.time > MAX_LEAP


class ReplayLog(Log):
    """Consecutive files of one run."""

    def __init__(self, parts: Sequence[ReplayPart], config: Config, layout: Layout) -> None:
        super().__init__(parts[0].path, config, layout)
        self.about = parts[0].about
        self.parts = parts
        try:
            saved = self._shape = dict(json.loads(self.about["shape"]))
            needed = {"state": layout.required, "command": layout.actions}
            fits = {group: set(names) <= set(saved[group]) for group, names in needed.items()}
            fits["topics"] = len(saved["topics"]) == len(config.sources)
            for key in (key for key, fit in fits.items() if not fit):
                raise InputError(
                    f"{self.path} was recorded with other {key} than the config has: "
                    f"{', '.join(saved[key]) or 'none'}"
                )
            # Columns are matched by name, so that either side may have more.
            self._picks = {
                group: [(*saved[group], name).index(name) for name in layout.signals(group)]
                for group in GROUPS
            }
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{self.path} is damaged: its metadata cannot be read") from None

    def snapshot(self) -> Any:
        """The engine's memory before the first frame. Raises ValueError if that is lost."""
        try:
            return json.loads(self.parts[0].attachment("snapshot", self.notes))
        except RecursionError:
            raise ValueError("snapshot") from None

    def frames(self) -> Iterator[Frame]:
        _frame_class()
        last = None
        for done, part in enumerate(self.parts):
            channel = None
            for record, share in mcap_records(part.path, self.notes):
                self.progress = (done + share) / len(self.parts)
                if isinstance(record, records.Channel) and record.topic == TOPIC:
                    channel = record.id
                elif isinstance(record, records.Message) and record.channel_id == channel:
                    try:
                        frame = self._frame(typestore().deserialize_cdr(record.data, FRAME_TYPE))
                    except (
                        SerdeError,
                        ValueError,
                        AssertionError,
                        KeyError,
                        TypeError,
                        RecursionError,
                    ):
                        raise InputError(
                            f"{part.path} is damaged: a frame cannot be read"
                        ) from None
                    if _leaps(last, frame):
                        raise InputError(f"{part.path} is damaged: its time leaps by over a day")
                    yield (last := frame)

    def _frame(self, message: Any) -> Frame:
        series = []
        for group in GROUPS:
            times = np.array(getattr(message, f"{group}_times"), np.int64)
            rows = np.full((len(times), len(self._shape[group]) + 1), np.nan)
            rows[:, :-1] = np.reshape(getattr(message, group), rows[:, :-1].shape)
            series.append(Series(times, rows.take(self._picks[group], axis=1)))
        sources = len(self._config.sources)
        if any(not 0 <= source < sources for source in message.invalid_sources):
            raise ValueError
        for action, _ in map(json.loads, message.requests):
            if not isinstance(action, str):
                raise ValueError
        if not all(isinstance(json.loads(text)["kind"], str) for text in message.verdicts):
            raise ValueError
        return Frame(
            message.time,
            message.stamp,
            series[0],
            series[1],
            series[2],
            series[3],
            series[4],
            np.array(message.ages, float).reshape(sources),
            np.array(message.counts, np.int64).reshape(sources),
            np.array(message.gaps, float).reshape(sources),
            np.array(message.publishers, np.int64).reshape(sources),
            tuple(zip(message.invalid_sources.tolist(), message.invalid, strict=True)),
            message.jumped,
            message.shed,
            message.disk_error,
            tuple(message.verdicts),
            tuple(message.requests),
        )

    def samples(self) -> Iterator[Sample]:
        for frame in self.frames():
            found = []
            for index, source in enumerate(self._config.sources):
                for time, row in zip(*getattr(frame, source.GROUP), strict=True):
                    columns = np.flatnonzero(~np.isnan(row))
                    stamp = int(time) + frame.stamp - frame.time
                    own = tuple(columns.tolist())
                    found.append(Sample(index, own, row[columns], stamp, stamp, int(time)))
            yield from sorted(found, key=lambda sample: sample.arrived)

"""Writing the monitor's own replays: MCAP files that hold the frames exactly as it got them.

Each file starts with a snapshot of the monitor's state, so it gives the live alerts on its own,
even if it begins in the middle of a run. ``docs/formats.md`` describes the layout.
"""

import json
import os
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.writer import Writer
from rosbags.typesys import get_types_from_msg

from gap_monitor.config.schema import Config
from gap_monitor.io.messages.definitions import Definitions, typestore
from gap_monitor.recording.events import encode_request, encode_result
from gap_monitor.recording.locks import try_lock
from gap_monitor.recording.sightings import (
    SIGHTING_DEFINITION,
    SIGHTING_TYPE,
    SIGHTINGS_TOPIC,
    serialize_sighting,
)
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.version import __version__

FORMAT = "gap_monitor.replay"
VERSION = 2
FRAMES_TOPIC = "/gap_monitor/frames"
FRAME_TYPE = "gap_monitor/msg/ReplayFrame"
#: A frame of version 1, which is only read.
FRAME_TYPE_1 = "gap_monitor/msg/ReplayFrame1"
FRAME_DEFINITION_1 = """\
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
FRAME_DEFINITION = f"""\
{FRAME_DEFINITION_1}\
int64[] stamp_sources
string[] stamp_problems
float64[] stamp_seconds
float64 clock_skew
"""
#: zlib's fastest level, because a snapshot is written on the robot's computer for each episode.
_COMPRESSION_LEVEL = 1


@cache
def register_frame_type() -> Any:
    """Make the types of frames known to the type store, and return the class of FRAME_TYPE."""
    typestore().register(get_types_from_msg(FRAME_DEFINITION_1, FRAME_TYPE_1))
    typestore().register(get_types_from_msg(FRAME_DEFINITION, FRAME_TYPE))
    return typestore().types[FRAME_TYPE]


class ReplayMessage(NamedTuple):
    topic: str
    type: str
    time: int  # ns, on the same clock as ``Frame.time``.
    raw: bytes  # CDR


def frame_message(frame: Frame) -> ReplayMessage:
    signals = {}
    for group in GROUPS:
        times, rows = getattr(frame, group)
        signals[f"{group}_times"], signals[group] = times, rows.ravel()
    topics = frame.topics
    message = register_frame_type()(
        time=frame.time,
        stamp=frame.stamp,
        **signals,
        ages=topics.ages,
        counts=topics.counts,
        gaps=topics.longest_gaps,
        publishers=topics.publishers,
        invalid_sources=np.array([source for source, _ in topics.invalid], np.int64),
        invalid=[problem for _, problem in topics.invalid],
        jumped=frame.jumped,
        shed=frame.shed,
        disk_error=frame.disk_error,
        verdicts=[encode_result(result) for result in frame.results],
        requests=[encode_request(request) for request in frame.requests],
        stamp_sources=np.array([fault.source for fault in topics.stamp_faults], np.int64),
        stamp_problems=[fault.problem.value for fault in topics.stamp_faults],
        stamp_seconds=np.array([fault.seconds for fault in topics.stamp_faults], float),
        clock_skew=topics.clock_skew,
    )
    raw = bytes(typestore().serialize_cdr(message, FRAME_TYPE))
    return ReplayMessage(FRAMES_TOPIC, FRAME_TYPE, frame.time, raw)


def sighting_messages(frame: Frame) -> list[ReplayMessage]:
    """They go before their frame."""
    raws = map(serialize_sighting, frame.agents)
    return [ReplayMessage(SIGHTINGS_TOPIC, SIGHTING_TYPE, frame.time, raw) for raw in raws]


class ReplayWriter:
    """Writes one replay file. Every method may raise OSError.

    ``about`` becomes its metadata, and ``attachments`` are texts by name. ``epoch`` is the robot's
    clock, in ns, at the frames' time zero.
    """

    def __init__(
        self,
        path: Path,
        config: Config,
        layout: Layout,
        about: Mapping[str, str],
        attachments: Mapping[str, str],
        epoch: int,
    ) -> None:
        self.path = path
        self._file = path.open("xb")
        try_lock(self._file)  # Tells other processes that the file is not a leftover of a crash.
        self._epoch = max(0, epoch)
        self._definitions = Definitions(config.messages)
        self._channels: dict[str, int] = {}
        self._writer = Writer(self._file)
        self._writer.start("ros2", f"gap_monitor {__version__}")
        columns = {group: list(layout.signals(group)) for group in GROUPS}
        columns["topics"] = [source.topic for source in config.sources]
        if config.agents:
            columns["agents"] = [topic for topic, _ in config.agent_topics]
        shape = json.dumps(columns)
        self._writer.add_metadata(FORMAT, {**about, "version": str(VERSION), "shape": shape})
        for name, text in attachments.items():
            packed = zlib.compress(text.encode(), _COMPRESSION_LEVEL)
            self._writer.add_attachment(0, 0, name, "application/zlib", packed)

    @property
    def size(self) -> int:
        """Bytes written so far."""
        return self._file.tell()

    def write(self, message: ReplayMessage) -> None:
        if message.topic not in self._channels:
            self._channels[message.topic] = self._register(message)
        time = max(0, self._epoch + message.time)
        self._writer.add_message(self._channels[message.topic], time, message.raw, time)

    def _register(self, message: ReplayMessage) -> int:
        definitions = {FRAMES_TOPIC: FRAME_DEFINITION, SIGHTINGS_TOPIC: SIGHTING_DEFINITION}
        definition = definitions.get(message.topic) or self._definitions.schema(message.type)
        schema = self._writer.register_schema(message.type, "ros2msg", definition.encode())
        return self._writer.register_channel(message.topic, "cdr", schema)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())

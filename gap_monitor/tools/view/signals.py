"""The observed and predicted states and the alerts of replays, from their topics for viewers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from mcap import records
from rosbags.serde import SerdeError

from gap_monitor.alerts.alert import Level
from gap_monitor.io.logs.mcap_file import mcap_records
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.recording.replay_file import FRAMES_TOPIC
from gap_monitor.recording.replay_log import ReplayPart
from gap_monitor.recording.sightings import AGENTS_TYPE
from gap_monitor.recording.viewer_topics import LOG_LEVELS, LOG_TOPIC, LOG_TYPE
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

OBSERVED, PREDICTED = "observed", "predicted"
_TYPES = {LOG_TOPIC: LOG_TYPE} | {
    f"/gap_monitor/{side}/{name}": kind
    for side in (OBSERVED, PREDICTED)
    for name, kind in (
        ("joint_states", "sensor_msgs/msg/JointState"),
        ("odom", "nav_msgs/msg/Odometry"),
        ("agents", AGENTS_TYPE),
    )
}
_LEVELS = {number: level for level, number in LOG_LEVELS.items()}
_ALERT_LINE = re.compile(r"alert (\d+)( cleared)?: (.*)", re.DOTALL)
#: A frame's first field is its time, in 8 bytes after the 4 of the CDR header.
_FRAME_TIME = slice(4, 12)


class LoggedAlert(NamedTuple):
    """An alert as it was raised, changed or cleared at ``time``, in s."""

    time: float
    id: int
    is_cleared: bool
    level: Level
    cause: str
    where: str  # Empty in a replay of version 1.
    message: str


@dataclass
class RunSignals:
    """Times are in s since the run's first state sample, as those of alerts are everywhere."""

    times: Floats  # (points,)
    #: By side and then by channel: (points,), with NaN where there is no value.
    channels: dict[str, dict[str, Floats]]
    alerts: list[LoggedAlert] = field(default_factory=list)
    #: By side and then by time: (agents, 3) m, where the people, vehicles and peers were.
    agents: dict[str, dict[float, Floats]] = field(default_factory=dict)


def read_signals(parts: Sequence[ReplayPart], notes: list[str]) -> RunSignals:
    """A replay repeats the seconds before its first alert. Each moment is kept once."""
    #: By side, time and topic: the channels' names and values.
    samples: dict[str, dict[int, dict[str, tuple[tuple[str, ...], Floats]]]] = {
        OBSERVED: {},
        PREDICTED: {},
    }
    names_seen: dict[tuple[str, ...], tuple[str, ...]] = {}
    lines: list[LoggedAlert] = []
    agents: dict[str, dict[float, Floats]] = {}
    for topic, time, message in (each for part in parts for each in _messages(part, notes)):
        if topic.endswith("agents"):
            places = [(p.position.x, p.position.y, p.position.z) for p in message.poses]
            agents.setdefault(topic.split("/")[2], {})[time / SECOND] = np.reshape(places, (-1, 3))
        elif topic != LOG_TOPIC:
            names, values = _of_odometry(message) if topic.endswith("odom") else _of_joints(message)
            sample = samples[topic.split("/")[2]].setdefault(time, {})
            sample[topic] = names_seen.setdefault(names, names), values
        elif alert := _alert(time / SECOND, message):
            lines.append(alert)
    times = sorted(samples[OBSERVED])
    channels: dict[str, dict[str, Floats]] = {}
    for side, by_time in samples.items():
        tables = {names: np.full((len(times), len(names)), np.nan) for names in names_seen}
        for row, time in enumerate(times):
            for names, values in by_time.get(time, {}).values():
                tables[names][row] = values
        channels[side] = {n: t[:, c] for names, t in tables.items() for c, n in enumerate(names)}
    # What is not measured is NaN in a JointState, and zero in an Odometry.
    measured = [name for name, values in channels[OBSERVED].items() if np.nan_to_num(values).any()]
    channels = {side: {name: each[name] for name in measured} for side, each in channels.items()}
    return RunSignals(
        np.array(times) / SECOND,
        channels,
        _without_repeats(sorted(dict.fromkeys(lines), key=lambda line: line.time)),
        agents,
    )


def _messages(part: ReplayPart, notes: list[str]) -> Iterator[tuple[str, int, Any]]:
    """Each message for viewers, with its topic and its time in ns since the first state sample."""
    topics: dict[int, str] = {}
    waiting: list[records.Message] = []
    epoch = None
    for record, _ in mcap_records(part.path, notes):
        if isinstance(record, records.Channel):
            topics[record.id] = record.topic
        elif isinstance(record, records.Message):
            if topics.get(record.channel_id) in _TYPES:
                waiting.append(record)
            elif epoch is None and topics.get(record.channel_id) == FRAMES_TOPIC:
                epoch = record.log_time - int.from_bytes(record.data[_FRAME_TIME], "little")
    for record in waiting:
        topic = topics[record.channel_id]
        try:
            message = typestore().deserialize_cdr(record.data, _TYPES[topic])
        except (SerdeError, ValueError, AssertionError):
            raise InputError(
                f"{part.path} is damaged: a message on {topic} cannot be read"
            ) from None
        yield topic, record.log_time - (waiting[0].log_time if epoch is None else epoch), message


def _of_joints(message: Any) -> tuple[tuple[str, ...], Floats]:
    quantities = ("position", "velocity", "effort")
    given = [name for name in quantities if len(getattr(message, name)) == len(message.name)]
    names = tuple(f"{joint}/{quantity}" for quantity in given for joint in message.name)
    return names, np.array([getattr(message, quantity) for quantity in given], float).ravel()


_BASE_CHANNELS = tuple(
    f"base/{vector}_{axis}"
    for vector in ("position", "orientation", "linear_velocity", "angular_velocity")
    for axis in "xyz"
)


def _of_odometry(message: Any) -> tuple[tuple[str, ...], Floats]:
    pose, twist = message.pose.pose, message.twist.twist
    q = pose.orientation
    position, linear, angular = (
        (v.x, v.y, v.z) for v in (pose.position, twist.linear, twist.angular)
    )
    angles = rotations.to_angles((q.w, q.x, q.y, q.z))
    return _BASE_CHANNELS, np.array([*position, *angles, *linear, *angular])


def _alert(time: float, line: Any) -> LoggedAlert | None:
    if not (match := _ALERT_LINE.fullmatch(line.msg)):
        return None
    level = _LEVELS.get(line.level, Level.WARN)
    return LoggedAlert(
        time, int(match[1][:10]), bool(match[2]), level, line.name, line.function, match[3]
    )


def _without_repeats(alerts: list[LoggedAlert]) -> list[LoggedAlert]:
    """Each replay starts with the alerts that are still open, which is no news."""
    latest: dict[int, LoggedAlert] = {}
    news = []
    for alert in alerts:
        if alert.id not in latest or alert[1:] != latest[alert.id][1:]:
            news.append(alert)
        latest[alert.id] = alert
    return news

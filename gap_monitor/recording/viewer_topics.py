"""Results as standard ROS messages, so that any viewer can show a replay."""

import math
import struct
from collections.abc import Mapping, Sequence

import numpy as np

from gap_monitor.alerts.alert import Alert, Level
from gap_monitor.io.messages.cdr import HEADER_SIZE, LITTLE_ENDIAN_HEADER, FieldMap
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import TIME, Definitions, typestore
from gap_monitor.io.messages.stamps import with_first_stamp
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.recording.replay_file import ReplayMessage
from gap_monitor.recording.sightings import AGENTS_TOPIC, AGENTS_TYPE, serialize_positions
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.kernels import take_columns
from gap_monitor.signals.layout import Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats

LOG_TOPIC = "/gap_monitor/log"
LOG_TYPE = "rcl_interfaces/msg/Log"
LOG_LEVELS = {Level.INFO: 20, Level.WARN: 30, Level.ERROR: 40}
_BASE_VECTORS = ("position", "orientation", "linear_velocity", "angular_velocity")
_JOINT_QUANTITIES = ("position", "velocity", "effort")
_ODOMETRY_FIELDS = [
    *(f"pose.pose.position.{axis}" for axis in "xyz"),
    *(f"pose.pose.orientation.{axis}" for axis in "wxyz"),
    *(f"twist.twist.{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"),
]


def alert_message(frame: Frame, alert: Alert) -> ReplayMessage:
    """The alert as a line of a ROS log."""
    is_cleared, types = alert.end is not None, typestore().types
    seconds, rest = divmod(frame.stamp % (2**31 * SECOND), SECOND)
    message = types[LOG_TYPE](
        stamp=types[TIME](sec=seconds, nanosec=rest),
        level=LOG_LEVELS[Level.INFO if is_cleared else alert.level],
        name=alert.cause,
        msg=f"alert {alert.id}{' cleared' if is_cleared else ''}: {alert.message}",
        file="",
        function=alert.where,
        line=0,
    )
    raw = bytes(typestore().serialize_cdr(message, LOG_TYPE))
    return ReplayMessage(LOG_TOPIC, LOG_TYPE, frame.time, raw)


def score_message(frame: Frame, score: float) -> ReplayMessage:
    raw = LITTLE_ENDIAN_HEADER + struct.pack("<d", score)
    return ReplayMessage("/gap_monitor/score", "std_msgs/msg/Float64", frame.time, raw)


def agent_messages(monitor: Monitor, frame: Frame) -> list[ReplayMessage]:
    """The places of the real agents and peers, and of the doubles in the shadow twin."""
    messages = []
    for side, agents in ("observed", monitor.surroundings.agents), ("predicted", monitor.doubles):
        places = np.column_stack([agents[:, :2], np.zeros(len(agents))])
        if side == "observed":
            places = np.vstack([places, *monitor.surroundings.peers.values()])
        raw = serialize_positions(places, monitor.robot.frame, frame.stamp)
        messages.append(ReplayMessage(AGENTS_TOPIC.format(side), AGENTS_TYPE, frame.time, raw))
    return messages


class _Template:
    """A serialized message of fixed shape. Overwriting its numbers is far faster than rosbags."""

    def __init__(self, type_name: str, texts: Mapping[str, str], numbers: Sequence[str]) -> None:
        """``texts`` are its strings by path, and ``numbers`` the paths of its float64 fields."""
        self._type_name, definitions = type_name, Definitions()
        values: dict[str, float | str] = {"header.frame_id": "odom", **texts}
        values.update(dict.fromkeys(numbers, 0.0))
        self._raw = bytearray(serialize(type_name, definitions, values))
        fields = FieldMap(bytes(self._raw), type_name, definitions, definitions.members(type_name))
        locations = filter(None, map(fields.locate, numbers))
        self._slots = np.array([(field.offset - HEADER_SIZE) // 8 for field in locations])
        self._numbers = np.frombuffer(self._raw, "<f8", self._slots.max() + 1, HEADER_SIZE)

    def message(self, topic: str, frame: Frame, numbers: Floats | list[float]) -> ReplayMessage:
        self._numbers[self._slots] = numbers
        raw = with_first_stamp(bytes(self._raw), frame.stamp)
        return ReplayMessage(topic, self._type_name, frame.time, raw)


class ViewerTopics:
    """Serializes rows of state as ``JointState`` and ``Odometry`` messages."""

    def __init__(self, layout: Layout) -> None:
        self._joint_columns = np.concatenate([layout.of_joints(q) for q in _JOINT_QUANTITIES])
        self._base_columns = np.concatenate(
            [layout.vector("state", f"base/{vector}") for vector in _BASE_VECTORS]
        )
        self._joint_state = self._odometry = None
        if layout.joints:
            names = {f"name[{i}]": name for i, name in enumerate(layout.joints)}
            numbers = [f"{q}[{i}]" for q in _JOINT_QUANTITIES for i in range(len(names))]
            self._joint_state = _Template("sensor_msgs/msg/JointState", names, numbers)
        if self._base_columns.max() >= 0:
            self._odometry = _Template("nav_msgs/msg/Odometry", {}, _ODOMETRY_FIELDS)

    def messages(self, side: str, frame: Frame, row: Floats) -> list[ReplayMessage]:
        """The messages for ``row`` (channels,). ``side`` is the first part of their topics."""
        messages = []
        if self._joint_state:
            topic = f"/gap_monitor/{side}/joint_states"
            messages.append(self._joint_state.message(topic, frame, row[self._joint_columns]))
        if self._odometry:
            base = take_columns(row[None], self._base_columns)[0].tolist()
            base = [0.0 if math.isnan(value) else value for value in base]
            base[3:6] = rotations.from_angles(*base[3:6])  # Three angles become a quaternion.
            messages.append(self._odometry.message(f"/gap_monitor/{side}/odom", frame, base))
        return messages

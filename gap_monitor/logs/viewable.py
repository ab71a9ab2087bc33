"""Results as standard messages, so that any viewer can show a replay."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gap_monitor.core import rotations
from gap_monitor.core.history import picked
from gap_monitor.core.jit import Floats
from gap_monitor.logs.replay_file import Entry
from gap_monitor.streams.cdr import HEADER, Shape, pack
from gap_monitor.streams.definitions import TIME, Definitions, typestore
from gap_monitor.streams.frame import SECOND, Frame, Layout
from gap_monitor.streams.messages import with_first_stamp

LOG_TOPIC = "/gap_monitor/log"
_SEVERITY = {"info": 20, "warn": 30, "error": 40}
_VECTORS = ("position", "orientation", "linear_velocity", "angular_velocity")
_QUANTITIES = ("position", "velocity", "effort")
_ODOMETRY = [
    *(f"pose.pose.position.{axis}" for axis in "xyz"),
    *(f"pose.pose.orientation.{axis}" for axis in "wxyz"),
    *(f"twist.twist.{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"),
]


def _make(name: str, *fields: Any) -> Any:
    return typestore().types[name](*fields)


def _entry(topic: str, frame: Frame, name: str, *fields: Any) -> Entry:
    return Entry(
        topic, name, frame.time, bytes(typestore().serialize_cdr(_make(name, *fields), name))
    )


def _stamp(frame: Frame) -> Any:
    return _make(TIME, *divmod(frame.stamp % (2**31 * SECOND), SECOND))


def alert_entry(frame: Frame, alert: Mapping[str, Any]) -> Entry:
    cleared = alert["end"] is not None
    text = f"alert {alert['id']}{' cleared' * cleared}: {alert['message']}"
    fields = _SEVERITY["info" if cleared else alert["level"]], alert["cause"], text, "", "", 0
    return _entry(LOG_TOPIC, frame, "rcl_interfaces/msg/Log", _stamp(frame), *fields)


class _Form:
    """A message of fixed shape, whose numbers are written into its bytes."""

    def __init__(self, name: str, texts: Mapping[str, str], numbers: Sequence[str]) -> None:
        self._name, types = name, Definitions()
        values = {"header.frame_id": "odom", **texts, **dict.fromkeys(numbers, 0.0)}
        self._raw = bytearray(pack(name, types, values))
        shape = Shape(bytes(self._raw), name, types, types.members(name))
        places = filter(None, map(shape.place, numbers))
        self._slots = np.array([(place.offset - HEADER) // 8 for place in places])
        self._numbers = np.frombuffer(self._raw, "<f8", self._slots.max() + 1, HEADER)

    def entry(self, topic: str, frame: Frame, numbers: Floats | list[float]) -> Entry:
        self._numbers[self._slots] = numbers
        return Entry(topic, self._name, frame.time, with_first_stamp(bytes(self._raw), frame.stamp))


class Viewable:
    """Rows of readings as ``JointState`` and ``Odometry``."""

    def __init__(self, layout: Layout) -> None:
        self._joints = np.concatenate([layout.of_joints(own) for own in _QUANTITIES])
        self._base = np.concatenate([layout.vector("state", f"base/{name}") for name in _VECTORS])
        self._joint_state = self._odometry = None
        if layout.joints:
            names = {f"name[{i}]": name for i, name in enumerate(layout.joints)}
            numbers = [f"{own}[{i}]" for own in _QUANTITIES for i in range(len(names))]
            self._joint_state = _Form("sensor_msgs/msg/JointState", names, numbers)
        if self._base.max() >= 0:
            self._odometry = _Form("nav_msgs/msg/Odometry", {}, _ODOMETRY)

    def entries(self, side: str, frame: Frame, row: Floats) -> list[Entry]:
        found = []
        if self._joint_state:
            topic = f"/gap_monitor/{side}/joint_states"
            found.append(self._joint_state.entry(topic, frame, row[self._joints]))
        if self._odometry:
            base = picked(row[None], self._base)[0].tolist()
            base = [0.0 if math.isnan(own) else own for own in base]
            base[3:6] = rotations.from_angles(*base[3:6])
            found.append(self._odometry.entry(f"/gap_monitor/{side}/odom", frame, base))
        return found

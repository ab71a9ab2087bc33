"""Results as standard messages, so that any viewer can show a replay."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_monitor.core import rotations
from gap_monitor.core.jit import Floats
from gap_monitor.logs.replay_file import Entry
from gap_monitor.streams.definitions import TIME, typestore
from gap_monitor.streams.frame import SECOND, Frame, Layout

LOG_TOPIC = "/gap_monitor/log"
_SEVERITY = {"info": 20, "warn": 30, "error": 40}
_VECTORS = ("position", "orientation", "linear_velocity", "angular_velocity")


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


class Viewable:
    """Rows of readings as ``JointState`` and ``Odometry``."""

    def __init__(self, layout: Layout) -> None:
        self._names = list(layout.joints)
        self._joints = [layout.of_joints(own) for own in ("position", "velocity", "effort")]
        self._base = np.array([layout.vector("state", f"base/{name}") for name in _VECTORS])

    def entries(self, side: str, frame: Frame, row: Floats) -> list[Entry]:
        header, found = _make("std_msgs/msg/Header", _stamp(frame), "odom"), []
        if self._names:
            fields = header, self._names, *(row[columns] for columns in self._joints)
            topic = f"/gap_monitor/{side}/joint_states"
            found.append(_entry(topic, frame, "sensor_msgs/msg/JointState", *fields))
        if self._base.max() >= 0:
            place, angles, *speeds = np.nan_to_num(np.append(row, 0.0)[self._base]).tolist()
            w, *xyz = rotations.from_angles(*angles)
            pose = _geometry("Pose", _geometry("Point", *place), _geometry("Quaternion", *xyz, w))
            twist = _geometry("Twist", *(_geometry("Vector3", *own) for own in speeds))
            pose = _geometry("PoseWithCovariance", pose, np.zeros(36))
            twist = _geometry("TwistWithCovariance", twist, np.zeros(36))
            topic = f"/gap_monitor/{side}/odom"
            found.append(_entry(topic, frame, "nav_msgs/msg/Odometry", header, "", pose, twist))
        return found


def _geometry(name: str, *fields: Any) -> Any:
    return _make(f"geometry_msgs/msg/{name}", *fields)

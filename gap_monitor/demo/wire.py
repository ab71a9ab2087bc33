"""The standard messages that stand-ins send, serialized."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rosbags.typesys import Stores, get_typestore

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
IMU = "sensor_msgs/msg/Imu"
BATTERY = "sensor_msgs/msg/BatteryState"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
TWIST = "geometry_msgs/msg/Twist"
SCAN = "sensor_msgs/msg/LaserScan"
IMAGE = "sensor_msgs/msg/Image"
STRING = "std_msgs/msg/String"
_STORE = get_typestore(Stores.ROS2_HUMBLE)


def _make(name: str, *fields: Any) -> Any:
    return _STORE.types[name](*fields)


def _serialized(name: str, *fields: Any) -> bytes:
    return bytes(_STORE.serialize_cdr(_make(name, *fields), name))


def _header(stamp: int, frame: str = "") -> Any:
    time = _make("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))
    return _make("std_msgs/msg/Header", time, frame)


def joint_state(
    stamp: int,
    names: Sequence[str],
    position: ArrayLike,
    velocity: ArrayLike = (),
    effort: ArrayLike = (),
) -> bytes:
    arrays = (np.array(values, float) for values in (position, velocity, effort))
    return _serialized(JOINT_STATE, _header(stamp), list(names), *arrays)


def float_array(values: ArrayLike) -> bytes:
    layout = _make("std_msgs/msg/MultiArrayLayout", [], 0)
    return _serialized(FLOAT_ARRAY, layout, np.array(values, float))


def _vector(values: ArrayLike, kind: str = "Vector3") -> Any:
    return _make(f"geometry_msgs/msg/{kind}", *np.array(values, float).tolist())


def _quaternion(wxyz: ArrayLike) -> Any:
    return _vector(np.roll(wxyz, -1), "Quaternion")


def _pose(position: ArrayLike, wxyz: ArrayLike) -> Any:
    return _make("geometry_msgs/msg/Pose", _vector(position, "Point"), _quaternion(wxyz))


def imu(stamp: int, wxyz: ArrayLike, gyro: ArrayLike, acceleration: ArrayLike) -> bytes:
    unknown = np.zeros(9)
    fields = (_quaternion(wxyz), unknown, _vector(gyro), unknown, _vector(acceleration), unknown)
    return _serialized(IMU, _header(stamp, "base"), *fields)


def odometry(
    stamp: int, position: ArrayLike, wxyz: ArrayLike, linear: ArrayLike, angular: ArrayLike
) -> bytes:
    """Both velocities are in the body's frame."""
    place = _make("geometry_msgs/msg/PoseWithCovariance", _pose(position, wxyz), np.zeros(36))
    speeds = _make(TWIST, _vector(linear), _vector(angular))
    motion = _make("geometry_msgs/msg/TwistWithCovariance", speeds, np.zeros(36))
    return _serialized(ODOMETRY, _header(stamp, "odom"), "base", place, motion)


def pose(stamp: int, position: ArrayLike, wxyz: ArrayLike) -> bytes:
    return _serialized(POSE, _header(stamp, "world"), _pose(position, wxyz))


def twist(linear: ArrayLike, angular: ArrayLike) -> bytes:
    return _serialized(TWIST, _vector(linear), _vector(angular))


def battery(stamp: int, voltage: float) -> bytes:
    cells = np.zeros(0, np.float32)
    rest = (*[np.nan] * 6, 0, 0, 0, True, cells, cells, "", "")
    return _serialized(BATTERY, _header(stamp), voltage, *rest)


def string(text: str) -> bytes:
    return _serialized(STRING, text)


def scan(
    stamp: int,
    angles: NDArray[np.float64],
    timing: Sequence[float],
    limits: Sequence[float],
    ranges: ArrayLike,
) -> bytes:
    """``timing`` has the s between rays and between sweeps."""
    field = angles[0], angles[-1], angles[1] - angles[0]
    values = np.array(ranges, np.float32), np.zeros(0, np.float32)
    return _serialized(SCAN, _header(stamp, "laser"), *field, *timing, *limits, *values)


def image(stamp: int, rgb: NDArray[np.uint8]) -> bytes:
    rows, columns, _ = rgb.shape
    return _serialized(
        IMAGE, _header(stamp, "camera"), rows, columns, "rgb8", 0, 3 * columns, rgb.ravel()
    )

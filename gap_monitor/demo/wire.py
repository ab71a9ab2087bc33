"""The standard messages that stand-ins send, serialized."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rosbags.typesys import Stores, get_typestore

JOINT_STATE = "sensor_msgs/msg/JointState"
FLOAT_ARRAY = "std_msgs/msg/Float64MultiArray"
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

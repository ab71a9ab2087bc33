"""A ``Sighting`` as a message, for playing a table or a replay, and for viewers."""

import math

import numpy as np

from gap_monitor.config.agents import (
    DETECTIONS,
    KINDS,
    ODOMETRY,
    POSE,
    POSES,
    AgentTopicConfig,
)
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND
from gap_monitor.utils import rotations
from gap_monitor.utils.errors import InputError

_Values = dict[str, float | str]


def encode_sighting(sighting: Sighting, settings: AgentTopicConfig, stamp: int) -> bytes:
    """Raises ``InputError`` for a topic whose own frame the sighting has left."""
    if settings.origin:
        raise InputError(f"{settings.topic} has an origin, so only a bag can be played")
    seconds, nanoseconds = divmod(stamp, SECOND)

    def header(path: str) -> _Values:
        frame = "base_link" if sighting.is_on_base else ""
        stamps: _Values = {f"{path}.stamp.sec": seconds, f"{path}.stamp.nanosec": nanoseconds}
        return stamps | {f"{path}.frame_id": frame}

    values = {} if settings.frames else header("header")
    for index, row in enumerate(sighting.rows.tolist()):
        name = str(sighting.ids[index] or "")
        if settings.type == POSES:
            values |= _pose(f"poses[{index}]", row)
        elif settings.type == POSE:
            values |= _pose("pose", row)
        elif settings.type == ODOMETRY:
            twist = np.pad(row, (0, 12 - len(row)))[6:].tolist()
            values |= _pose("pose.pose", row) | _vector("twist.twist.linear", twist[:3])
            values |= _vector("twist.twist.angular", twist[3:])
        elif settings.type == DETECTIONS:
            path = f"detections[{index}]"
            values |= _pose(f"{path}.bbox.center", row) | {f"{path}.id": name}
            values[f"{path}.results[0].hypothesis.class_id"] = KINDS[sighting.kinds[index]]
        else:
            path = f"transforms[{index}]"
            values |= header(f"{path}.header") | _vector(f"{path}.transform.translation", row)
            values[f"{path}.child_frame_id"] = str(settings.frames).replace("*", name or str(index))
            values[f"{path}.transform.rotation.w"] = 1.0
    return serialize(settings.type, Definitions(), values)


def _vector(path: str, values: list[float]) -> _Values:
    return {f"{path}.{axis}": value for axis, value in zip("xyz", values, strict=False)}


def _pose(path: str, row: list[float]) -> _Values:
    roll, pitch, yaw = row[3:6] if len(row) > 3 and not math.isnan(row[3]) else (0.0, 0.0, 0.0)
    turn = zip("wxyz", rotations.from_angles(roll, pitch, yaw), strict=True)
    return _vector(f"{path}.position", row) | {f"{path}.orientation.{a}": v for a, v in turn}

"""Agents in a replay: each sighting before its frame, and their positions for viewers."""

import struct
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import get_types_from_msg

from gap_monitor.config.agents import KINDS, POSES
from gap_monitor.io.messages.cdr import HEADER_SIZE, LITTLE_ENDIAN_HEADER, padding
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.io.messages.stamps import STAMP_END, with_first_stamp
from gap_monitor.signals.sightings import ODOMETRY_SIGNALS, Sighting
from gap_monitor.utils.jit import Floats

SIGHTINGS_TOPIC = "/gap_monitor/sightings"
SIGHTING_TYPE = "gap_monitor/msg/ReplaySighting"
SIGHTING_DEFINITION = """\
int64 source
int64 time
int64 arrived
float64[] rows
int64[] ids
int64[] kinds
bool is_on_base
string problem
"""
#: For viewers, with ``observed`` or ``predicted``.
AGENTS_TOPIC = "/gap_monitor/{}/agents"
AGENTS_TYPE = POSES


@cache
def _sighting_class() -> Any:
    typestore().register(get_types_from_msg(SIGHTING_DEFINITION, SIGHTING_TYPE))
    return typestore().types[SIGHTING_TYPE]


def serialize_sighting(sighting: Sighting) -> bytes:
    message = _sighting_class()(**sighting._asdict() | {"rows": sighting.rows.ravel()})
    return bytes(typestore().serialize_cdr(message, SIGHTING_TYPE))


def deserialize_sighting(raw: bytes) -> Sighting:
    """Raises what a damaged frame does."""
    _sighting_class()
    message: Any = typestore().deserialize_cdr(raw, SIGHTING_TYPE)
    ids, kinds = np.array(message.ids, np.int64), np.array(message.kinds, np.int64)
    rows = np.array(message.rows, float).reshape(len(ids), -1 if len(ids) else 3)
    is_sound = rows.shape[1] in (3, len(ODOMETRY_SIGNALS)) and (np.abs(rows) < 1e9).all()
    if not is_sound or len(kinds) != len(ids) or not np.isin(kinds, range(len(KINDS))).all():
        raise ValueError("sighting")
    times = message.time, message.arrived
    return Sighting(message.source, *times, rows, ids, kinds, message.is_on_base, message.problem)


def serialize_positions(positions: Floats, frame: str, stamp: int) -> bytes:
    """A ``PoseArray`` of (n, 3) positions. Packing them is far faster than an object for each."""
    name = frame.encode() + b"\0"
    start = (
        LITTLE_ENDIAN_HEADER + bytes(STAMP_END - HEADER_SIZE) + struct.pack("<I", len(name)) + name
    )
    start += bytes(padding(len(start), 4)) + struct.pack("<I", len(positions))
    poses = np.zeros((len(positions), 7), "<f8")
    poses[:, :3], poses[:, -1] = positions, 1.0
    start += bytes(padding(len(start), 8) if len(positions) else 0)
    return with_first_stamp(start + poses.tobytes(), stamp)

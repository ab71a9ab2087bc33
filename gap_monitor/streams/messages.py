"""Serialized ROS messages to samples and back, without ROS."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from gap_monitor.config.sources import JOINT_STATE, Source
from gap_monitor.core.jit import Floats, Ints
from gap_monitor.streams.frame import SECOND, Layout

QUANTITIES = ("position", "velocity", "effort")
CLOCK_TOPIC = "/clock"
_MAX_PLANS = 64


class BadMessageError(Exception):
    """One message cannot be used. Others on its topic may be fine."""


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


def first_stamp(raw: bytes) -> int:
    """The time that a serialized message starts with, as a header or a clock does."""
    seconds, rest = struct.unpack_from("<iI" if raw[1] else ">iI", raw, 4)
    return int(seconds * SECOND + rest)


def with_first_stamp(raw: bytes, stamp: int) -> bytes:
    packed = struct.pack("<iI" if raw[1] else ">iI", *divmod(stamp % (2**31 * SECOND), SECOND))
    return raw[:4] + packed + raw[12:]


class Codec:
    """Reads and writes the messages of one source."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source = source
        self.names_seen: dict[str, None] = {}
        self._signals = layout.signals(source.GROUP)
        self._index = layout.index[source.GROUP]
        # A bare array holds each joint's one signal.
        self._only = {signal.rpartition("/")[0]: signal for signal in self._signals}
        self._joints = source.joints or tuple(self._only)
        self._plans: dict[tuple[Any, ...], tuple[tuple[int, ...], Ints]] = {}

    def decode(self, raw: bytes) -> tuple[tuple[int, ...], Floats, int]:
        """The columns that a message fills, their values, and its stamp."""
        try:
            message: Any = typestore().deserialize_cdr(raw, self.source.type)
        except (SerdeError, struct.error, ValueError, IndexError, AssertionError):
            raise BadMessageError(f"a message that is no {self.source.type}") from None
        stamp = 0
        key: tuple[Any, ...]
        if self.source.type == JOINT_STATE:
            stamp = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
            arrays = [getattr(message, quantity) for quantity in QUANTITIES]
            key = (tuple(message.name), *map(len, arrays))
        else:
            arrays = [message.data[message.layout.data_offset :]]
            key = ((), len(arrays[0]))
        if key not in self._plans:
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            self._plans[key] = self._plan(key[0], key[1:])
        columns, picks = self._plans[key]
        return columns, np.concatenate(arrays, dtype=float)[picks], stamp

    def _plan(self, names: Sequence[str], lengths: Sequence[int]) -> tuple[tuple[int, ...], Ints]:
        if len(self.names_seen) < 200:
            self.names_seen.update(dict.fromkeys(names))
        names = names or self._joints
        found, start = {}, 0
        for quantity, length in zip(self._quantities(), lengths, strict=True):
            if length != len(names) and (length or len(lengths) == 1):
                raise BadMessageError(
                    f"{length} values for {len(names)} joints ({', '.join(names)})"
                )
            for i, name in enumerate(names[:length]):
                if name in self._joints and self._signal(name, quantity) in self._index:
                    found[self._index[self._signal(name, quantity)]] = start + i
            start += length
        columns = tuple(sorted(found))
        return columns, np.array([found[column] for column in columns], np.int64)

    def _quantities(self) -> Sequence[str]:
        return QUANTITIES if self.source.type == JOINT_STATE else [""]

    def _signal(self, joint: str, quantity: str) -> str:
        return f"{joint}/{quantity}" if quantity else self._only[joint]

    def encode(self, columns: Sequence[int], values: Floats, stamp: int) -> bytes | None:
        """This source's share of a sample as a message; None if it has no share."""
        known = {self._signals[c]: value for c, value in zip(columns, values, strict=True)}
        quantities = self._quantities()
        names = [j for j in self._joints if any(self._signal(j, q) in known for q in quantities)]
        if not names:
            return None
        types: Any = typestore().types
        if self.source.type != JOINT_STATE:
            names = list(self._joints)
        arrays = [
            np.array([known.get(self._signal(j, q), np.nan) for j in names])
            if any(self._signal(j, q) in known for j in names)
            else np.zeros(0)
            for q in quantities
        ]
        if self.source.type == JOINT_STATE:
            time = types["builtin_interfaces/msg/Time"](*divmod(stamp, SECOND))
            message = types[JOINT_STATE](types["std_msgs/msg/Header"](time, ""), names, *arrays)
        else:
            message = types[self.source.type](
                types["std_msgs/msg/MultiArrayLayout"]([], 0), *arrays
            )
        return bytes(typestore().serialize_cdr(message, self.source.type))

"""The line between the tick and perception in the worker. Neither end ever waits for the other."""

import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.streams.frame import SECOND, Frame, Series

#: A frame's time and stamp; the robot's clock minus this computer's; and the flags of ``Packet``.
_HEAD = struct.Struct("<qqq???")
PERIOD = SECOND * 35 // 1000
LARGEST = 1 << 20


class Packet(NamedTuple):
    time: int
    stamp: int
    ahead: int
    active: bool
    jumped: bool
    relearn: bool
    state: Series


def pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in ends:
        end.setblocking(False)
    return ends


def waiting(end: socket.socket, buffer: bytearray) -> Iterator[bytes]:
    with suppress(OSError):
        while size := end.recv_into(buffer):
            yield bytes(memoryview(buffer)[:size])


def unpacked(raw: bytes, width: int) -> Packet:
    count = (len(raw) - _HEAD.size) // (8 + 8 * width)
    times = np.frombuffer(raw, np.int64, count, _HEAD.size)
    rows = np.frombuffer(raw, float, count * width, _HEAD.size + 8 * count)
    head: Any = _HEAD.unpack_from(raw)
    return Packet._make((*head, Series(times, rows.reshape(count, width))))


class Link:
    """The tick's end: the robot's state goes out in batches, and verdicts come back."""

    def __init__(self, end: socket.socket, ahead: Callable[[], int]) -> None:
        self._end, self._ahead = end, ahead
        self._buffer = bytearray(LARGEST)
        self._states: list[Series] = []
        self._verdicts: tuple[str, ...] = ()
        self._sent_at = -PERIOD
        self._jumped = self._relearn = False

    def step(self, frame: Frame, *, active: bool) -> None:
        self._states.append(frame.state)
        self._jumped |= frame.jumped
        if frame.time - self._sent_at < PERIOD:
            return
        flags = active, self._jumped, self._relearn
        head = _HEAD.pack(frame.time, frame.stamp, self._ahead(), *flags)
        parts = [own[i].tobytes() for i in (0, 1) for own in self._states]
        self._sent_at, self._states = frame.time, []
        with suppress(OSError):  # A worker that is behind loses these.
            self._end.send(b"".join([head, *parts]))
            self._jumped = self._relearn = False
        self._verdicts += tuple(raw.decode() for raw in waiting(self._end, self._buffer))

    def relearn(self) -> None:
        self._relearn = True

    def collect(self) -> tuple[str, ...]:
        verdicts, self._verdicts = self._verdicts, ()
        return verdicts

"""The time at the start of a serialized message, as a header or a ``/clock`` message has it."""

import struct

from gap_monitor.io.messages.cdr import HEADER_SIZE
from gap_monitor.signals.time import SECOND

CLOCK_TOPIC = "/clock"
#: Bytes up to the end of the stamp, which is an int32 of seconds and a uint32 of nanoseconds.
STAMP_END = HEADER_SIZE + 8


def first_stamp(raw: bytes) -> int:
    """The stamp in ns; zero if the message is too short to have one."""
    if len(raw) < STAMP_END:
        return 0
    seconds, nanoseconds = struct.unpack_from(_stamp_format(raw), raw, HEADER_SIZE)
    return int(seconds * SECOND + nanoseconds)


def with_first_stamp(raw: bytes, stamp: int) -> bytes:
    """The message with another stamp, in ns. Its seconds wrap around to fit an int32."""
    if len(raw) < STAMP_END:
        return raw
    seconds, nanoseconds = divmod(stamp % (2**31 * SECOND), SECOND)
    packed = struct.pack(_stamp_format(raw), seconds, nanoseconds)
    return raw[:HEADER_SIZE] + packed + raw[STAMP_END:]


def _stamp_format(raw: bytes) -> str:
    return "<iI" if raw[1] else ">iI"

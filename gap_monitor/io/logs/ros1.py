"""ROS 1 messages as CDR.

rosbags would do this by generating Python from the bag's own definitions and running it.
"""

import struct

from gap_monitor.io.messages.cdr import CODES, HEADER, MAX_DEPTH, MAX_FIELDS
from gap_monitor.io.messages.definitions import Definitions

_SIZES = {name: struct.calcsize(f"<{code}") for name, code in CODES.items()}
_LENGTH = struct.Struct("<I")


def from_ros1(raw: bytes, name: str, definitions: Definitions) -> bytes:
    """Empty if it is no such message, which the decoder then reports."""
    out, budget = bytearray(b"\0\1\0\0"), MAX_FIELDS

    def put_length(length: int) -> None:
        out.extend(bytes((HEADER - len(out)) % 4) + _LENGTH.pack(length))

    def convert(kind: str, count: int, at: int, depth: int) -> int:
        """``count`` values from ``at``. Returns where they end."""
        nonlocal budget
        size = _SIZES.get(kind)
        budget -= 1 if size else count + 1
        if budget < 0 or depth > MAX_DEPTH or at > len(raw):
            raise struct.error
        if size:
            out.extend(bytes((HEADER - len(out)) % size if count else 0))
            out.extend(raw[at : at + size * count])
            return at + size * count
        for _ in range(count):
            if kind == "string":
                start, at = at + 4, at + 4 + _LENGTH.unpack_from(raw, at)[0]
                put_length(at - start + 1)
                out.extend(raw[start:at] + b"\0")
                continue
            at += 4 * (kind == "std_msgs/msg/Header")  # ROS 2 dropped its sequence number.
            for field, (inner, length) in definitions.members(kind).items():
                if length == 0:
                    length, at = _LENGTH.unpack_from(raw, at)[0], at + 4
                    put_length(length)
                if field == "structure_needs_at_least_one_member":
                    out.append(0)
                else:
                    at = convert(inner, 1 if length is None else length, at, depth + 1)
        return at

    try:
        return bytes(out) if convert(name, 1, 0, 0) == len(raw) else b""
    except (struct.error, OverflowError):
        return b""

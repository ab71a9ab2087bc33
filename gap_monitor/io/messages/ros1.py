"""Converting ROS 1 messages to CDR, so that one decoder serves both.

ROS 1 differs in that it pads nothing, ends a string with no zero, and has a sequence number in its
header. rosbags would convert by generating Python from the bag's own definitions and running it.
"""

import struct

from gap_monitor.io.messages.cdr import (
    LITTLE_ENDIAN_HEADER,
    MAX_DEPTH,
    MAX_FIELDS,
    STRUCT_CODES,
    padding,
    size_of,
)
from gap_monitor.io.messages.definitions import HEADER_TYPE, Definitions

_SIZES = {type_name: size_of(code) for type_name, code in STRUCT_CODES.items()}
_UINT32 = struct.Struct("<I")
#: The one byte that ROS 2 gives to a message without fields.
_PLACEHOLDER_FIELD = "structure_needs_at_least_one_member"


def ros1_to_cdr(raw: bytes, type_name: str, definitions: Definitions) -> bytes:
    """Convert a ROS 1 message to CDR.

    Returns empty bytes if ``raw`` is not a valid ``type_name``, which the decoder then reports.
    """
    converter = _Ros1Converter(raw, definitions)
    try:
        converter.copy(type_name, count=1, depth=0)
    except (struct.error, OverflowError):
        return b""
    return bytes(converter.output) if converter.offset == len(raw) else b""


class _Ros1Converter:
    def __init__(self, raw: bytes, definitions: Definitions) -> None:
        self.output = bytearray(LITTLE_ENDIAN_HEADER)
        self.offset = 0  # The read position in ``raw``.
        self._raw = raw
        self._definitions = definitions
        self._fields_left = MAX_FIELDS

    def copy(self, type_name: str, count: int, depth: int) -> None:
        """Convert the next ``count`` values, which are of this type."""
        size = _SIZES.get(type_name)
        self._fields_left -= 1 if size else count + 1
        if self._fields_left < 0 or depth > MAX_DEPTH or self.offset > len(self._raw):
            raise struct.error("the message is over a limit, or ends too early")
        if size:
            if count:  # An empty sequence is not padded.
                self.output += bytes(padding(len(self.output), size))
                self._copy_bytes(size * count)
        elif type_name == "string":
            for _ in range(count):
                self._copy_string()
        else:
            for _ in range(count):
                self._copy_message(type_name, depth)

    def _copy_message(self, type_name: str, depth: int) -> None:
        if type_name == HEADER_TYPE:
            self.offset += _UINT32.size  # The sequence number.
        for name, member in self._definitions.members(type_name).items():
            count = 1 if member.length is None else member.length
            if member.is_sequence:
                count = self._read_length()
                self._write_length(count)
            if name == _PLACEHOLDER_FIELD:
                self.output.append(0)
            else:
                self.copy(member.type, count, depth + 1)

    def _copy_string(self) -> None:
        length = self._read_length()
        self._write_length(length + 1)
        self._copy_bytes(length)
        self.output.append(0)

    def _copy_bytes(self, count: int) -> None:
        self.output += self._raw[self.offset : self.offset + count]
        self.offset += count

    def _read_length(self) -> int:
        length: int = _UINT32.unpack_from(self._raw, self.offset)[0]
        self.offset += _UINT32.size
        return length

    def _write_length(self, length: int) -> None:
        self.output += bytes(padding(len(self.output), _UINT32.size)) + _UINT32.pack(length)

"""Reading fields out of CDR, the format in which ROS 2 serializes messages.

Most messages on a topic have the same array lengths and strings, and so have their numbers at the
same offsets. ``FieldMap`` walks one message to find the offsets, and ``FieldReader`` reads every
message with the same offsets using ``struct``. This is written by hand for speed: on a JointState
of 12 joints it is 10 times as fast as deserializing with rosbags, and on a Unitree LowState over
100 times.
"""

import re
import struct
from collections.abc import Collection
from typing import Any, NamedTuple

from gap_monitor.io.messages.definitions import Definitions, Member
from gap_monitor.utils.errors import InputError, abridged

#: The ``struct`` format character of each numeric type.
STRUCT_CODES = {
    "bool": "?",
    "byte": "B",
    "octet": "B",
    "char": "B",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}
#: The header that starts a little-endian message. Its second byte is 0 in a big-endian message.
LITTLE_ENDIAN_HEADER = b"\0\1\0\0"
#: The header's size in bytes. Alignment counts from the end of the header.
HEADER_SIZE = len(LITTLE_ENDIAN_HEADER)
#: The size in bytes of the length that precedes a sequence or a string.
LENGTH_SIZE = 4
#: The most levels of nesting in a message. The limit stops a type that contains itself.
MAX_DEPTH = 32
#: The most fields in a message, counting an array of numbers as one. This bounds the time to walk a
#: message.
MAX_FIELDS = 50_000
#: The most characters in the text of a ``BadMessageError``, which goes into an alert.
_MAX_PROBLEM = 600
#: An element of an array, as in ``position[3]``, or a number packed there: ``data[4]:float32``.
_ELEMENT = re.compile(r"(?P<array>.+)\[(?P<index>\d{1,7})\](?::(?P<packed>\w+))?", re.ASCII)


class BadMessageError(Exception):
    """One message cannot be used. Others on its topic may be fine."""

    def __init__(self, message: str) -> None:
        super().__init__(abridged(message, _MAX_PROBLEM))


def size_of(code: str) -> int:
    """Bytes that a ``struct`` format takes, without padding."""
    return struct.calcsize(f"<{code}")


def padding(offset: int, size: int) -> int:
    """Bytes to skip at ``offset``, since CDR aligns a number to its own size."""
    return (HEADER_SIZE - offset) % size


class FieldLocation(NamedTuple):
    offset: int  # Bytes from the start of the message.
    code: str  # The field's ``struct`` format.


class FieldReader(NamedTuple):
    """Reads numbers at fixed offsets, from the messages to which those offsets apply."""

    min_size: int  # The shortest message that can be read, in bytes.
    guards: struct.Struct  # Picks the bytes that decide the offsets: lengths and strings.
    expected: tuple[bytes, ...]  # Those bytes in the message that was walked.
    values: struct.Struct

    def read(self, raw: bytes) -> tuple[Any, ...] | None:
        """The numbers; None if the message has other lengths or strings."""
        if len(raw) < self.min_size or self.guards.unpack_from(raw) != self.expected:
            return None
        return self.values.unpack_from(raw)


class FieldMap:
    """Where the fields of one message lie, by paths such as ``points[0].positions[2]``.

    The message is walked as far as the last of the ``wanted`` top-level fields. Raises
    ``BadMessageError`` if the message is not a valid ``type_name``.
    """

    def __init__(
        self, raw: bytes, type_name: str, definitions: Definitions, wanted: Collection[str]
    ) -> None:
        self.lengths: dict[str, int] = {}  # The length of each sequence, by path.
        self.texts: dict[str, str] = {}
        self._raw = raw
        self._definitions = definitions
        self._numbers: dict[str, FieldLocation] = {}  # For an array, its first element.
        self._array_lengths: dict[str, int] = {}  # The length of each numeric array or sequence.
        # The bytes that a message must share with this one for a ``reader`` to accept it.
        # The first such guard is the header's byte order.
        self._guards = {FieldLocation(0, "2s")}
        self._offset = HEADER_SIZE
        self._fields_left = MAX_FIELDS
        try:
            self._byte_order = byte_order(raw)
            self._walk_message(type_name, set(wanted))
        except struct.error:
            raise BadMessageError(f"a message that is no {type_name}") from None
        except InputError as error:  # A nested type, first met here, has no usable definition.
            raise BadMessageError(f"a message that cannot be read: {error}") from None

    def locate(self, path: str) -> FieldLocation | None:
        """Where a number lies; None if it is past the end of its sequence."""
        if path in self._numbers:
            return self._numbers[path]
        element = _ELEMENT.fullmatch(path)
        if not element or element["array"] not in self._array_lengths:
            return None
        first = self._numbers[element["array"]]
        stride = size_of(first.code)
        start = int(element["index"]) * stride
        code = STRUCT_CODES.get(element["packed"], first.code)
        if start + size_of(code) > self._array_lengths[element["array"]] * stride:
            return None
        return FieldLocation(first.offset + start, code)

    def constant(self, path: str) -> Any:
        """The string or number at ``path``; None if the message has no such field.

        A ``reader`` that is made afterwards accepts only messages with the same value there.
        """
        location = self.locate(path)
        if location is None:
            return self.texts.get(path)
        self._guard(location.offset, size_of(location.code))
        return struct.unpack_from(self._byte_order + location.code, self._raw, location.offset)[0]

    def reader(self, locations: list[FieldLocation]) -> FieldReader:
        """A reader of the numbers at ``locations``, which must be sorted and distinct."""
        guards = self._struct_of(sorted(self._guards))
        expected = guards.unpack_from(self._raw)
        return FieldReader(self._offset, guards, expected, self._struct_of(locations))

    def _walk_message(self, type_name: str, wanted: set[str]) -> None:
        for name, member in self._definitions.members(type_name).items():
            if not wanted:
                break
            self._walk(name, member, depth=0)
            wanted.discard(name)
        if self._offset > len(self._raw):
            raise struct.error("the message ends too early")

    def _walk(self, path: str, member: Member, depth: int) -> None:
        self._fields_left -= 1
        if self._fields_left < 0 or depth > MAX_DEPTH:
            raise BadMessageError(
                f"a message over the limit of {MAX_FIELDS} fields or {MAX_DEPTH} levels"
            )
        length = member.length
        if member.is_sequence:
            length = self.lengths[path] = self._read_length()
        if member.type in STRUCT_CODES:
            self._walk_numbers(path, STRUCT_CODES[member.type], length)
        elif length is not None:
            for i in range(length):
                self._walk(f"{path}[{i}]", member.element, depth + 1)
        elif member.is_message:
            for name, inner in self._definitions.members(member.type).items():
                self._walk(f"{path}.{name}", inner, depth + 1)
        elif member.type == "string":
            self.texts[path] = self._read_string()
        else:
            raise BadMessageError(f"a field of type {member.type}, which cannot be read")

    def _walk_numbers(self, path: str, code: str, length: int | None) -> None:
        """Record where ``length`` numbers lie and step past them. None means a single number."""
        size = size_of(code)
        if length != 0:  # An empty sequence is not padded.
            self._offset += padding(self._offset, size)
        self._numbers[path] = FieldLocation(self._offset, code)
        if length is None:
            self._offset += size
        else:
            self._array_lengths[path] = length
            self._offset += size * length

    def _read_length(self) -> int:
        self._offset += padding(self._offset, LENGTH_SIZE)
        self._guard(self._offset, LENGTH_SIZE)
        length: int = struct.unpack_from(f"{self._byte_order}I", self._raw, self._offset)[0]
        self._offset += LENGTH_SIZE
        if length > len(self._raw) - self._offset:
            raise struct.error("a sequence is longer than the message")
        return length

    def _read_string(self) -> str:
        size = self._read_length()
        self._guard(self._offset, size)
        encoded = self._raw[self._offset : self._offset + size]
        self._offset += size
        return encoded.rstrip(b"\0").decode(errors="replace")

    def _guard(self, offset: int, size: int) -> None:
        self._guards.add(FieldLocation(offset, f"{size}s"))

    def _struct_of(self, locations: list[FieldLocation]) -> struct.Struct:
        """One format that picks these fields, and skips the bytes between them."""
        parts = [self._byte_order]
        end = 0
        for offset, code in locations:
            if offset < end:
                raise BadMessageError("a message in which the config's fields overlap")
            parts.append(f"{offset - end}x{code}")
            end = offset + size_of(code)
        return struct.Struct("".join(parts))


def byte_order(raw: bytes) -> str:
    """``struct``'s character for it. Raises ``struct.error`` unless the message is plain CDR."""
    if len(raw) < HEADER_SIZE or raw[0] != 0 or raw[1] > 1:
        raise struct.error("the header is not that of plain CDR")
    return "<" if raw[1] else ">"

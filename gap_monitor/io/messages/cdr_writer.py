"""Writing a CDR message from values by field path.

rosbags serializes a type only after it has generated and run Python code from its definition. A
config may name anyone's ``.msg`` files, and those must stay data, so messages are written here.
"""

import math
import re
import struct
from collections.abc import Mapping

from gap_monitor.io.messages.cdr import (
    LITTLE_ENDIAN_HEADER,
    MAX_FIELDS,
    STRUCT_CODES,
    BadMessageError,
    padding,
    size_of,
)
from gap_monitor.io.messages.definitions import Definitions, Member

#: Numbers and strings by path, such as ``position[3]`` or ``header.frame_id``.
FieldValues = Mapping[str, float | str]


def serialize(type_name: str, definitions: Definitions, values: FieldValues) -> bytes:
    """A little-endian message with these values. Raises ``BadMessageError`` if one does not fit.

    A sequence is as long as its highest index needs. Holes in a sequence of floats are NaN, and
    all other fields without a value are zero or empty.
    """
    try:
        writer = _CdrWriter(type_name, definitions, _with_packed_numbers_as_bytes(values))
        writer.write("", Member(type_name, None))
    except (struct.error, ValueError, OverflowError, RecursionError):
        raise BadMessageError(f"a value that does not fit a {type_name}") from None
    return bytes(writer.output)


class _CdrWriter:
    def __init__(self, type_name: str, definitions: Definitions, values: FieldValues) -> None:
        self.output = bytearray(LITTLE_ENDIAN_HEADER)
        self._type_name = type_name
        self._definitions = definitions
        self._values = values
        self._lengths = _sequence_lengths(values)
        self._fields_left = MAX_FIELDS + 2 * len(values)

    def write(self, path: str, member: Member, default: float = 0.0) -> None:
        self._fields_left -= 1
        if self._fields_left < 0:
            raise BadMessageError(f"{self._type_name} is over the limit of {MAX_FIELDS} fields")
        if member.length is not None:
            self._write_array(path, member)
        elif member.is_message:
            for name, inner in self._definitions.members(member.type).items():
                self.write(f"{path}.{name}" if path else name, inner)
        elif member.type in STRUCT_CODES:
            self._write_number(member.type, self._values.get(path, default))
        else:
            encoded = str(self._values.get(path, "")).encode() + b"\0"
            self._write_number("uint32", len(encoded))
            self.output += encoded

    def _write_array(self, path: str, member: Member) -> None:
        length = member.length or self._lengths.get(path, 0)
        if member.is_sequence:
            self._write_number("uint32", length)
        default = math.nan if member.is_sequence and member.type.startswith("float") else 0.0
        element = member.element
        for i in range(length):
            self.write(f"{path}[{i}]", element, default)

    def _write_number(self, type_name: str, value: float | str) -> None:
        self.output += bytes(padding(len(self.output), size_of(STRUCT_CODES[type_name])))
        self.output += _number_as_bytes(type_name, value)


def _number_as_bytes(type_name: str, value: float | str) -> bytes:
    if isinstance(value, str):
        raise ValueError("a text in place of a number")
    number = value if type_name.startswith("float") else round(value)
    return struct.pack(f"<{STRUCT_CODES[type_name]}", number)


def _with_packed_numbers_as_bytes(values: FieldValues) -> FieldValues:
    """Replace a path such as ``data[4]:float32`` by ``data[4]`` to ``data[7]``."""
    expanded: dict[str, float | str] = {}
    for path, value in values.items():
        element, _, packed_type = path.partition(":")
        if not packed_type:
            expanded[path] = value
            continue
        array, _, start = element.removesuffix("]").rpartition("[")
        for index, byte in enumerate(_number_as_bytes(packed_type, value), int(start)):
            expanded[f"{array}[{index}]"] = byte
    return expanded


def _sequence_lengths(values: FieldValues) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for path in values:
        for subscript in re.finditer(r"\[(.*?)\]", path):
            array = path[: subscript.start()]
            lengths[array] = max(lengths.get(array, 0), int(subscript[1]) + 1)
    return lengths

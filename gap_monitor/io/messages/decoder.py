"""Serialized messages to samples.

The first message with new array lengths, joint names or flags is walked field by field, which is
slow. The result is a ``_Plan``, which quickly reads every later message of the same structure.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.config.sources import CaseSourceConfig
from gap_monitor.config.values import UNUSED
from gap_monitor.io.messages.cdr import BadMessageError, FieldLocation, FieldMap, FieldReader
from gap_monitor.io.messages.converter import SignalConverter
from gap_monitor.io.messages.readings import Key, Reading
from gap_monitor.io.messages.source_fields import SourceFields
from gap_monitor.signals.frame import Sample
from gap_monitor.utils.jit import Floats

#: The most joint names in one message.
MAX_NAMES = 2000
#: The most characters in a joint's name.
MAX_NAME_LENGTH = 200
#: The most plans that are cached. A topic needs one for each publisher and order of joints.
_MAX_PLANS = 32
#: No more joint names are collected for error messages once there are this many.
_MAX_NAMES_SEEN = 200
#: The most leading elements that an array's ``data_offset`` can skip. This bounds a plan's memory.
_MAX_SKIPPED = 1 << 16
#: A stamp of this many ns or more counts as absent, so that the difference of two stamps still fits
#: an int64.
_MAX_STAMP = 2**62
#: The first element of a covariance with which an Imu message says that a signal is absent.
_ABSENT = -1
#: The path of the array in ``position[{index}]``, and in each alternative of ``a[..]|b[..]``.
_JOINT_ARRAY = re.compile(r"([^|]+?)\[\{index\}\]")


class _Plan(NamedTuple):
    """How to read the messages that have the same lengths, strings and flags."""

    reader: FieldReader
    stamp_terms: list[tuple[int, int]]  # Each stamp field's index, and its unit in ns.
    columns: tuple[int, ...]
    convert: Callable[[Floats], Floats]  # From the reader's numbers to the columns' values.
    lapses: bool = False  # Whether NaN means "no reading at the moment", as in ``Sample``.


class MessageDecoder:
    """Decodes the messages of the source at ``index`` in ``Config.sources``."""

    def __init__(self, index: int, fields: SourceFields) -> None:
        self.names_seen: dict[str, None] = {}  # Joint names, in order of appearance.
        self._index = index
        self._fields = fields
        self._source = fields.source
        self._is_text = isinstance(fields.source, CaseSourceConfig)
        self._plans: deque[_Plan] = deque(maxlen=_MAX_PLANS)

    def decode(self, raw: bytes, sent: int, arrived: int) -> Sample:
        """Decode one serialized message into a sample, or raise ``BadMessageError``.

        ``sent`` and ``arrived`` are in ns, as in ``Sample``.
        """
        if self._is_text:
            message = FieldMap(raw, self._source.type, self._fields.definitions, ["data"])
            text = message.texts["data"]
            return Sample(self._index, (), np.zeros(0), 0, sent, arrived, text=text)
        for plan in self._plans:
            if (numbers := plan.reader.read(raw)) is not None:
                break
        else:
            plan = self._make_plan(raw)
            self._plans.appendleft(plan)
            numbers = plan.reader.values.unpack_from(raw)
        stamp = 0
        for i, unit in plan.stamp_terms:
            stamp += numbers[i] * unit
        stamp = round(stamp) if abs(stamp) < _MAX_STAMP else 0
        values = plan.convert(np.array(numbers, float))
        return Sample(self._index, plan.columns, values, stamp, sent, arrived, plan.lapses)

    def _make_plan(self, raw: bytes) -> _Plan:
        fields = self._fields
        message = FieldMap(raw, self._source.type, fields.definitions, fields.top_level_fields)
        if fields.modes:
            return self._mode_plan(message)
        readings = self._readings_in(message)
        flagged = [reading for reading in readings if self._is_flagged_absent(reading, message)]
        located = _locate_keys(message, readings)
        stamp_units = self._locate_stamp(message)
        locations = sorted({*located.values(), *stamp_units})
        index_of = {location: i for i, location in enumerate(locations)}
        key_indices = {key: index_of[location] for key, location in located.items()}
        converter = SignalConverter(
            readings, lambda _, key: key_indices.get(key), fields.layout, self._source.GROUP
        )
        return _Plan(
            reader=message.reader(locations),
            stamp_terms=[(index_of[location], unit) for location, unit in stamp_units.items()],
            columns=converter.columns,
            convert=_blanking_absent(flagged, key_indices, converter.values),
            lapses=converter.lapses or bool(flagged),
        )

    def _mode_plan(self, message: FieldMap) -> _Plan:
        """The plan for a message on a mode topic.

        The mode fields are read as constants, so each of their values gets its own plan.
        """
        modes = self._fields.modes
        is_active = [mode.is_meant_by(name, message.constant(path)) for name, mode, path in modes]
        stamp_units = self._locate_stamp(message)
        locations = sorted(stamp_units)
        return _Plan(
            reader=message.reader(locations),
            stamp_terms=[(locations.index(at), unit) for at, unit in stamp_units.items()],
            columns=tuple(self._fields.layout.index["mode"][mode.name] for mode in modes),
            convert=lambda _: np.array(is_active, float),
        )

    def _locate_stamp(self, message: FieldMap) -> dict[FieldLocation, int]:
        return {
            location: unit
            for path, unit in self._fields.stamp_units.items()
            if (location := message.locate(path))
        }

    def _is_flagged_absent(self, reading: Reading, message: FieldMap) -> bool:
        flag = self._source.preset.absent_flags.get(reading.name)
        return flag is not None and message.constant(flag) == _ABSENT

    def _readings_in(self, message: FieldMap) -> list[Reading]:
        """The readings for the message's joints: those that it names, or else the config's."""
        fields, offset_path = self._fields, self._source.preset.offset_path
        names = self._joint_names_in(message)
        skipped = min(message.constant(offset_path), _MAX_SKIPPED) if offset_path else 0
        self._check_array_lengths(message, skipped, names or fields.joints)
        self._check_velocity_frame(message)
        if not names:
            return fields.readings_for([UNUSED] * skipped + list(fields.joints))
        joint_of = {fields.layout.aliases.get(joint, joint): joint for joint in fields.joints}
        return fields.readings_for([joint_of.get(name, UNUSED) for name in names])

    def _joint_names_in(self, message: FieldMap) -> list[str]:
        if not self._fields.name_pattern:
            return []
        names: list[str] = []
        while (name := message.constant(self._fields.name_path(len(names)))) is not None:
            names.append(str(name))
            if len(names) > MAX_NAMES or len(names[-1]) > MAX_NAME_LENGTH:
                raise BadMessageError(
                    f"names over the limit of {MAX_NAMES}, or of {MAX_NAME_LENGTH} characters each"
                )
        if len(self.names_seen) < _MAX_NAMES_SEEN:
            self.names_seen.update(dict.fromkeys(names))
        return names

    def _check_array_lengths(self, message: FieldMap, skipped: int, joints: Sequence[str]) -> None:
        """Raise ``BadMessageError`` unless each per-joint sequence has a value for each joint.

        A sequence may also be empty, except in a bare array such as a ``Float64MultiArray``.
        """
        expected = skipped + len(joints)
        may_be_empty = not self._source.preset.offset_path
        for entry in self._fields.entries.values():
            for array in _JOINT_ARRAY.findall("|".join(entry.locations)):
                length = message.lengths.get(array, expected)
                if length == expected or (length == 0 and may_be_empty):
                    continue
                if self._source.GROUP == "observation":
                    what = "inputs of the policy"
                else:
                    what = f"joints ({', '.join(joints)})"
                raise BadMessageError(f"{length} values for {expected} {what}")

    def _check_velocity_frame(self, message: FieldMap) -> None:
        """Refuse a velocity along the body where the config expects it in the world's frame."""
        signal, flag = "base/linear_velocity", self._source.preset.body_frame_flag
        if flag and signal in self._fields.layout.world and signal in self._fields.entries:
            path, body_frame = flag
            if message.constant(path) == body_frame:
                raise BadMessageError(
                    f"velocity in the body's frame; set frame: frd on {signal} in fields"
                )


def _locate_keys(message: FieldMap, readings: Sequence[Reading]) -> dict[Key, FieldLocation]:
    """For each key that the message has, where the first of its alternatives lies."""
    located = {}
    for reading in readings:
        for key in reading.keys:
            if location := next(filter(None, map(message.locate, key)), None):
                located[key] = location
    return located


def _blanking_absent(
    flagged: Sequence[Reading], key_indices: dict[Key, int], convert: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    """Wrap ``convert`` so that a reading flagged as absent becomes NaN if it is exactly neutral.

    The flag alone is not enough, since drivers also set it on signals that they do send. A vector
    is neutral if it is zero, and a quaternion if its x, y and z are zero.
    """
    if not flagged:
        return convert
    checks = []
    for reading in flagged:
        indices = [key_indices[key] for key in reading.keys]
        checks.append((indices, indices[1:] if reading.is_quaternion else indices))

    def blank_and_convert(numbers: Floats) -> Floats:
        for indices, zero_if_neutral in checks:
            if not numbers[zero_if_neutral].any():
                numbers[indices] = math.nan
        return convert(numbers)

    return blank_and_convert

"""Samples to serialized messages, for playing a log that has none, such as a CSV file."""

import math

import numpy as np

from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.cdr_writer import FieldValues, serialize
from gap_monitor.io.messages.readings import Reading
from gap_monitor.io.messages.source_fields import ModeField, SourceFields
from gap_monitor.signals.frame import Sample
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.jit import Floats

_BOOLEANS = {"true": 1.0, "false": 0.0}


def encode_sample(fields: SourceFields, sample: Sample, stamp: int) -> bytes | None:
    """Serialize the sample's signals that the source carries; None if it carries none.

    ``stamp`` is in ns.
    """
    source = fields.source
    row = np.full(len(fields.layout.signals(source.GROUP)), math.nan)
    row[list(sample.columns)] = sample.values
    if fields.modes:
        values = _mode_values(fields, row)
    else:
        values = _signal_values(fields, row, set(sample.columns))
    if not values:
        return None
    values = {**values, **_stamp_values(fields, stamp)}
    try:
        return serialize(source.type, fields.definitions, values)
    except BadMessageError as error:
        raise InputError(f"cannot publish on {source.topic}: {error}") from None


def _stamp_values(fields: SourceFields, stamp: int) -> FieldValues:
    values: dict[str, float] = {}
    remainder = stamp
    for path, unit in fields.stamp_units.items():
        field_type = fields.member_at(path).type
        if field_type.startswith("float"):
            values[path] = remainder / unit
            remainder = 0
        else:
            count, remainder = divmod(remainder, unit)
            values[path] = count % 2**31 if field_type.endswith("int32") else count
    return values


def _signal_values(fields: SourceFields, row: Floats, columns: set[int]) -> FieldValues:
    """The message's field values, by path, for the signals in a sample.

    ``row`` has all signals of the group, and ``columns`` are the columns that the sample has.
    """

    def is_sampled(reading: Reading) -> bool:
        return not columns.isdisjoint(reading.columns)

    values: dict[str, float | str] = {}
    readings = fields.readings
    if fields.name_pattern:
        sampled = filter(is_sampled, readings)
        joints = list(dict.fromkeys(reading.joint for reading in sampled if reading.joint))
        readings = fields.readings_for(joints)
        values.update(_joint_names(fields, joints))
    sampled_names = {reading.name for reading in readings if is_sampled(reading)}
    if not sampled_names:
        return {}
    is_bare_array = bool(fields.source.preset.offset_path)
    if is_bare_array:  # The array needs its full length, whichever joints the sample has.
        values[f"data[{len(fields.joints) - 1}]"] = math.nan
    for reading in readings:
        # A field that every message has must not read as zero where the log has nothing.
        first_path = reading.keys[0][0]  # Such as ``position[2]``.
        is_in_joint_array = reading.joint and "[" in first_path
        if reading.name in sampled_names or not is_in_joint_array:
            numbers = reading.raw_of(row) or [math.nan] * len(reading.keys)
            paths = [key[0] if len(key) == 1 else fields.first_valid(key) for key in reading.keys]
            values.update(zip(paths, numbers, strict=True))
    return values


def _joint_names(fields: SourceFields, joints: list[str]) -> FieldValues:
    """The name of each joint on the topic, or its id if the field is a number."""
    names: dict[str, float | str] = {}
    for i, joint in enumerate(joints):
        name = fields.layout.aliases.get(joint, joint)
        is_id = fields.member_at(fields.name_pattern).type != "string" and name.isdecimal()
        names[fields.name_path(i)] = int(name) if is_id else name
    return names


def _mode_values(fields: SourceFields, row: Floats) -> FieldValues:
    """The value that announces the active mode; if none is active, values that announce none."""
    inactive: dict[str, float | str] = {}
    for field in fields.modes:
        value = _announcing_value(fields, field)
        if row[fields.layout.index["mode"][field.name]] == 1:
            return {field.path: value}
        inactive[field.path] = "" if isinstance(value, str) else float(value == 0)
    return inactive


def _announcing_value(fields: SourceFields, field: ModeField) -> float | str:
    text = field.mode.value[0] if field.mode.value else field.name
    if fields.member_at(field.path).type == "string":
        return text
    try:
        return float(_BOOLEANS.get(text.lower(), text))
    except ValueError:
        raise InputError(f"modes.{field.name}: {field.path} is a number, not {text!r}") from None

"""The monitor's reading and writing of serialized messages, against rosbags'."""

import contextlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.io.messages.cdr import BadMessageError, FieldMap
from gap_monitor.io.messages.cdr_writer import serialize
from gap_monitor.io.messages.definitions import Definitions
from rigs.messages import STORE, build

TYPE = "trajectory_msgs/msg/JointTrajectory"
TOP_LEVEL_FIELDS = ["header", "joint_names", "points"]
numbers = st.lists(st.floats(-1e6, 1e6), max_size=3)
names = st.lists(st.text("abé_", max_size=6), max_size=3)


@given(names, st.lists(st.tuples(numbers, numbers), max_size=3), st.booleans())
def test_every_field_is_found_in_either_byte_order(joints, points, little_endian):
    message = build(
        TYPE, {"header": {"frame_id": "".join(joints)}, "joint_names": joints, "points": points}
    )
    raw = bytes(STORE.serialize_cdr(message, TYPE, little_endian=little_endian))
    values = {f"joint_names[{i}]": name for i, name in enumerate(joints)}
    for i, point in enumerate(points):
        values[f"points[{i}].time_from_start.sec"] = 0
        for field, array in zip(("positions", "velocities"), point, strict=True):
            values |= {f"points[{i}].{field}[{j}]": value for j, value in enumerate(array)}
    values["header.frame_id"] = "".join(joints)
    fields = FieldMap(raw, TYPE, Definitions(), TOP_LEVEL_FIELDS)
    assert {path: fields.constant(path) for path in values} == values
    assert fields.locate(f"points[{len(points)}].positions[0]") is None
    if little_endian:
        assert serialize(TYPE, Definitions(), values) == raw


@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_damaged_bytes_are_refused_or_read_within_bounds(rng):
    message = build(TYPE, {"joint_names": ["a", "b"], "points": [([1, 2], [3])] * 2})
    raw = np.frombuffer(STORE.serialize_cdr(message, TYPE), np.uint8).copy()
    raw[rng.integers(len(raw), size=3)] = rng.integers(256, size=3)
    raw = raw[: rng.integers(len(raw) // 2, 2 * len(raw))].tobytes()
    with contextlib.suppress(BadMessageError):
        location = FieldMap(raw, TYPE, Definitions(), TOP_LEVEL_FIELDS).locate(
            "points[1].positions[1]"
        )
        assert location is None or location.offset + 8 <= len(raw)

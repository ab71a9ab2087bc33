"""The monitor's own reading and writing of serialized messages, against rosbags'."""

import contextlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.io.messages.cdr import BadMessageError, Shape, pack
from gap_monitor.io.messages.definitions import Definitions
from rigs.messages import STORE, build

KIND = "trajectory_msgs/msg/JointTrajectory"
ROOTS = ["header", "joint_names", "points"]
numbers = st.lists(st.floats(-1e6, 1e6), max_size=3)
names = st.lists(st.text("abé_", max_size=6), max_size=3)


@given(names, st.lists(st.tuples(numbers, numbers), max_size=3), st.booleans())
def test_every_field_is_found_in_either_byte_order(joints, points, little):
    message = build(
        KIND, {"header": {"frame_id": "".join(joints)}, "joint_names": joints, "points": points}
    )
    raw = bytes(STORE.serialize_cdr(message, KIND, little_endian=little))
    values = {f"joint_names[{i}]": name for i, name in enumerate(joints)}
    for i, point in enumerate(points):
        values[f"points[{i}].time_from_start.sec"] = 0
        for field, own in zip(("positions", "velocities"), point, strict=True):
            values |= {f"points[{i}].{field}[{j}]": value for j, value in enumerate(own)}
    values["header.frame_id"] = "".join(joints)
    shape = Shape(raw, KIND, Definitions(), ROOTS)
    assert {path: shape.constant(path) for path in values} == values
    assert shape.place(f"points[{len(points)}].positions[0]") is None
    assert not little or pack(KIND, Definitions(), values) == raw


@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_damaged_bytes_are_refused_or_read_within_bounds(rng):
    message = build(KIND, {"joint_names": ["a", "b"], "points": [([1, 2], [3])] * 2})
    raw = np.frombuffer(STORE.serialize_cdr(message, KIND), np.uint8).copy()
    raw[rng.integers(len(raw), size=3)] = rng.integers(256, size=3)
    raw = raw[: rng.integers(len(raw) // 2, 2 * len(raw))].tobytes()
    with contextlib.suppress(BadMessageError):
        place = Shape(raw, KIND, Definitions(), ROOTS).place("points[1].positions[1]")
        assert place is None or place.offset + 8 <= len(raw)

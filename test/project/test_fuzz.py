"""Damaged input gives a result or one clear refusal. ``rigs.fuzzing`` runs longer campaigns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.config import document
from gap_monitor.io.logs.numbers import NumberReader
from gap_monitor.io.messages.cdr import BadMessageError, FieldMap
from gap_monitor.io.messages.definitions import Definitions
from gap_monitor.io.messages.ros1 import ros1_to_cdr
from gap_monitor.io.messages.stamps import first_stamp, with_first_stamp
from gap_monitor.utils.errors import InputError
from rigs.bags import STORE
from rigs.fuzzing import TARGETS
from rigs.fuzzing.harness import is_taken
from rigs.messages import build

SAMPLE_COUNTS = dict.fromkeys(TARGETS, 25) | {"raw_messages": 2000, "sensor_messages": 500}
SAMPLE_COUNTS |= {
    "definitions": 250,
    "field_paths": 80,
    "pictures": 200,
    "lerobot": 80,
    "network": 80,
}


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_taken_or_refused(name, tmp_path):
    attempt = TARGETS[name](tmp_path)
    outcomes = {is_taken(attempt, seed) for seed in range(SAMPLE_COUNTS[name])}
    # With only one outcome, the samples or the damage would be of no use. No stream is refused.
    assert outcomes == ({True} if name.endswith("_stream") else {True, False})


@given(st.text("[]{}:,&*!|>-?#'\"\\%<= \n\tUux01a", max_size=30))
def test_any_yaml_is_plain_data_or_refused(text):
    try:
        tree = document.parse(text, "origin")
    except InputError as error:
        tree = str(error)
        assert tree.startswith("origin")
    assert isinstance(tree, str | list | dict | None)


@pytest.mark.parametrize(
    "text", [r'"\UFFFFFFFF"', r'"\ud800"', r'a: "\0"', f"%YAML {'9' * 5000}.1"], ids=range(4)
)
def test_an_escape_that_is_no_character_is_refused(text):
    with pytest.raises(InputError):
        document.parse(text, "origin")


@pytest.mark.parametrize(
    "cell", ["1e-" + "9" * 30, "0001-01-01 00:00:00+10:00", "9999-01-01 00:00:00", "1e30"]
)
def test_a_time_out_of_range_is_named(cell):
    with pytest.raises(ValueError, match=cell[:4]):
        NumberReader(".").nanoseconds(cell, 10**9)


@given(st.binary(max_size=11))
def test_a_short_clock_message_has_no_time(raw):
    assert (first_stamp(raw), with_first_stamp(raw, 5)) == (0, raw)


def test_an_inner_type_that_is_unknown_spoils_only_its_message():
    definitions = Definitions((), {"acme/msg/A": "Lost[] extras\nuint8 q"})
    assert FieldMap(b"\0\1\0\0\0\0\0\0\7", "acme/msg/A", definitions, ["q"]).constant("q") == 7
    with pytest.raises(BadMessageError, match="fields of acme/msg/Lost are unknown"):
        FieldMap(b"\0\1\0\0\1\0\0\0\7", "acme/msg/A", definitions, ["q"])


@given(st.lists(st.text("ab", max_size=5), max_size=3), st.lists(st.floats(-9, 9), max_size=3))
def test_ros1_bytes_become_what_rosbags_would_have_written(names, values):
    fields_by_type = {
        "trajectory_msgs/msg/JointTrajectory": {"joint_names": names, "points": [[values]] * 2},
        "nav_msgs/msg/Odometry": {"child_frame_id": "".join(names)},
        "sensor_msgs/msg/PointCloud2": {
            "fields": [[name] for name in names],
            "data": [1] * len(values),
        },
        "std_msgs/msg/Empty": {},
    }
    for kind, fields in fields_by_type.items():
        raw = bytes(STORE.serialize_cdr(build(kind, fields), kind))
        ros1_raw = bytes(STORE.cdr_to_ros1(raw, kind))
        assert ros1_to_cdr(ros1_raw, kind, Definitions()) == raw
        assert ros1_to_cdr(ros1_raw + b"\0", kind, Definitions()) == b""

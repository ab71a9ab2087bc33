"""Agents in messages that rosbags has serialized."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.config.schema import Config
from gap_monitor.io.agents.decoder import SightingDecoder
from gap_monitor.io.agents.encoder import encode_sighting
from rigs.messages import header, message
from rigs.yard import CONFIG

PLACES = [(1.5, -2.0, 0.25), (-3.0, 4.0, 0.0)]
ODOM = header(1) | {"frame_id": "odom"}


def decoder(**agents):
    return SightingDecoder(Config.model_validate(CONFIG | {"csv": None, "agents": agents}), 0)


def raw(kind, **fields):
    return message("", kind, 1, **fields)[3]


def poses(places=PLACES, frame="odom"):
    poses = [{"position": place} for place in places]
    return raw("geometry_msgs/PoseArray", header=ODOM | {"frame_id": frame}, poses=poses)


def detection(place, name="", *hypotheses):
    results = [{"hypothesis": hypothesis} for hypothesis in hypotheses]
    return {"bbox": {"center": {"position": place}}, "id": name, "results": results}


def detections(*entries):
    return raw("vision_msgs/Detection3DArray", header=ODOM, detections=entries)


def transforms(**places):
    entries = [
        {"header": ODOM, "child_frame_id": name, "transform": {"translation": place}}
        for name, place in places.items()
    ]
    return raw("tf2_msgs/TFMessage", transforms=entries)


MESSAGES = {
    "PoseArray": poses(),
    "Detection3DArray": detections(
        detection(PLACES[0], "7", ("person", 0.9)), detection(PLACES[1], "an odd length")
    ),
    "TFMessage": transforms(person_1=PLACES[0], base_link=(9, 9, 9), person_22=PLACES[1]),
    "PoseStamped": raw("geometry_msgs/PoseStamped", header=ODOM, pose={"position": PLACES[0]}),
    "Odometry": raw(
        "nav_msgs/Odometry",
        header=ODOM,
        child_frame_id="other",
        pose={"pose": {"position": PLACES[0], "orientation": (0, 0, 0, 1)}},
    ),
}


def topic_of(kind):
    return {"topic": "people", "type": kind, "frames": "person_*" if kind == "TFMessage" else None}


@pytest.mark.parametrize("kind", MESSAGES)
def test_each_type_gives_its_positions_and_can_be_played_again(kind):
    decode = decoder(topics=topic_of(kind)).decode
    sighting = decode(MESSAGES[kind])
    expected = PLACES[: 1 if kind in ("PoseStamped", "Odometry") else 2]
    assert sighting.rows[:, :3].tolist() == [list(place) for place in expected]
    assert divmod(sighting.time, 10**9) == ODOM["stamp"]
    config = Config.model_validate(CONFIG | {"csv": None, "agents": {"topics": topic_of(kind)}})
    again = decode(encode_sighting(sighting, config.agents.topics[0], sighting.time))
    assert (again.time, again.rows.tolist()) == (sighting.time, sighting.rows.tolist())


@given(st.sampled_from(list(MESSAGES)), st.integers(0, 1000), st.binary(max_size=8), st.booleans())
def test_a_damaged_message_gives_finite_positions_or_a_problem(kind, at, junk, is_cut):
    whole = MESSAGES[kind]
    at %= len(whole)
    damaged = whole[:at] + junk + (b"" if is_cut else whole[at + len(junk) :])
    sighting = decoder(topics=topic_of(kind)).decode(damaged)
    assert sighting is None or sighting.problem or np.isfinite(sighting.rows).all()


def test_the_likeliest_class_gives_the_kind_and_other_classes_are_left_out():
    sighting = decoder(topics="people", classes={"Tug": "vehicle"}).decode(
        detections(
            detection((1, 0, 0), "", ("person", 0.2), ("Car", 0.7)),
            detection((2, 0, 0), "", ("chair", 0.9)),
            detection((3, 0, 0), "", ("Pedestrian", 0.9)),
            detection((4, 0, 0), "", ("tug", 0.9)),
            detection((math.nan, 0, 0), "", ("person", 0.9)),
        )
    )
    assert (sighting.rows[:, 0].tolist(), sighting.kinds.tolist()) == ([1, 3, 4], [1, 0, 1])


def test_a_foreign_frame_is_refused_until_its_origin_is_given():
    topic, from_camera = topic_of("PoseArray"), poses([(2, 0, 0)], "camera")
    assert "the frame 'camera'" in decoder(topics=topic).decode(from_camera).problem
    assert decoder(topics=topic).decode(poses(frame="base_link")).is_on_base
    origin = {"on_base": True, "position": [1, 0, 0], "rpy": [0, 0, math.pi / 2]}
    sighting = decoder(topics=topic | {"origin": origin}).decode(from_camera)
    assert sighting.is_on_base
    assert sighting.rows[0] == pytest.approx([1, 2, 0])


def test_nobody_in_sight_is_a_sighting_but_a_transform_of_something_else_is_none():
    empty = decoder(topics=topic_of("PoseArray")).decode(poses([]))
    assert (empty.problem, len(empty.rows), divmod(empty.time, 10**9)) == ("", 0, ODOM["stamp"])
    assert decoder(topics=topic_of("TFMessage")).decode(transforms(wheel=(1, 0, 0))) is None


@pytest.mark.parametrize("frames", ["person_[0-9]*", "/person_?", "*_1"])
def test_any_pattern_of_frames_finds_its_agents(frames):
    decode = decoder(topics=topic_of("TFMessage") | {"frames": frames}).decode
    assert decode(MESSAGES["TFMessage"]).rows[0].tolist() == list(PLACES[0])

"""Cameras against planted faults."""

import io
from functools import cache

import numpy as np
import pytest
from PIL import Image

from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.config.perception import COMPRESSED, IMAGE
from gap_monitor.demo import camera, hall
from gap_monitor.demo.faults import ActiveFaults, Fault
from rigs.room import ONSET, SECONDS, Room, replay_room, serialized, stamp
from rigs.warehouse import FORKLIFT, MESSAGE_WORDS, WAREHOUSE_MJCF, write_training_pictures

pytestmark = pytest.mark.usefixtures("undiagnosed")


def compressed(raw, kind):
    message = deserialize(raw, IMAGE)
    file = io.BytesIO()
    Image.fromarray(message.data.reshape(message.height, -1, 3)).save(file, kind, quality=90)
    data = np.frombuffer(file.getvalue(), np.uint8)
    return serialized(COMPRESSED, header=message.header, format=kind, data=data)


class CameraRoom(Room):
    """The room's robot, with the forklift's camera in place of its range sensor."""

    def __init__(self, fault=None, change=lambda raw: raw, until=SECONDS):
        super().__init__()
        self.camera_fault = fault
        self.change = change
        self.until = until

    def stream(self, seconds):
        struck = ActiveFaults()
        rng = np.random.default_rng(0)
        sides = hall.as_built(WAREHOUSE_MJCF, rng)
        lens = camera.SimulatedCamera(72, 96, struck)
        for topic, at, raw in super().stream(seconds):
            if topic != "sensor":
                yield topic, at, raw
            if topic != "odom" or (at - stamp(0)) % 10**8 or at > stamp(self.until):
                continue
            struck.now = time = (at - stamp(0)) / 1e9
            if self.camera_fault and time == ONSET:
                struck.add(
                    Fault(self.camera_fault, ONSET, camera.TOPIC, camera.FAULTS[self.camera_fault])
                )
            (x, y, _), yaw = self.pose(time)
            for frame in lens.frames(at, sides, np.array([x, y, yaw]), rng):
                yield "sensor", at, self.change(frame)

    def scan(self, time):
        return b""


def judge_camera(folder, room, settings=""):
    override = f"perception.camera={{topic: sensor, {settings}}}"
    return replay_room(folder, room, "perception.range=[]", override, scene="null")


@cache
def training_pictures(folder):
    return write_training_pictures(folder / "training", 40)


@pytest.mark.parametrize("fault", camera.FAULTS)
def test_each_fault_is_named_within_two_seconds(tmp_path, tmp_path_factory, fault):
    pictures = training_pictures(tmp_path_factory.getbasetemp())
    (alert,) = judge_camera(tmp_path, CameraRoom(fault), f"training: {pictures}")[0]
    assert alert["cause"] == FORKLIFT.CAUSES[fault]
    assert MESSAGE_WORDS.get(fault, "") in alert["message"]
    assert ONSET < alert["start"] < ONSET + 2


def test_a_healthy_camera_is_quiet_and_summed_up(tmp_path, tmp_path_factory):
    pictures = training_pictures(tmp_path_factory.getbasetemp())
    alerts, summary = judge_camera(tmp_path, CameraRoom(), f"training: {pictures}")
    assert alerts == []
    assert summary["brightness"]["mean"] == pytest.approx(110 / 255, abs=0.05)
    assert summary["drift"] < 1.5


@pytest.mark.parametrize(("fault", "kind"), [(None, "jpeg"), ("blur", "jpeg"), ("glare", "png")])
def test_compressed_frames_are_judged_alike(tmp_path, fault, kind):
    room = CameraRoom(fault, lambda raw: compressed(raw, kind))
    alerts, _ = judge_camera(tmp_path, room, "type: CompressedImage")
    named = [alert["message"].split()[0].lower() for alert in alerts]
    assert named == ([fault] if fault else [])


@pytest.mark.parametrize(
    ("room", "words"),
    [
        ({"until": 3.5}, "has fallen silent"),
        ({"change": lambda raw: raw[:200]}, "sent a message that is no"),
        ({"change": lambda raw: raw.replace(b"rgb8", b"what")}, "the encoding 'what'"),
    ],
)
def test_a_camera_that_cannot_be_seen_is_never_healthy(tmp_path, room, words):
    (alert,) = judge_camera(tmp_path, CameraRoom(**room))[0]
    assert (alert["kind"], words in alert["message"]) == ("data", True)

"""Cameras against planted faults."""

import io
from functools import cache

import numpy as np
import pytest
from PIL import Image

from gap_monitor.checks.perception.common.messages import deserialize, header_stamp
from gap_monitor.config.perception import COMPRESSED, IMAGE
from gap_monitor.demo import camera, hall
from gap_monitor.demo.faults import ActiveFaults, Fault
from gap_monitor.io.messages.definitions import typestore
from rigs.room import ONSET, SECONDS, Room, replay_room, serialized, stamp
from rigs.sensor_runs import SensorRun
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


def camera_run(folder, room, seconds):
    overrides = "perception.range=[]", "perception.camera=sensor"
    return SensorRun(folder, room, seconds, *overrides, scene="null")


def repainted(paint):
    """A ``change`` for ``CameraRoom``. ``paint`` takes the time in s and the bytes of a picture."""

    def change(raw):
        message = deserialize(raw, IMAGE)
        time = (header_stamp(message) - stamp(0)) / 1e9
        message.data = np.asarray(paint(time, message.data)).astype(np.uint8)
        return bytes(typestore().serialize_cdr(message, IMAGE))

    return change


@pytest.mark.parametrize(
    ("cause", "paint"),
    [
        ("sensor_frozen", lambda _, data: np.arange(len(data)) // 90),
        ("sensor_noise", lambda _, data: np.random.default_rng(data).integers(0, 256, len(data))),
        ("occlusion", lambda _, data: 0 * data),
    ],
)
def test_a_dead_camera_alerts_from_the_start_and_is_not_learned(tmp_path, cause, paint):
    change = repainted(lambda time, data: paint(time, data) if time < 2 else data)
    run = camera_run(tmp_path, CameraRoom(change=change, until=7), 7).until(2)
    assert run.open_causes == [cause]
    assert run.alerts[0].start < 1
    assert run.watcher.baselines()["sensor"]["seconds"] == 0
    assert run.until(7).open_causes == run.check.still_learning == []


@pytest.mark.slow
def test_light_that_fades_slowly_is_not_learned(tmp_path):
    fading = repainted(lambda time, data: data * np.exp(-0.035 * time))
    run = camera_run(tmp_path, CameraRoom(change=fading, until=33), 33).until(33)
    assert ["Darkness" in alert.message for alert in run.alerts if alert.end is None] == [True]


@pytest.mark.parametrize("fault", ["blur", "late_frame", "frozen_frame"])
def test_a_lasting_fault_outlasts_a_restart(tmp_path, fault):
    run = camera_run(tmp_path, CameraRoom(fault, until=9), 9).until(5.8)
    assert run.restart_node().until(9).open_causes == [FORKLIFT.CAUSES[fault]]


def test_an_alert_stays_open_while_another_fault_hides_it(tmp_path):
    covered = repainted(lambda time, data: data * (time < 5.5))
    run = camera_run(tmp_path, CameraRoom("blur", covered, until=9), 9)
    assert run.until(9).open_causes == ["image_shift", "occlusion"]

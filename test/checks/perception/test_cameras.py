"""Cameras against planted faults, in each form in which drivers send pictures."""

import io
from functools import cache

import numpy as np
import pytest
from PIL import Image

import perception
from gap_monitor.checks.perception.decoding import message_of, picture_of
from gap_monitor.config.perception import COMPRESSED, IMAGE
from gap_monitor.demo import camera, hall
from gap_monitor.demo.faults import Fault, Struck
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.monitor.setup import Setup
from rigs.room import ONSET, SECONDS, Room, config_of, header, judged, packed, stamp

pytestmark = pytest.mark.usefixtures("undiagnosed")


def image(pixels, encoding, *, padding=0, big=False):
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return packed(
        IMAGE, header(0, ""), *pixels.shape[:2], encoding, big, rows.shape[1], rows.ravel()
    )


def compressed(raw, kind):
    message, file = message_of(raw, IMAGE), io.BytesIO()
    Image.fromarray(message.data.reshape(message.height, -1, 3)).save(file, kind, quality=90)
    return packed(COMPRESSED, message.header, kind, np.frombuffer(file.getvalue(), np.uint8))


class Filmed(Room):
    """The room's robot, with the forklift's camera in place of its range sensor."""

    def __init__(self, fault=None, change=lambda raw: raw, until=SECONDS):
        super().__init__()
        self.planted, self.change, self.until = fault, change, until

    def stream(self, seconds):
        struck, rng = Struck(), np.random.default_rng(0)
        sides, lens = hall.as_built(perception.DRAWING, rng), camera.Camera(72, 96, struck)
        for topic, at, raw in super().stream(seconds):
            if topic != "sensor":
                yield topic, at, raw
            if topic != "odom" or (at - stamp(0)) % 10**8 or at > stamp(self.until):
                continue
            struck.now = time = (at - stamp(0)) / 1e9
            if self.planted and time == ONSET:
                struck.add(Fault(self.planted, ONSET, camera.TOPIC, camera.FAULTS[self.planted]))
            (x, y, _), yaw = self.pose(time)
            for frame in lens.frames(at, sides, np.array([x, y, yaw]), rng):
                yield "sensor", at, self.change(frame)

    def scan(self, time):
        return b""


def watched(folder, room, settings=""):
    eye = f"perception.camera={{topic: sensor, {settings}}}"
    return judged(folder, room, "perception.range=[]", eye, scene="null")


@cache
def training(folder):
    return perception.write_training(folder / "training", 40)


@pytest.mark.parametrize("fault", camera.FAULTS)
def test_each_fault_is_named_within_two_seconds(tmp_path, tmp_path_factory, fault):
    pictures = training(tmp_path_factory.getbasetemp())
    (alert,) = watched(tmp_path, Filmed(fault), f"training: {pictures}")[0]
    assert alert["cause"] == perception.PLANT.CAUSES[fault]
    assert perception.WORDS.get(fault, "") in alert["message"]
    assert ONSET < alert["start"] < ONSET + 2


def test_a_healthy_camera_is_quiet_and_summed_up(tmp_path, tmp_path_factory):
    pictures = training(tmp_path_factory.getbasetemp())
    alerts, summary = watched(tmp_path, Filmed(), f"training: {pictures}")
    assert alerts == []
    assert summary["brightness"]["mean"] == pytest.approx(110 / 255, abs=0.05)
    assert summary["drift"] < 1.5


@pytest.mark.parametrize(("fault", "kind"), [(None, "jpeg"), ("blur", "jpeg"), ("glare", "png")])
def test_compressed_frames_are_judged_alike(tmp_path, fault, kind):
    room = Filmed(fault, lambda raw: compressed(raw, kind))
    alerts, _ = watched(tmp_path, room, "type: CompressedImage")
    assert [own["message"].split()[0].lower() for own in alerts] == [fault] * bool(fault)


@pytest.mark.parametrize(
    ("room", "words"),
    [
        ({"until": 3.5}, "has fallen silent"),
        ({"change": lambda raw: raw[:200]}, "sent a message that is no"),
        ({"change": lambda raw: raw.replace(b"rgb8", b"what")}, "the encoding 'what'"),
    ],
)
def test_a_camera_that_cannot_be_seen_is_never_healthy(tmp_path, room, words):
    (alert,) = watched(tmp_path, Filmed(**room))[0]
    assert (alert["kind"], words in alert["message"]) == ("data", True)


RGB = np.random.default_rng(0).integers(0, 256, (20, 24, 3), np.uint8)
GREY = RGB[..., :1].copy()
MOSAIC = np.empty((40, 48, 1), np.uint8)
for (row, column), colour in zip(np.ndindex(2, 2), (1, 2, 0, 1), strict=True):
    MOSAIC[row::2, column::2, 0] = RGB[..., colour]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (image(RGB, "rgb8", padding=5), RGB),
        (image(RGB[..., ::-1].copy(), "bgr8"), RGB),
        (image(np.dstack([RGB[..., ::-1], GREY]), "8UC4"), RGB),
        (image((RGB.astype(int) << 8).astype(">u2"), "rgb16", big=True), RGB),
        (image(GREY.astype("<u2") << 8, "mono16"), GREY),
        (image(np.dstack([0 * GREY, GREY]), "yuv422"), GREY),
        (image(np.dstack([GREY, 0 * GREY]), "yuv422_yuy2"), GREY),
        (image(MOSAIC, "bayer_gbrg8"), RGB),
    ],
    ids=range(8),
)
def test_encodings_give_the_same_picture(raw, expected):
    found = picture_of(message_of(raw, IMAGE), IMAGE)
    assert np.array_equal(found, np.broadcast_to(expected, RGB.shape))


def test_too_few_bytes_are_refused():
    with pytest.raises(BadMessageError, match="fewer bytes"):
        picture_of(message_of(image(GREY, "rgb8"), IMAGE), IMAGE)


def test_a_robot_without_such_sensors_has_no_watcher(tmp_path):
    assert Setup.load(config_of(tmp_path), ["perception=null"]).watcher() is None

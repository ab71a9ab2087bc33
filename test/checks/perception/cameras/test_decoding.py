"""Each form in which drivers send raw pictures."""

import numpy as np
import pytest

from gap_monitor.checks.perception.cameras.decoding import decode_frame, decode_in_colour
from gap_monitor.checks.perception.common.messages import deserialize
from gap_monitor.config.perception import IMAGE
from gap_monitor.io.messages.cdr import BadMessageError
from rigs.room import header, serialized


def image_message(pixels, encoding, *, padding=0, big_endian=False):
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return serialized(
        IMAGE,
        header=header(0, ""),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=big_endian,
        step=rows.shape[1],
        data=rows.ravel(),
    )


RGB = np.random.default_rng(0).integers(0, 256, (20, 24, 3), np.uint8)
GREY = RGB[..., :1].copy()
MOSAIC = np.empty((40, 48, 1), np.uint8)
for (row, column), colour in zip(np.ndindex(2, 2), (1, 2, 0, 1), strict=True):
    MOSAIC[row::2, column::2, 0] = RGB[..., colour]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (image_message(RGB, "rgb8", padding=5), RGB),
        (image_message(RGB[..., ::-1].copy(), "bgr8"), RGB),
        (image_message(np.dstack([RGB[..., ::-1], GREY]), "8UC4"), RGB),
        (image_message((RGB.astype(int) << 8).astype(">u2"), "rgb16", big_endian=True), RGB),
        (image_message(GREY.astype("<u2") << 8, "mono16"), GREY),
        (image_message(np.dstack([np.zeros_like(GREY), GREY]), "yuv422"), GREY),
        (image_message(np.dstack([GREY, np.zeros_like(GREY)]), "yuv422_yuy2"), GREY),
        (image_message(MOSAIC, "bayer_gbrg8"), RGB),
    ],
    ids=range(8),
)
def test_encodings_give_the_same_picture(raw, expected):
    picture = decode_frame(deserialize(raw, IMAGE), IMAGE)
    assert np.array_equal(picture, np.broadcast_to(expected, RGB.shape))


@pytest.mark.parametrize(
    ("encoding", "red"), [("yuyv", [81, 90, 81, 240]), ("uyvy", [90, 81, 240, 81])]
)
def test_a_policy_gets_the_colours_of_yuv(encoding, red):
    raw = image_message(np.tile(np.uint8(red), (16, 8)).reshape(16, 16, 2), encoding)
    picture = decode_in_colour(deserialize(raw, IMAGE), IMAGE, 16)
    assert np.abs(picture - np.array([255, 0, 0])).max() <= 1


def test_too_few_bytes_are_refused():
    with pytest.raises(BadMessageError, match="fewer bytes"):
        decode_frame(deserialize(image_message(GREY, "rgb8"), IMAGE), IMAGE)


def test_a_bayer_pattern_that_lacks_a_colour_is_refused():
    with pytest.raises(BadMessageError, match="bayer_rrgg8"):
        decode_frame(deserialize(image_message(MOSAIC, "bayer_rrgg8"), IMAGE), IMAGE)

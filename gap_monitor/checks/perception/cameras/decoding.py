"""The pixels of a camera's message, as a small RGB picture."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.perception.common.messages import image_array
from gap_monitor.config.perception import COMPRESSED
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.pictures import Pixels, as_rgb, decode_picture
from gap_monitor.utils.errors import InputError

#: Pixels. A picture is subsampled to no less than this width, which bounds the cost of a look.
WORKING_WIDTH = 240
#: The most pixels that a compressed frame may have, which bounds the memory that a small message
#: can unpack to.
MAX_FRAME_PIXELS = 40_000_000
#: The largest height over width of a picture. The subsampling stride depends only on the width, so
#: a taller picture would stay large.
MAX_ASPECT_RATIO = 16
#: Pixels that each side must have after subsampling, for edges to be measured.
MIN_SUBSAMPLED_SIDE = 8

#: For the packed YUV encodings, which byte of each pair is the brightness.
_LUMA_BYTE = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}
#: ITU-R BT.601, in its studio range.
_YUV_OF_BLACK = np.array([16.0, 128, 128])
_RGB_FROM_YUV = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]])
#: Encodings that start with a whole plane of brightness.
_PLANAR_YUV = ("nv12", "nv21", "nv24")
_NAMED_ENCODING = re.compile(
    r"(?P<layout>mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(?P<bits>8|16)"
)
_OPENCV_ENCODING = re.compile(r"(?P<bits>8|16)uc(?P<channels>[134])")
_OPENCV_LAYOUTS = {"1": "mono", "3": "bgr", "4": "bgra"}


def decode_frame(message: Any, message_type: str, width: int = WORKING_WIDTH) -> Pixels:
    """The RGB pixels of an ``Image`` or a ``CompressedImage``, subsampled to about ``width``.

    Raises ``BadMessageError``.
    """
    if message_type == COMPRESSED:
        return _decode_compressed(message.data.tobytes(), width)
    pixels = subsample(_rgb_or_grey(message), width)
    surplus_bits = 8 * (pixels.itemsize - 1)
    pixels = (pixels >> surplus_bits).astype(np.uint8)
    return np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels


def decode_in_colour(message: Any, message_type: str, width: int) -> Pixels:
    """As ``decode_frame``, but YUV keeps its colours, as it does for a policy."""
    encoding = "" if message_type == COMPRESSED else message.encoding.lower()
    if encoding in _PLANAR_YUV:
        raise BadMessageError(f"the encoding {encoding!r}, whose colours cannot be read")
    if encoding not in _LUMA_BYTE:
        return decode_frame(message, message_type, width)
    pairs, luma_byte = image_array(message, "u1", 2), _LUMA_BYTE[encoding]
    pairs = pairs[:, : pairs.shape[1] // 2 * 2]
    # Two neighbours share one U and one V.
    u, v = (pairs[:, first::2, 1 - luma_byte].repeat(2, axis=1) for first in (0, 1))
    yuv = subsample(np.dstack([pairs[..., luma_byte], u, v]), width)
    return np.asarray(((yuv - _YUV_OF_BLACK) @ _RGB_FROM_YUV.T).round().clip(0, 255), np.uint8)


def subsample(pixels: NDArray[Any], least_width: int = WORKING_WIDTH) -> NDArray[Any]:
    """Skip rows and columns down to about ``least_width``. Averaging them would hide blur."""
    height, width = pixels.shape[:2]
    if height > MAX_ASPECT_RATIO * max(width, WORKING_WIDTH):
        raise BadMessageError(
            f"a picture over the limit of {MAX_ASPECT_RATIO} times as high as wide"
        )
    stride = max(1, width // least_width)
    pixels = pixels[::stride, ::stride]
    if min(pixels.shape[:2]) < MIN_SUBSAMPLED_SIDE:
        raise BadMessageError(f"a picture under {MIN_SUBSAMPLED_SIDE} pixels wide or high")
    return pixels


def _decode_compressed(content: bytes, width: int) -> Pixels:
    try:
        picture = decode_picture(
            content, "a frame that", min_width=width, max_pixels=MAX_FRAME_PIXELS
        )
        return subsample(as_rgb(picture), width)
    except InputError as error:
        raise BadMessageError(str(error)) from None


def _rgb_or_grey(image: Any) -> NDArray[Any]:
    """An image's pixels as (height, width, 3 or 1), in 8 or 16 bits. YUV is read as grey."""
    encoding = image.encoding.lower()
    if encoding in _LUMA_BYTE:
        return image_array(image, "u1", 2)[..., _LUMA_BYTE[encoding], None]
    if encoding in _PLANAR_YUV:
        return image_array(image, "u1", 1)
    if match := _NAMED_ENCODING.fullmatch(encoding):
        layout = match["layout"]
    elif match := _OPENCV_ENCODING.fullmatch(encoding):
        layout = _OPENCV_LAYOUTS[match["channels"]]
    else:
        raise BadMessageError(f"the encoding {image.encoding[:40]!r}, which cannot be read")
    type_code = "u1" if match["bits"] == "8" else "u2"
    if layout == "mono":
        return image_array(image, type_code, 1)
    if layout.startswith("bayer_"):
        return _demosaic(image_array(image, type_code, 1)[..., 0], layout.removeprefix("bayer_"))
    colours = image_array(image, type_code, len(layout))[..., :3]
    return colours[..., ::-1] if layout.startswith("bgr") else colours


def _demosaic(mosaic: NDArray[Any], pattern: str) -> NDArray[Any]:
    """One RGB pixel from each 2 by 2 block, whose colours ``pattern`` gives row by row."""
    height, width = mosaic.shape[0] // 2, mosaic.shape[1] // 2
    planes = []
    for colour in "rgb":
        row, column = divmod(pattern.index(colour), 2)
        planes.append(mosaic[row::2, column::2][:height, :width])
    return np.dstack(planes)

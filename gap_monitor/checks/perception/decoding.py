"""Sensor messages from their bytes, and the pixels of images."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.perception import COMPRESSED
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.io.pictures import Pixels, as_rgb, decoded
from gap_monitor.utils.errors import InputError

#: Columns that a camera's picture is thinned to, at least.
WIDTH = 240
#: Of a compressed frame, and rows for each column of any.
MAX_PIXELS, MAX_ASPECT = 40_000_000, 16
_DEPTHS = {"16UC1": ("u2", 1e-3), "MONO16": ("u2", 1e-3), "32FC1": ("f4", 1.0)}
#: Where the brightness lies in a pair of bytes.
_LUMA = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}


def message_of(raw: bytes, kind: str) -> Any:
    try:
        return typestore().deserialize_cdr(raw, kind)
    except Exception:  # Generated code, which passes on the errors of struct and numpy.
        raise BadMessageError(f"a message that is no {kind}") from None


def _planes(image: Any, code: str, channels: int) -> NDArray[Any]:
    """Rows, columns and channels, without a copy."""
    kind = np.dtype((">" if image.is_bigendian else "<") + code)
    pixel = kind.itemsize * channels
    step = image.step or image.width * pixel
    if min(image.width, image.height) < 16:
        raise BadMessageError(f"an image of only {image.width} by {image.height}")
    if step < image.width * pixel or len(image.data) < step * image.height:
        raise BadMessageError("an image with fewer bytes than its size needs")
    shape, strides = (image.height, image.width, channels), (step, pixel, kind.itemsize)
    return np.ndarray(shape, kind, image.data, 0, strides)


def depths_of(image: Any) -> tuple[NDArray[Any], float]:
    """The values of a depth image, and the m in one of them."""
    if image.encoding.upper() not in _DEPTHS:
        raise BadMessageError(f"depth as {image.encoding[:40]!r}, which is no 16UC1 or 32FC1")
    code, unit = _DEPTHS[image.encoding.upper()]
    return _planes(image, code, 1)[..., 0], unit


def picture_of(image: Any, kind: str) -> Pixels:
    """Thinned, and not averaged, so that edges stay as sharp as they were."""
    if kind == COMPRESSED:
        try:
            return thinned(as_rgb(decoded(image.data.tobytes(), "a frame that", WIDTH, MAX_PIXELS)))
        except InputError as error:
            raise BadMessageError(str(error)) from None
    name = image.encoding.lower()
    if name in _LUMA:
        planes = _planes(image, "u1", 2)[..., _LUMA[name], None]
    elif name in ("nv12", "nv21", "nv24"):
        planes = _planes(image, "u1", 1)
    elif found := re.fullmatch(r"(mono|rgba?|bgra?|bayer_[rgb]{4})(8|16)|(8|16)uc([134])", name):
        form, bits = (
            found[1] or {"1": "mono", "3": "bgr", "4": "bgra"}[found[4]],
            found[2] or found[3],
        )
        planes = _planes(image, f"u{int(bits) // 8}", len(form) if form[:3] in "rgb bgr" else 1)
        if form.startswith("bayer"):
            rows, columns = image.height // 2, image.width // 2
            places = [divmod(form[6:].index(colour), 2) for colour in "rgb"]
            planes = np.dstack([planes[y::2, x::2, 0][:rows, :columns] for y, x in places])
        planes = planes[..., 2::-1] if form.startswith("bgr") else planes[..., :3]
    else:
        raise BadMessageError(f"the encoding {image.encoding[:40]!r}, which cannot be read")
    planes = thinned(planes)
    planes = (planes >> 8 * (planes.itemsize - 1)).astype(np.uint8)
    return np.repeat(planes, 3 // planes.shape[2], axis=2)


def thinned(planes: NDArray[Any]) -> NDArray[Any]:
    if planes.shape[0] > MAX_ASPECT * max(planes.shape[1], WIDTH):
        raise BadMessageError(f"a picture over the limit of {MAX_ASPECT} times as high as wide")
    stride = max(1, planes.shape[1] // WIDTH)
    planes = planes[::stride, ::stride]
    if min(planes.shape[:2]) < 8:
        raise BadMessageError("a picture under 8 pixels wide or high")
    return planes

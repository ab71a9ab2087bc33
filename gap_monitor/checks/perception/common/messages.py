"""Sensor messages from their bytes, and the pixels in a ``sensor_msgs/Image``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.io.messages.definitions import typestore
from gap_monitor.signals.time import SECOND

#: The smallest width or height of an image, in pixels. A smaller image has too little to measure.
MIN_IMAGE_SIDE = 16


def deserialize(raw: bytes, message_type: str) -> Any:
    """An object with the fields of the ROS message. Raises ``BadMessageError``."""
    try:
        return typestore().deserialize_cdr(raw, message_type)
    except Exception:  # Generated code, which passes on the errors of struct and numpy.
        raise BadMessageError(f"a message that is no {message_type}") from None


def header_stamp(message: Any) -> int:
    """The stamp in a message's header, in ns."""
    stamp: int = message.header.stamp.sec * SECOND + message.header.stamp.nanosec
    return stamp


def image_array(image: Any, type_code: str, channels: int) -> NDArray[Any]:
    """A view of an image's bytes, of shape (height, width, channels).

    ``type_code`` is NumPy's without the byte order, such as ``u2``. Raises ``BadMessageError``.
    """
    dtype = np.dtype((">" if image.is_bigendian else "<") + type_code)
    pixel_bytes = dtype.itemsize * channels
    row_bytes = image.step or image.width * pixel_bytes
    if min(image.width, image.height) < MIN_IMAGE_SIDE:
        raise BadMessageError(f"an image of only {image.width} by {image.height}")
    if row_bytes < image.width * pixel_bytes or len(image.data) < row_bytes * image.height:
        raise BadMessageError("an image with fewer bytes than its size needs")
    return np.ndarray(
        shape=(image.height, image.width, channels),
        dtype=dtype,
        buffer=image.data,
        strides=(row_bytes, pixel_bytes, dtype.itemsize),
    )

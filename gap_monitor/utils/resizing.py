"""Resizing a picture, alike for the real ones and the rendered ones."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def resized(picture: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))

"""Reading pictures, from files and from compressed messages."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import missing, read_bytes

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
#: Pillow hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")
MAX_BYTES, MAX_PIXELS, MAX_FILES = 256 << 20, 80_000_000, 1_000_000
Pixels = NDArray[np.uint8]


def picture_files(path: Path) -> list[Path]:
    """The pictures in a folder and below it, by name, or the one file that is given."""
    if not path.exists():
        raise missing("folder", path)
    found = [] if path.is_dir() else [path]
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if not name.startswith((".", "__MACOSX"))]
        found += [Path(folder, n) for n in names if n.lower().endswith(SUFFIXES) and n[0] != "."]
        if len(found) > MAX_FILES:
            raise InputError(f"{path} is over the limit of {MAX_FILES} pictures")
    if not found:
        raise InputError(f"{path} holds no picture ({', '.join(SUFFIXES)})")
    return sorted(found)


def decoded(
    content: bytes, name: str, width: int | None = None, most: int = MAX_PIXELS
) -> Image.Image:
    """A JPEG is decoded at a smaller size if that still has ``width``, which is much faster."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            picture = Image.open(io.BytesIO(content), formats=_FORMATS)
            if picture.width * picture.height > most:
                raise Image.DecompressionBombError
            if width:
                picture.draft(None, (width, 1))
            picture.load()
            return ImageOps.exif_transpose(picture) or picture
    except Image.DecompressionBombError:
        raise InputError(f"{name} is over the limit of {most // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is no picture ({', '.join(_FORMATS)})") from None
    except Exception as error:  # Each decoder has errors of its own.
        raise InputError(f"{name} is damaged: {one_line(error)}") from None


def as_rgb(picture: Image.Image) -> Pixels:
    """Rows, columns and three colours. Sixteen bits become eight, and so do shares of 1."""
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    elif picture.mode == "F":
        values = np.nan_to_num(np.asarray(picture))
        values = values * (255 if values.max() < 2 else 1)
        picture = Image.fromarray(values.clip(0, 255).round().astype(np.uint8))
    elif picture.mode == "P":
        picture = picture.convert("RGBA")
    return np.asarray(picture.convert("RGB"))


def read_picture(path: Path, width: int | None = None) -> Pixels:
    return as_rgb(decoded(read_bytes("picture", path, MAX_BYTES), str(path), width))

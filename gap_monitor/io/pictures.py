"""Reading pictures, from files and from compressed messages."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gap_monitor.utils.errors import InputError, one_line
from gap_monitor.utils.files import missing_path_error, read_bytes

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
#: The formats that Pillow may try. It hands some others to outside programs.
FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")
#: The largest picture file, in bytes. The file is read into memory whole.
MAX_BYTES = 256 << 20
#: The most pixels in a picture. This bounds the memory that a small file can unpack to.
MAX_PIXELS = 80_000_000
#: The most pictures in a folder. This bounds the time and the memory to list them.
MAX_FILES = 1_000_000

#: An RGB picture, of shape (height, width, 3).
Pixels = NDArray[np.uint8]


def picture_files(path: Path) -> list[Path]:
    """The picture files in a folder and its subfolders, sorted and without hidden files.

    If ``path`` is a file, the result is just that file.
    """
    if not path.exists():
        raise missing_path_error("folder", path)
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        files += [Path(folder, name) for name in names if _is_picture_name(name)]
        if len(files) > MAX_FILES:
            raise InputError(f"{path} is over the limit of {MAX_FILES} pictures")
    if not files:
        raise InputError(f"{path} holds no picture ({', '.join(SUFFIXES)})")
    return sorted(files)


def _is_picture_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def read_picture(path: Path, min_width: int | None = None) -> Pixels:
    """Read a picture file as RGB pixels.

    Raises ``InputError``. See ``decode_picture`` for ``min_width``.
    """
    content = read_bytes("picture", path, MAX_BYTES)
    return as_rgb(decode_picture(content, str(path), min_width=min_width))


def decode_picture(
    content: bytes, name: str, *, min_width: int | None = None, max_pixels: int = MAX_PIXELS
) -> Image.Image:
    """Decode a file's bytes, and turn the picture upright by its EXIF data.

    With ``min_width``, a JPEG is decoded at a reduced size that is still at least that many pixels
    wide, which is much faster. Raises ``InputError``, whose text starts with ``name``.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            picture = Image.open(io.BytesIO(content), formats=FORMATS)
            if picture.width * picture.height > max_pixels:
                raise Image.DecompressionBombError
            if min_width:
                picture.draft(None, (min_width, 1))
            picture.load()
            return ImageOps.exif_transpose(picture) or picture
    except Image.DecompressionBombError:
        raise InputError(f"{name} is over the limit of {max_pixels // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is no picture ({', '.join(FORMATS)})") from None
    except Exception as error:  # Each decoder raises different errors.
        raise InputError(f"{name} is damaged: {one_line(error)}") from None


def as_rgb(picture: Image.Image) -> Pixels:
    """Convert a picture of any mode to 8-bit RGB.

    Pillow alone would clip 16-bit and floating-point pictures, so those are scaled first.
    """
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    elif picture.mode == "F":
        levels = np.nan_to_num(np.asarray(picture))
        if levels.max() < 2:  # The levels run from 0 to about 1.
            levels = levels * 255
        picture = Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))
    elif picture.mode == "P":  # Pillow warns if a palette with transparency goes straight to RGB.
        picture = picture.convert("RGBA")
    return np.asarray(picture.convert("RGB"))

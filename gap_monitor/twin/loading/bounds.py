"""Refusing a model that is short to write and endless to build, before MuJoCo reads it."""

import html
import math
import os
import re
from pathlib import Path

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text

MAX_BYTES, MAX_ELEMENTS, MAX_FILE_DEPTH = 64 << 20, 100_000, 16
MAX_CELLS, MAX_MEMORY, LEAST_TIMESTEP = 25_000_000, 1 << 30, 1e-5
_TAG = re.compile(
    r"""<!--.*?(?:-->|\Z)|<(/?)\s*([\w:]+)((?:"[^"]*"|'[^']*'|[^<>"']+)*)""", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_SIZED = ("replicate", "composite", "flexcomp", "hfield", "texture", "mesh", "size", "option")


def check_size(text: str, folder: Path) -> None:
    """``folder`` is that of the model's file."""
    _elements(text, (folder,))


def _elements(text: str, folders: tuple[Path, ...]) -> float:
    """How many it stands for. ``folders`` are those of the files that led here."""
    total, attachable, repeats = 0.0, 0.0, [1.0]
    for found in _TAG.finditer(text):
        closing, tag, rest = found.groups()
        if closing and tag == "replicate" and repeats[1:]:
            repeats.pop()
        if closing or not tag:
            continue
        own, count = {}, 1.0
        if tag in (*_SIZED, "include", "model"):
            own = {key: html.unescape(a or b) for key, a, b in _ATTRIBUTE.findall(rest)}
            _check_numbers(tag, own)
        if tag in ("include", "model") and "file" in own:
            count += _elements_in(own["file"], folders)
            attachable = max(attachable, count)
        elif tag in ("replicate", "composite", "flexcomp"):
            count = _product(own, "count")
        total += repeats[-1] * (count + attachable * (tag == "attach"))
        if total > MAX_ELEMENTS:
            raise InputError(f"it is over the limit of {MAX_ELEMENTS} elements")
        if tag == "replicate" and not rest.endswith("/"):
            repeats.append(repeats[-1] * count)
    return total


def _elements_in(name: str, folders: tuple[Path, ...]) -> float:
    if len(folders) > MAX_FILE_DEPTH:
        raise InputError(f"{name} includes itself, or is over the limit of {MAX_FILE_DEPTH} levels")
    for file in (folders[0] / name, folders[-1] / name):
        if os.path.isfile(file):
            return _elements(read_text("model", file, MAX_BYTES), (*folders, file.parent))
        if os.path.exists(file):
            raise InputError(f"{file} is no file")
    return 0.0


def _check_numbers(tag: str, own: dict[str, str]) -> None:
    cells = _product(own, "nrow", "ncol", "width", "height")
    if tag == "mesh":  # A built-in one has about the square of its resolution.
        cells = max(_numbers(own.get("params", "")), default=0.0) * MAX_CELLS / 1000
    if cells > MAX_CELLS:
        raise InputError(f"a {tag} is over the limit of {MAX_CELLS} cells")
    if tag == "option" and 0 < min(_numbers(own.get("timestep", "")), default=0) < LEAST_TIMESTEP:
        raise InputError(f"its timestep is under the limit of {LEAST_TIMESTEP:g} s")
    for key, text in own.items() if tag == "size" else ():
        unit = 1024 ** ("KMGTPE".find(text.strip()[-1:].upper() or "?") + 1)
        most = MAX_MEMORY if key in ("memory", "nstack") else MAX_ELEMENTS
        if _product(own, key) * unit > most:
            raise InputError(f"size {key} is over the limit of {most}")


def _numbers(text: str) -> list[float]:
    return [float(own) for own in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", text)]


def _product(own: dict[str, str], *keys: str) -> float:
    return math.prod(max(1.0, size) for key in keys for size in _numbers(own.get(key, "")))

"""Refusing a model that is short to write and endless to build, before MuJoCo reads it."""

import math
import os
import re
from pathlib import Path

from gap_monitor.twin.loading.markup import read_tags
from gap_monitor.twin.loading.source import read_source
from gap_monitor.utils.errors import InputError

# The limits that docs/limits.md lists. They keep the time and the memory of loading bounded.
#: Once all that is replicated, included or attached has been spelled out.
MAX_ELEMENTS = 100_000
#: Levels of files that include files. A file that includes itself meets this too.
MAX_FILE_DEPTH = 16
#: In one height field, texture or built-in mesh.
MAX_CELLS = 25_000_000
#: Of a built-in mesh, which has about the square of its resolution in cells.
MAX_MESH_RESOLUTION = 1000
#: Bytes that a model may ask MuJoCo to reserve.
MAX_MEMORY = 1 << 30
#: s. The work of a prediction grows with the inverse of the timestep.
MIN_TIMESTEP = 1e-5

#: Tags whose ``file`` is another model.
_INCLUDING_TAGS = ("include", "model")
#: Tags that stand for as many elements as the product of their ``count``.
_REPEATING_TAGS = ("replicate", "composite", "flexcomp")
#: All tags whose attributes bear on a limit.
_SIZED_TAGS = (*_INCLUDING_TAGS, *_REPEATING_TAGS, "hfield", "texture", "mesh", "size", "option")
#: By the letter that ends a size, as in ``memory="100M"``.
_SIZE_UNITS = {letter: 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def check_size(text: str, folder: Path) -> None:
    """Raise ``InputError`` if a model is beyond a limit. ``folder`` is that of its file."""
    _count_elements(text, (folder,))


def _count_elements(text: str, folders: tuple[Path, ...]) -> float:
    """An upper bound on what a file expands to. ``folders`` are those of it and its includers."""
    total = 0.0
    largest_file = 0.0  # An <attach> is taken to copy the largest model so far.
    copies = [1.0]  # Of each element, for each <replicate> that is open.
    for tag in read_tags(text):
        if tag.is_closing:
            if tag.name == "replicate" and len(copies) > 1:
                copies.pop()
            continue
        attributes = tag.attributes() if tag.name in _SIZED_TAGS else {}
        if attributes:
            _check_attributes(tag.name, attributes)

        count = 1.0
        if tag.name in _INCLUDING_TAGS and "file" in attributes:
            count += _count_included(attributes["file"], folders)
            largest_file = max(largest_file, count)
        elif tag.name in _REPEATING_TAGS:
            count = _product(attributes, "count")
        elif tag.name == "attach":
            count += largest_file
        total += copies[-1] * count
        if total > MAX_ELEMENTS:
            raise InputError(f"it is over the limit of {MAX_ELEMENTS} elements")
        if tag.name == "replicate" and not tag.is_self_closing:
            copies.append(copies[-1] * count)
    return total


def _count_included(name: str, folders: tuple[Path, ...]) -> float:
    """A file is looked for beside the main file, and then beside the one that includes it."""
    if len(folders) > MAX_FILE_DEPTH:
        raise InputError(f"{name} includes itself, or is over the limit of {MAX_FILE_DEPTH} levels")
    for path in (folders[0] / name, folders[-1] / name):
        if os.path.isfile(path):
            return _count_elements(read_source(path).text(), (*folders, path.parent))
        if os.path.exists(path):  # Such as a pipe, on which MuJoCo would wait for ever.
            raise InputError(f"{path} is no file")
    return 0.0


def _check_attributes(tag: str, attributes: dict[str, str]) -> None:
    if tag == "mesh":
        resolution = max(_numbers(attributes.get("params", "")), default=0.0)
        has_too_many_cells = resolution > MAX_MESH_RESOLUTION
    else:
        has_too_many_cells = _product(attributes, "nrow", "ncol", "width", "height") > MAX_CELLS
    if has_too_many_cells:
        raise InputError(f"a {tag} is over the limit of {MAX_CELLS} cells")

    if tag == "option":
        timestep = min(_numbers(attributes.get("timestep", "")), default=0.0)
        if 0 < timestep < MIN_TIMESTEP:
            raise InputError(f"its timestep is under the limit of {MIN_TIMESTEP:g} s")
    elif tag == "size":
        for key, text in attributes.items():
            unit = _SIZE_UNITS.get(text.strip()[-1:].upper(), 1)
            limit = MAX_MEMORY if key in ("memory", "nstack") else MAX_ELEMENTS
            if _product(attributes, key) * unit > limit:
                raise InputError(f"size {key} is over the limit of {limit}")


def _numbers(text: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(text)]


def _product(attributes: dict[str, str], *keys: str) -> float:
    """Of all the numbers in these attributes, each taken as at least 1."""
    numbers = (number for key in keys for number in _numbers(attributes.get(key, "")))
    return math.prod(max(1.0, number) for number in numbers)

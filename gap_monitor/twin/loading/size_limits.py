"""Refusing a model that would take too much time or memory to build, before MuJoCo reads it."""

import math
import os
import re
from pathlib import Path

from gap_monitor.twin.loading.markup import read_tags
from gap_monitor.twin.loading.source import read_source
from gap_monitor.utils.errors import InputError

# The limits that docs/limits.md lists. They keep the time and the memory of loading bounded.
#: The most XML elements, counted after expanding all that is replicated, included or attached.
MAX_ELEMENTS = 100_000
#: The deepest nesting of included files. A file that includes itself also hits this limit.
MAX_FILE_DEPTH = 16
#: The most cells in one height field, texture or built-in mesh.
MAX_CELLS = 25_000_000
#: The highest resolution of a built-in mesh, whose number of cells is about the square of this.
MAX_MESH_RESOLUTION = 1000
#: Bytes that a model may ask MuJoCo to reserve.
MAX_MEMORY = 1 << 30
#: The shortest timestep, in s. The work of a prediction grows with the inverse of the timestep.
MIN_TIMESTEP = 1e-5

#: Tags whose ``file`` is another model.
_INCLUDING_TAGS = ("include", "model")
#: Tags that stand for as many elements as the product of their ``count``.
_REPEATING_TAGS = ("replicate", "composite", "flexcomp")
#: All tags whose attributes bear on a limit.
_SIZED_TAGS = (*_INCLUDING_TAGS, *_REPEATING_TAGS, "hfield", "texture", "mesh", "size", "option")
#: The multiplier for each letter that may end a size, as in ``memory="100M"``.
_SIZE_UNITS = {letter: 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def check_size(text: str, folder: Path) -> None:
    """Raise ``InputError`` if a model's XML exceeds a limit. ``folder`` holds the model's file."""
    _count_elements(text, (folder,))


def _count_elements(text: str, folders: tuple[Path, ...]) -> float:
    """An upper bound on the number of elements that a file expands to.

    ``folders`` has the folder of each file in the chain of includes, from the main file to this.
    """
    total = 0.0
    largest_file = 0.0  # An <attach> is taken to copy the largest model so far.
    copies = [1.0]  # A stack: the copies made of an element inside each open <replicate>.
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
    """Count the elements of the included file ``name``; 0 if it does not exist.

    The file is looked for beside the main file, and then beside the file that includes it.
    """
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
    """The product of all the numbers in the attributes ``keys``, each taken as at least 1."""
    numbers = (number for key in keys for number in _numbers(attributes.get(key, "")))
    return math.prod(max(1.0, number) for number in numbers)

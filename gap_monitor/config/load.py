"""From a file and ``--set`` overrides to a validated config."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from gap_monitor.config import document
from gap_monitor.config.episodes import Panel
from gap_monitor.config.schema import Config
from gap_monitor.config.values import Section
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text

MAX_BYTES = 1 << 20
_SHORT_FORMS = {"model": "path"} | dict.fromkeys(("state", "command", "goal"), "topic")
_BY_JOINT = ("kp", "kd", "armature", "default_pose", "action_scale", "action_offset")
_OVER = "is over the limit"
Tree = dict[str, Any]
_Section = TypeVar("_Section", bound=Section)


def load_config(path: Path, overrides: Iterable[str] = (), beneath: Tree | None = None) -> Config:
    """Read a config. Each override is ``KEY=VALUE``, with a dotted key and a YAML value.

    ``beneath`` has entries for the keys that the file leaves out.
    """
    tree = document.parse(read_text("config", path, MAX_BYTES), str(path))
    if not isinstance(tree, dict):
        raise InputError(f"{path} is no config: it needs the keys rate, model, state and command")
    for override in overrides:
        _override(tree, override, path.parent)
    _fill(tree, {"name": path.stem} | (beneath or {}))
    return _validated(Config, tree, path)


def load_panel(path: Path) -> Panel:
    tree = document.parse(read_text("panel", path, MAX_BYTES), str(path))
    return _validated(Panel, {"cases": tree} if isinstance(tree, list) else tree, path)


def _validated(kind: type[_Section], tree: Any, path: Path) -> _Section:
    try:
        return kind.model_validate(tree, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}: {str(error.filename)[:200]}") from None


def _fill(tree: Tree, beneath: Tree, *, sections: bool = True) -> None:
    for key, value in beneath.items():
        own = tree.get(slot := _spelling(tree, key))
        if own is None:
            tree[slot] = value
        elif isinstance(own, dict) and isinstance(value, dict) and (sections or key in _BY_JOINT):
            _fill(own, value, sections=False)


def _spelling(mapping: dict[str, Any], key: str) -> str:
    return next((own for own in mapping if own.lower() == key.lower()), key)


def _override(tree: dict[str, Any], override: str, folder: Path) -> None:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as twin.horizon=0.1")
    value = document.parse(text, f"--set {key}")
    # A path typed in a shell is usually meant from there; the config's folder comes first.
    if key.endswith(".path") and isinstance(value, str) and not os.path.exists(folder / value):
        value = str(Path(value).absolute()) if os.path.exists(value) else value
    node: Any = tree
    parts = key.strip().split(".")
    if len(parts) > document.MAX_DEPTH:
        raise InputError(f"--set {key} is over the limit of {document.MAX_DEPTH} levels")
    for depth, part in enumerate(parts):
        if isinstance(node, list) and len(node) == 1 and not part.isdecimal():
            node = node[0]
        slot: int | str
        if isinstance(node, list) and part.isdecimal() and int(part[:9]) < len(node):
            slot = int(part[:9])
        elif isinstance(node, dict):
            slot = _spelling(node, part)
            node.setdefault(slot, None)
        else:
            raise InputError(f"--set {key}: {'.'.join(parts[:depth])} has no entry {part!r}")
        if depth == len(parts) - 1:
            node[slot] = value
        elif node[slot] is None:
            node[slot] = {}
        elif isinstance(node[slot], str) and part in _SHORT_FORMS:
            node[slot] = {_SHORT_FORMS[part]: node[slot]}
        node = node[slot]


def _explain(error: ValidationError) -> str:
    problems = error.errors()
    # Of a union's branches, the one that took the value for a number knows best what is wrong.
    first = next((own for own in problems[:3] if _OVER in own["msg"]), problems[0])
    # The parts of a location that name a union's branches mean nothing to the user.
    place = [str(part) for part in first["loc"] if "[" not in str(part) and part != "float"]
    text = first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        text = "is required"
    elif _OVER not in text and any(
        "tuple[" in str(part) for problem in problems[:3] for part in problem["loc"]
    ):
        text = "expected a number, a list with one for each joint, or numbers by joint name"
    elif first["type"] != "value_error":
        text = f"{text[0].lower()}{text[1:]}, not {str(first['input'])[:60]!r}"
    return f"{'.'.join(place)}: {text}" if place else text

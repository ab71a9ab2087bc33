"""From a file and ``--set`` overrides to a validated config."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from gap_monitor.config import document
from gap_monitor.config.episodes import PanelConfig
from gap_monitor.config.limits import LimitsConfig
from gap_monitor.config.schema import Config
from gap_monitor.config.values import ConfigSection
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text
from gap_monitor.utils.json_types import JsonObject

#: The largest size of a YAML file, in bytes.
MAX_BYTES = 1 << 20

#: Config entries as a file has them, before validation.
RawConfig = JsonObject

#: The key that bare text stands for in a section, so that ``--set`` can add other keys beside it.
_SHORT_FORM_KEYS = {"model": "path", "state": "topic", "command": "topic", "goal": "topic"}
#: Keys whose defaults are merged joint by joint. Any other key in the file replaces its default.
_MERGED_BY_JOINT = ("kp", "kd", "armature", "default_pose", "action_scale", "action_offset")
#: A value that fits no form of ``PerJoint`` gives one error for each of them.
_PER_JOINT_FORMS = 3

_SectionT = TypeVar("_SectionT", bound=ConfigSection)


def load_config(
    path: Path, overrides: Iterable[str] = (), defaults: RawConfig | None = None
) -> Config:
    """Read a config. Each override is ``KEY=VALUE``, with a dotted key and a YAML value.

    ``defaults`` fills in keys that the file leaves out, as an imported policy contract does.
    """
    raw = document.parse(read_text("config", path, MAX_BYTES), str(path))
    if not isinstance(raw, dict):
        raise InputError(f"{path} is no config: it needs the keys rate, model, state and command")
    for override in overrides:
        key, value = _parse_override(override, path.parent)
        _set_entry(raw, key, value)
    _fill_defaults(raw, {"name": path.stem} | (defaults or {}), is_top_level=True)
    return _validate(Config, raw, path)


def load_panel(path: Path) -> PanelConfig:
    """Read a panel file, which may be just the list of its cases."""
    raw = document.parse(read_text("panel", path, MAX_BYTES), str(path))
    return _validate(PanelConfig, {"cases": raw} if isinstance(raw, list) else raw, path)


def load_limits(path: Path) -> LimitsConfig:
    raw = document.parse(read_text("limits", path, MAX_BYTES), str(path))
    return _validate(LimitsConfig, raw, path)


def _validate(section: type[_SectionT], raw: Any, path: Path) -> _SectionT:
    try:
        return section.model_validate(raw, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}: {str(error.filename)[:200]}") from None


def _fill_defaults(raw: RawConfig, defaults: RawConfig, *, is_top_level: bool) -> None:
    for key, default in defaults.items():
        spelling = _spelling_in(raw, key)
        value = raw.get(spelling)
        can_merge = isinstance(value, dict) and isinstance(default, dict)
        if value is None:
            raw[spelling] = default
        elif can_merge and (is_top_level or key in _MERGED_BY_JOINT):
            _fill_defaults(value, default, is_top_level=False)


def _spelling_in(mapping: RawConfig, key: str) -> str:
    """The key in the letter case in which the mapping has it, if it does."""
    return next((name for name in mapping if name.lower() == key.lower()), key)


def _parse_override(override: str, config_folder: Path) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as twin.horizon=0.1")
    value = document.parse(text, f"--set {key}")
    # A path is looked for in the config's folder first, and then in the working directory.
    is_path = key.endswith(".path") and isinstance(value, str)
    if is_path and not os.path.exists(config_folder / value) and os.path.exists(value):
        value = str(Path(value).absolute())
    return key, value


def _set_entry(raw: RawConfig, key: str, value: Any) -> None:
    """Set the entry at a dotted key, and create the sections that lead to it."""
    parts = key.strip().split(".")
    if len(parts) > document.MAX_DEPTH:
        raise InputError(f"--set {key} is over the limit of {document.MAX_DEPTH} levels")
    node: Any = raw
    for depth, part in enumerate(parts):
        if isinstance(node, list) and len(node) == 1 and not part.isdecimal():
            node = node[0]  # A list of one needs no index.
        slot = _slot_in(node, part)
        if slot is None:
            raise InputError(f"--set {key}: {'.'.join(parts[:depth])} has no entry {part!r}")
        child = node.get(slot) if isinstance(node, dict) else node[slot]
        if depth == len(parts) - 1:
            child = value
        elif child is None:
            child = {}
        elif isinstance(child, str) and part in _SHORT_FORM_KEYS:
            child = {_SHORT_FORM_KEYS[part]: child}
        node[slot] = child
        node = child


def _slot_in(node: Any, part: str) -> int | str | None:
    """The key or index that one part of a dotted key means; None if the node can have none."""
    if isinstance(node, dict):
        return _spelling_in(node, part)
    if isinstance(node, list) and part.isdecimal():
        index = int(part[:9])  # ``int`` refuses very long text.
        return index if index < len(node) else None
    return None


def _explain(error: ValidationError) -> str:
    """The first problem that pydantic found, as ``dotted.key: what is wrong``."""
    problems = error.errors()[:_PER_JOINT_FORMS]
    # Of the forms of ``PerJoint``, only the one that parsed the value as a number reports that it
    # is too large, so prefer that error.
    too_large = [problem for problem in problems if "is over the limit" in problem["msg"]]
    problem = (too_large or problems)[0]
    is_per_joint = any("tuple[" in str(part) for other in problems for part in other["loc"])

    text = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        text = "is required"
    elif is_per_joint and not too_large:
        text = "expected a number, a list with one for each joint, or numbers by joint name"
    elif problem["type"] != "value_error":
        text = f"{text[0].lower()}{text[1:]}, not {str(problem['input'])[:60]!r}"

    # pydantic puts the type of a union's branch into the location, where it would only confuse.
    keys = [str(part) for part in problem["loc"] if "[" not in str(part) and part != "float"]
    return f"{'.'.join(keys)}: {text}" if keys else text

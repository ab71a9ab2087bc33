"""A draft as YAML text, with a comment on each value that was guessed."""

import json
import os
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

Draft = dict[str, Any]
MARK = "GUESS"
_ORDER = (
    *("rate", "model", "joints", "aliases", "base", "actuators", "rotors", "drive", "state"),
    *("command", "goal", "observation", "modes", "grippers", "twin", "policy", "csv", "lerobot"),
    "perception",
)
_HEAD = f"# Drafted by gap-monitor init. Go through each {MARK}, then run gap-monitor check.\n"
WIDTH = 100


class Guess(NamedTuple):
    value: Any
    why: str


def plain(value: Any) -> Any:
    return value.value if isinstance(value, Guess) else value


def as_yaml(draft: Draft, folder: Path) -> str:
    """Paths are written relative to ``folder``."""
    ordered = {key: draft[key] for key in _ORDER if draft.get(key) not in (None, {}, [])}
    return _HEAD + "".join(f"{line}\n" for line in _block(ordered, "", folder))


def _block(mapping: Draft, indent: str, folder: Path) -> list[str]:
    lines = []
    for key, value in mapping.items():
        lines += _entry(f"{indent}{_flow(key, folder)}:", value, indent + "  ", folder)
    return lines


def _entry(lead: str, value: Any, indent: str, folder: Path) -> list[str]:
    why = (
        " ".join("".join(c if c.isprintable() else " " for c in value.why).split())
        if isinstance(value, Guess)
        else ""
    )
    note, value = f"    # {MARK}: {why}" if why else "", plain(value)
    line = f"{lead} {_flow(value, folder)}"
    if not isinstance(value, dict | list) or (len(line) <= WIDTH - 20 and not _has_guess(value)):
        return [line + note]
    if isinstance(value, dict):
        return [lead + note, *_block(value, indent, folder)]
    if any(isinstance(item, dict | Guess) for item in value):
        items = (_entry(f"{indent}-", item, indent + "  ", folder) for item in value)
        return [lead + note, *(own for item in items for own in item)]
    words = [_flow(item, folder).replace(" ", "\0") for item in value]
    wrapped = textwrap.wrap(
        f"[{', '.join(words)}]", WIDTH - len(indent), break_long_words=False, break_on_hyphens=False
    )
    return [lead + note, *(indent + own.replace("\0", " ") for own in wrapped)]


def _has_guess(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(item, Guess) or _has_guess(item) for item in items)


def _flow(value: Any, folder: Path) -> str:
    value = plain(value)
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{_flow(k, folder)}: {_flow(v, folder)}" for k, v in value.items())
            + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(_flow(item, folder) for item in value) + "]"
    if isinstance(value, Path):
        relative = os.path.relpath(value.resolve(), folder.resolve())
        value = str(value.resolve()) if relative.startswith("../../../") else relative
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    is_bare = isinstance(value, str) and re.fullmatch(r"[A-Za-z_/.][\w/.-]*", value, re.ASCII)
    return value if is_bare and value.lower() != "null" else json.dumps(value)

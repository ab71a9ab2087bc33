"""A draft as YAML text, with a comment on each value that was guessed."""

import io
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from gap_monitor.tools.init.draft import Draft, Guess, unwrap

MARK = "GUESS"
#: A list or a mapping that is longer than this, in characters, gets a line for each item.
MAX_INLINE = 72
#: Where a comment starts, if its line leaves room.
COMMENT_COLUMN = 32

_HEADER = f"Drafted by gap-monitor init. Go through each {MARK}, then run gap-monitor check."
#: Text that needs no quotes in any version of YAML. All other text, such as an odd name from a
#: log, is quoted and escaped: ruamel.yaml writes YAML 1.2, but configs are read as YAML 1.1.
_BARE_TEXT = re.compile(r"[A-Za-z_/.][\w/.-]*", re.ASCII)


def to_yaml(draft: Draft, folder: Path) -> str:
    """The draft as the YAML text of a config file that will be saved in ``folder``."""
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.allow_unicode = False
    yaml.width = sys.maxsize  # Folding a quoted name over lines could change its spaces.
    document = _mapping_node(_entries_of(draft), folder)
    document.fa.set_block_style()
    document.yaml_set_start_comment(_HEADER)
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def count_guesses(text: str) -> int:
    return text.count(f"# {MARK}:")


def _entries_of(draft: object) -> dict[str, object]:
    assert is_dataclass(draft)
    entries = {field.name: getattr(draft, field.name) for field in fields(draft)}
    return {key: value for key, value in entries.items() if value is not None}


def _node(value: object, folder: Path) -> object:
    value = unwrap(value)
    if is_dataclass(value):
        return _mapping_node(_entries_of(value), folder)
    if isinstance(value, Mapping):
        return _mapping_node(value, folder)
    if isinstance(value, list):
        return _list_node(value, folder)
    if isinstance(value, Path):
        return _text_node(_path_from(folder, value))
    if isinstance(value, str):
        return _text_node(value)
    if isinstance(value, float):
        rounded = float(f"{value:.6g}")
        return int(rounded) if rounded.is_integer() else rounded
    return value


def _mapping_node(entries: Mapping[str, object], folder: Path) -> CommentedMap:
    node = CommentedMap()
    for key, value in entries.items():
        node[_text_node(key)] = _node(value, folder)
        if isinstance(value, Guess):
            node.yaml_add_eol_comment(_comment(value.note), key, COMMENT_COLUMN)
    _inline_if_short(node)
    return node


def _list_node(items: list[object], folder: Path) -> CommentedSeq:
    node = CommentedSeq(_node(item, folder) for item in items)
    for index, item in enumerate(items):
        if isinstance(item, Guess):
            node[index].fa.set_flow_style()  # So that the item has one line to comment on.
            node.yaml_add_eol_comment(_comment(item.note), index, COMMENT_COLUMN)
    _inline_if_short(node)
    return node


def _inline_if_short(node: CommentedMap | CommentedSeq) -> None:
    length = len(json.dumps(node).replace('"', ""))
    if length <= MAX_INLINE and not _has_comment(node):
        node.fa.set_flow_style()


def _has_comment(node: object) -> bool:
    if not isinstance(node, CommentedMap | CommentedSeq):
        return False
    children = node.values() if isinstance(node, CommentedMap) else node
    return bool(node.ca.items) or any(map(_has_comment, children))


def _text_node(text: str) -> str:
    return text if _BARE_TEXT.fullmatch(text) else DoubleQuotedScalarString(text)


def _path_from(folder: Path, path: Path) -> str:
    """``path`` relative to ``folder``, or absolute if that would climb three or more levels."""
    relative = os.path.relpath(path.resolve(), folder.resolve())
    return str(path.resolve()) if relative.startswith("../../../") else relative


def _comment(note: str) -> str:
    """A guess's YAML comment, on one line so that a name from a log cannot break out of it."""
    visible = "".join(character if character.isprintable() else " " for character in note)
    return f"# {MARK}: {' '.join(visible.split())}"

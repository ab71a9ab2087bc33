"""Writing YAML with ruamel.yaml: afresh, or as an edit of a user's file."""

import io
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import CommentMark
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from gap_monitor.utils.json_types import JsonObject

#: The line width of a new file, in characters.
LINE_WIDTH = 100
#: An edit writes a new mapping on one line if it has at most this many characters.
MAX_INLINE_MAPPING = 70
#: Indices into ruamel.yaml's list of an entry's comments: the comments above a key, after a
#: mapping's value, and after a sequence's item.
_ABOVE_KEY = 1
_AFTER_VALUE = 2
_AFTER_ITEM = 0


def dump_yaml(content: JsonObject) -> str:
    """``content`` as YAML 1.1 text, which is the version that PyYAML reads.

    PyYAML would take the YAML 1.2 spelling ``1e-06`` for a string.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    yaml.width = LINE_WIDTH
    yaml.representer.sort_base_mapping_type_on_output = False
    return _to_text(yaml, content)


def edit_yaml(text: str, old: JsonObject | None, new: JsonObject) -> str | None:
    """Change a config's ``text`` from meaning ``old`` to meaning ``new``; None if that fails.

    Whatever is the same in both keeps its spelling. If ``old`` is not known, all values are
    rewritten. The order of keys stays, and so do comments, except within a value that is replaced.
    """
    yaml = YAML()
    yaml.Constructor = _VerbatimConstructor
    yaml.Representer = _VerbatimRepresenter
    yaml.preserve_quotes = True
    yaml.width = len(text) + LINE_WIDTH  # Fold none of the user's lines.
    yaml.indent(mapping=2, sequence=4, offset=2)
    # The config's loader forgives non-breaking spaces, trailing whitespace and end-of-file
    # characters, which editors and web pages leave behind. Remove them here too.
    lines = text.replace("\xa0", " ").rstrip("\x1a\x00").splitlines()
    try:
        document = yaml.load("".join(f"{line.rstrip()}\n" for line in lines))
        _bind_comments_to_next_key(document)
        _edit_mapping(document, old or {}, new)
        return _to_text(yaml, document)
    except Exception:  # On odd tags and merges, the library raises more than its own errors.
        return None


def _to_text(yaml: YAML, content: Any) -> str:
    stream = io.StringIO()
    yaml.dump(content, stream)
    return stream.getvalue()


def _edit(node: Any, old: Any, new: Any) -> Any:
    """The YAML node for ``new`` that replaces ``node``, which is the user's spelling of ``old``."""
    if node is not None and old == new:
        return node
    if isinstance(new, dict):
        old = old if isinstance(old, dict) else {}
        if isinstance(node, CommentedMap):
            _edit_mapping(node, old, new)
            return node
        if isinstance(node, str) and len(new) == 1 and old.keys() == new.keys():
            (new,) = new.values()  # A short form, as in ``model: arm.xml``.
    elif isinstance(new, list):
        if not isinstance(old, list) or len(old) != len(new):
            old = [None] * len(new)
        if isinstance(node, CommentedSeq) and len(node) == len(new):
            for i, item in enumerate(node):
                node[i] = _edit(item, old[i], new[i])
            return node
        # The user wrote a list of one mapping as just that mapping.
        if isinstance(node, CommentedMap) and len(new) == 1:
            return _edit(node, old[0], new[0])
    return _new_node(new)


def _edit_mapping(node: CommentedMap, old: JsonObject, new: JsonObject) -> None:
    # A section's keys may be in any letter case.
    spellings = {key if key in new else str(key).strip().lower(): key for key in node}
    for name, key in spellings.items():
        if name not in new and node[key] is not None:
            del node[key]
    for name, value in new.items():
        key = spellings.get(name, name)
        edited = _edit(node.get(key), old.get(name), value)
        if key not in node or edited is not node[key]:
            node[key] = edited


def _new_node(value: Any) -> Any:
    """A new YAML node for ``value``. Lists of scalars and short mappings of them take one line."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((key, _new_node(item)) for key, item in value.items())
        is_inline = len(str(value)) <= MAX_INLINE_MAPPING and _are_scalars(value.values())
    elif isinstance(value, list):
        node = CommentedSeq([_new_node(item) for item in value])
        is_inline = _are_scalars(value)
    else:
        return value
    if is_inline:
        node.fa.set_flow_style()
    return node


def _are_scalars(values: Any) -> bool:
    return not any(isinstance(value, dict | list) for value in values)


def _bind_comments_to_next_key(document: CommentedMap) -> None:
    """Make the lines between two sections belong to the second.

    ruamel.yaml keeps them with the first one's last value. There they would end up in the middle of
    a section that grows, and vanish with one that is removed.
    """
    for key, next_key in pairwise(document):
        comment = _last_comment(document, key)
        if comment is None:
            continue
        rest_of_line, _, lines_below = comment.value.partition("\n")
        if lines_below:
            comment.value = rest_of_line + "\n"
            comments = document.ca.items.setdefault(next_key, [None] * 4)
            above = comments[_ABOVE_KEY] or []
            comments[_ABOVE_KEY] = [CommentToken(lines_below, CommentMark(0)), *above]


def _last_comment(parent: CommentedMap | CommentedSeq, key: Any) -> CommentToken | None:
    """The comment that starts on the last line of ``parent[key]``."""
    node = parent[key]
    if isinstance(node, CommentedMap | CommentedSeq) and node and not node.fa.flow_style():
        last = list(node)[-1] if isinstance(node, CommentedMap) else len(node) - 1
        return _last_comment(node, last)
    comments = parent.ca.items.get(key)
    slot = _AFTER_VALUE if isinstance(parent, CommentedMap) else _AFTER_ITEM
    return comments[slot] if comments else None


class _Verbatim(str):
    """A scalar that YAML would convert, kept as it was typed.

    The config's loader reads every scalar as text, so ``010`` or ``True`` may be a joint's name.
    """

    tag: str


class _VerbatimConstructor(RoundTripConstructor):
    def construct_verbatim(self, node: ScalarNode) -> _Verbatim:
        scalar = _Verbatim(node.value)
        scalar.tag = str(node.tag)
        return scalar


class _VerbatimRepresenter(RoundTripRepresenter):
    def represent_verbatim(self, scalar: _Verbatim) -> ScalarNode:
        return self.represent_scalar(scalar.tag, str(scalar))


_VerbatimRepresenter.add_representer(_Verbatim, _VerbatimRepresenter.represent_verbatim)
for _kind in ("bool", "int", "float", "timestamp", "value"):
    _VerbatimConstructor.add_constructor(
        f"tag:yaml.org,2002:{_kind}", _VerbatimConstructor.construct_verbatim
    )

"""YAML text to plain lists, dicts and strings.

Scalars stay strings, and the schema converts them. YAML's own guesses would turn a joint named
``no`` into False and ``010`` into 8, and tags would be a way to run code.
"""

from typing import Any

import yaml

from gap_monitor.utils.errors import InputError

MAX_VALUES = 50_000
MAX_DEPTH = 20
#: Of all text, once aliases are spelled out.
MAX_CHARACTERS = 2_000_000
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


def parse(text: str, origin: str) -> Any:
    """Read one YAML document. ``origin`` names it in messages."""
    lines = text.replace("\xa0", " ").rstrip("\x1a\x00").splitlines()
    text = "\n".join(line.rstrip() for line in lines)
    try:
        _refuse_deep_nesting(text, origin)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = line < len(lines) and "\t" in lines[line]
        problem = "YAML allows no tabs here; use spaces" if tabbed else error.problem
        raise InputError(f"{origin}, line {line + 1}: {problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):  # The others come of escapes and versions.
        raise InputError(f"{origin} is not YAML text") from None
    return None if root is None else _Converter(origin).convert(root, 0)


def _refuse_deep_nesting(text: str, origin: str) -> None:
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=yaml.SafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or count > 2 * MAX_VALUES:
            raise _too_big(origin)


def _too_big(origin: str) -> InputError:
    return InputError(f"{origin} is over the limit of {MAX_VALUES} values or {MAX_DEPTH} levels")


class _Converter:
    """Counts values as it goes, because aliases can multiply a small file."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._count = self._characters = 0

    def convert(self, node: yaml.Node, depth: int) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            raise _too_big(self._origin)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == _NULL else self._text(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, depth + 1) for item in node.value]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            place = f"{self._origin}, line {key.start_mark.line + 1}"
            value = self.convert(child, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{place}: put quotes around text that starts with {{ or [")
            if key.tag == _MERGE and isinstance(value, dict):
                merged.update(value)
            elif (name := self._text(key)) in own:
                raise InputError(f"{place}: {name!r} is given twice")
            else:
                own[name] = value
        return merged | own

    def _text(self, node: yaml.ScalarNode) -> str:
        self._characters += len(node.value)
        if self._characters > MAX_CHARACTERS:
            raise InputError(f"{self._origin} is over the limit of {MAX_CHARACTERS} characters")
        try:
            # JSON writes a character beyond 16 bits as two escapes.
            text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
            if "\0" not in text:
                return text
        except UnicodeError:
            pass
        line = node.start_mark.line + 1
        raise InputError(f"{self._origin}, line {line}: an escape that stands for no character")

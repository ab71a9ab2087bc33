"""Parsing ``.msg`` and IDL text with rosbags, within limits that keep its parser fast."""

import re
from itertools import accumulate

from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import TypesysError, get_types_from_idl, get_types_from_msg

from gap_monitor.utils.errors import InputError, one_line

#: The largest size of a definition's text, in bytes.
MAX_BYTES = 1 << 20
#: The most words and punctuation marks in a definition, outside its comments.
MAX_WORDS = 10_000
#: The deepest nesting of braces and angle brackets in IDL. The parser's time multiplies with each
#: level.
MAX_NESTING = 5
#: The line that separates the definitions in a bag's schema.
SEPARATOR = "=" * 80
#: The parts of IDL that do not affect a message's bytes, in the order of their removal.
_IDL_EXTRAS = (
    r'"(?:\\.|[^"\\])*"?|#.*|//.*|/\*(?s:.*?)(?:\*/|\Z)',  # Strings, includes and comments.
    r"@\w+\s*(\([^()@]*\))?",  # Annotations.
    r"\bconst\s[^;]*;?",  # Constants.
    r"\bmodule\s+\w+\s*\{\s*\}\s*;",  # Modules that held only constants.
)


def parse_definition(text: str, type_name: str) -> Typesdict:
    """The types in a ``.msg`` file or in a bag's schema of ``type_name``."""
    try:
        if len(text) > MAX_BYTES:
            raise TypesysError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        if text.startswith(f"{SEPARATOR}\nIDL: "):
            return _parse_idl(text)
        return _parse_msg(text, type_name)
    except Exception as error:  # rosbags also lets errors from int(), dicts and others through.
        problem = one_line(error)
        raise InputError(f"the definition of {type_name} cannot be read: {problem}") from None


def _parse_msg(text: str, type_name: str) -> Typesdict:
    lines = [line for line in text.split("\n") if line.strip()[:1] not in ("", "#")]
    _check_word_count("\n".join(line.partition("#")[0] for line in lines))
    return get_types_from_msg("".join(f"{line}\n" for line in lines), type_name)


def _parse_idl(text: str) -> Typesdict:
    files = [_only_types(file) for file in re.split(rf"(?m)^{SEPARATOR}\nIDL: .*\n", text)[1:]]
    _check_word_count(" ; ".join(files))
    types: Typesdict = {}
    for file in files:
        types.update(get_types_from_idl(file))
    return types


def _check_word_count(text: str) -> None:
    if len(re.findall(r"\w+|\S", text)) > MAX_WORDS:
        raise TypesysError(f"it is over the limit of {MAX_WORDS} words")


def _only_types(idl: str) -> str:
    """Strip ``_IDL_EXTRAS``, on which the parser is slow, from IDL text, and check its nesting."""
    for pattern in _IDL_EXTRAS:
        idl = re.sub(pattern, " ", idl)
    depths = accumulate(1 if bracket in "{<" else -1 for bracket in re.findall(r"[{}<>]", idl))
    if "(" in idl or any(not 0 <= depth <= MAX_NESTING for depth in depths):
        raise TypesysError(f"it has parentheses, or is over the limit of {MAX_NESTING} levels")
    return idl

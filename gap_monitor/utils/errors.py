"""The errors that users are meant to see, and helpers that word them."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

#: The maximum length, in characters, of the message of an ``InputError``.
MAX_MESSAGE = 3000
#: The most valid names that the error for a mistyped name lists.
_MAX_LISTED = 60
#: The most valid names that are compared with a mistyped one. This bounds the search time.
_MAX_COMPARED = 2000
#: Names are cut to this many characters before they are compared or quoted.
_MAX_NAME = 200
#: Only this many characters of a library's error text are read.
_MAX_LIBRARY_TEXT = 4000
#: At most this many characters of that text are quoted, after collapsing white space.
_MAX_LIBRARY_QUOTE = 400
_ELLIPSIS = " ... "


class InputError(Exception):
    """A config, model, policy, log or argument cannot be used. The message says why.

    Whatever it quotes of the input, the message is of bounded length and safe to print.
    """

    def __init__(self, message: str) -> None:
        super().__init__(abridged(message, MAX_MESSAGE))


class MismatchError(InputError):
    """A readable log does not have what the config says."""


def printable(text: str) -> str:
    """The text with ``?`` for control characters, so that a file cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def abridged(text: str, max_length: int) -> str:
    """The text made printable, and cut to ``max_length`` by removing its middle.

    The end is kept because a remedy tends to come last.
    """
    if len(text) > max_length:
        half = max_length // 2
        text = text[:half] + _ELLIPSIS + text[len(_ELLIPSIS) - half :]
    return printable(text)


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The error text for a mistyped name, with the nearest valid name and the valid choices."""
    choices = [choice[:_MAX_NAME] for choice in islice(valid, _MAX_COMPARED)]
    by_lower_case = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold()[:_MAX_NAME], by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listing = ", ".join(choices[:_MAX_LISTED])
    if len(choices) > _MAX_LISTED:
        listing += ", ..."
    return f"unknown {what} {str(name)[:_MAX_NAME]!r}.{hint} Valid: {listing or 'none'}"


def one_line(error: BaseException) -> str:
    """A library's error text, on one line of bounded length."""
    words = str(error)[:_MAX_LIBRARY_TEXT].split()
    return printable(" ".join(words)[:_MAX_LIBRARY_QUOTE]) or type(error).__name__

"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

MAX_LISTED, MAX_MESSAGE = 60, 3000


class InputError(Exception):
    """A config, model, policy, log or argument cannot be used. The message says why.

    Whatever it quotes of the input, the message is of bounded length and safe to print.
    """

    def __init__(self, message: str) -> None:
        super().__init__(quoted(message, MAX_MESSAGE))


class MismatchError(InputError):
    """A readable log does not have what the config says."""


def printable(text: str) -> str:
    """Names from someone else's files must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def quoted(text: str, most: int) -> str:
    """Printable, and without its middle if it is too long: a remedy tends to come last."""
    if len(text) > most:
        text = f"{text[: most // 2]} ... {text[5 - most // 2 :]}"
    return printable(text)


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Word the answer to a mistyped name: the nearest valid one, then all of them."""
    choices = [choice[:200] for choice in islice(valid, 2000)]
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold()[:200], folded, n=1)
    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
    listed = ", ".join(choices[:MAX_LISTED]) + (", ..." if len(choices) > MAX_LISTED else "")
    return f"unknown {what} {str(name)[:200]!r}.{hint} Valid: {listed or 'none'}"


def one_line(error: BaseException) -> str:
    """A library's error text, on one line of bounded length."""
    return printable(" ".join(str(error)[:4000].split())[:400]) or type(error).__name__

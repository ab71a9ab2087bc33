"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_LISTED = 60


class InputError(Exception):
    """A config, model, policy, log or argument cannot be used. The message says why."""


class MismatchError(InputError):
    """A readable log does not have what the config says."""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Word the answer to a mistyped name: the nearest valid one, then all of them."""
    choices = list(valid)
    folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(str(name).casefold()[:200], folded, n=1)
    hint = f" Did you mean {folded[near[0]]!r}?" if near else ""
    listed = ", ".join(choices[:MAX_LISTED]) + (", ..." if len(choices) > MAX_LISTED else "")
    return f"unknown {what} {str(name)[:200]!r}.{hint} Valid: {listed or 'none'}"


def one_line(error: BaseException) -> str:
    """A library's error text, on one line of bounded length."""
    return " ".join(str(error).split())[:400] or type(error).__name__

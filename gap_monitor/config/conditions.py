"""The text of a condition, which recognizes a mode or an episode's start, end or outcome.

This module only parses. ``signals.conditions`` evaluates a condition on signals.
"""

import re
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from gap_monitor.config.values import Texts, normalize_number

#: The most characters of a comparison that are read. This bounds the regular expression's time.
MAX_LENGTH = 500

_COMPARISON = re.compile(
    r"(?:(?P<function>abs|distance)\s*\()?"
    r"(?P<arguments>[^()<>=!]+)"
    r"(?(function)\))"  # A closing parenthesis, if a function opened one.
    r"\s*(?P<operator>[<>]=?|[=!]=)"
    r"(?P<value>[^<>=!]+)"
)
_SILENCE = re.compile(r"silent\((?P<topic>[^()]+)\)")


class Condition(NamedTuple):
    """``function(subject, target) operator value``, or ``silent(subject)``."""

    function: str  # Empty, abs, distance or silent.
    subject: str  # A signal, a pattern for several, or the topic of ``silent``.
    operator: str = ""
    value: float = 0.0
    target: str | tuple[float, ...] = ""  # The signal or point that a distance is measured to.

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Parse a condition's text. Raises ``ValueError``, with examples, if it is invalid."""
        if silence := _SILENCE.fullmatch(text.strip()):
            return cls("silent", silence["topic"].strip())
        if comparison := _COMPARISON.fullmatch(text.strip()[:MAX_LENGTH]):
            with suppress(ValueError):
                return _from_comparison(comparison)
        raise ValueError(
            f"{text[:80]!r} is no condition. Write, for instance, base/position_z > 0.3, "
            "abs(base/orientation_x) >= 1, command.knee/kp == 0, silent(cmd_vel) or, "
            'in quotes, "distance(part/position, goal) < 0.05"'
        )


def _from_comparison(match: re.Match[str]) -> Condition:
    function = match["function"] or ""
    subject, _, target = (part.strip() for part in match["arguments"].partition(","))
    if bool(target) != (function == "distance"):
        raise ValueError("distance takes two arguments, and nothing else does")
    value = float(normalize_number(match["value"].strip()))
    return Condition(function, subject, match["operator"], value, _point_or_signal(target))


def _point_or_signal(text: str) -> str | tuple[float, ...]:
    words = re.split(r",?\s+", text.strip("[] "))
    try:
        return tuple(float(normalize_number(word)) for word in words)
    except ValueError:
        return text


def _parsable(texts: tuple[str, ...]) -> tuple[str, ...]:
    for text in texts:
        Condition.parse(text)
    return texts


#: The texts of conditions that must all hold.
Conditions = Annotated[Texts, AfterValidator(_parsable)]

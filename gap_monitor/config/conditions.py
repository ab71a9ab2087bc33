"""The conditions that recognise a mode, or an episode's start, end and outcome."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from gap_monitor.config.values import Texts, number

_COMPARISON = re.compile(r"(?:(abs|distance)\s*\()?([^()<>=!]+)(?(1)\))\s*([<>]=?|[=!]=)([^<>=!]+)")
_SILENCE = re.compile(r"silent\(([^()]+)\)")


class Condition(NamedTuple):
    function: str  # Empty, abs, distance or silent.
    subject: str  # A signal, a pattern for several, or the topic of ``silent``.
    operator: str = ""
    value: float = 0.0
    target: str | tuple[float, ...] = ""  # What a distance is measured to.

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if found := _SILENCE.fullmatch(text.strip()):
            return cls("silent", found[1].strip())
        if found := _COMPARISON.fullmatch(text.strip()[:500]):
            subject, _, target = (part.strip() for part in found[2].partition(","))
            try:
                if bool(target) == (found[1] == "distance"):
                    value = float(number(found[4].strip()))
                    return cls(found[1] or "", subject, found[3], value, _point(target) or target)
            except ValueError:
                pass
        raise ValueError(
            f"{text[:80]!r} is no condition. Write, for instance, base/position_z > 0.3, "
            "abs(base/orientation_x) >= 1, command.knee/kp == 0, silent(cmd_vel) or, "
            'in quotes, "distance(part/position, goal) < 0.05"'
        )


def _point(text: str) -> tuple[float, ...]:
    words = re.split(r",?\s+", text.strip("[] "))
    try:
        return tuple(float(number(word)) for word in words)
    except ValueError:
        return ()


def _readable(given: tuple[str, ...]) -> tuple[str, ...]:
    for text in given:
        Condition.parse(text)
    return given


#: All of them must hold.
Conditions = Annotated[Texts, AfterValidator(_readable)]

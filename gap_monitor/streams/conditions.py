"""Testing conditions on the newest value of every signal."""

import math
import operator
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from gap_monitor.config.conditions import Condition
from gap_monitor.config.entries import stem
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError, unknown
from gap_monitor.streams.frame import Layout

#: Takes a row of all signals. None means that a signal which it needs is not known.
Test = Callable[[Floats], bool | None]
_OPERATORS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def qualified(layout: Layout, groups: Sequence[str]) -> list[str]:
    """The signals of these groups end to end, as conditions name them."""
    return [f"{g}.{name}".removeprefix("state.") for g in groups for name in layout.signals(g)]


def matching(key: str, pattern: str, names: Sequence[str]) -> list[int]:
    """The places of a signal, of a vector's axes, or of all that fit a pattern with ``*``."""
    found = [
        i
        for i, name in enumerate(names)
        if pattern == name or fnmatchcase(name, pattern) or fnmatchcase(stem(name), pattern)
    ]
    if not found:
        raise InputError(f"{key}: {unknown('signal', pattern, names)}")
    return found


def all_of(key: str, conditions: Sequence[Condition], names: Sequence[str]) -> Test:
    tests = [(_measure(key, own, names), _OPERATORS[own.operator], own.value) for own in conditions]

    def test(row: Floats) -> bool | None:
        holds = True
        for measure, compare, limit in tests:
            if math.isnan(value := measure(row)):
                return None
            holds &= compare(value, limit)
        return holds

    return test


def _measure(key: str, condition: Condition, names: Sequence[str]) -> Callable[[Floats], float]:
    function, subject, _, _, target = condition
    if function != "distance":
        if subject not in names:
            raise InputError(f"{key}: {unknown('signal', subject, names)}")
        at = names.index(subject)
        return (lambda row: abs(float(row[at]))) if function else (lambda row: float(row[at]))
    own = matching(key, subject, names)
    own = [i for i in own if not names[i].startswith(("command.", "goal."))] or own
    if target == "goal":
        own = [i for i in own if f"goal.{names[i]}" in names]
        if not own:
            raise InputError(f"{key}: the goal topic gives no goal for {subject}")
        other = [names.index(f"goal.{names[i]}") for i in own]
    elif isinstance(target, str):
        other = matching(key, target, names)
    else:
        own, point = own[: len(target)], np.array(target)
        if len(own) < len(target):
            raise InputError(f"{key}: {subject} has {len(own)} axes, not {len(target)}")
        return lambda row: math.hypot(*(row[own] - point))
    own, other = own[: len(other)], other[: len(own)]
    return lambda row: math.hypot(*(row[own] - row[other]))

"""Testing the config's conditions on the newest value of every signal."""

import math
import operator
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from gap_monitor.config.conditions import Condition
from gap_monitor.config.entries import without_axis
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats

#: A test on a row of all signals. It returns None if a signal that it needs is NaN.
Predicate = Callable[[Floats], bool | None]
#: From a row of all signals to the number that a condition compares; NaN if it is not known.
_Operand = Callable[[Floats], float]
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def qualified(layout: Layout, groups: Sequence[str]) -> list[str]:
    """The names that conditions use for these groups' signals, such as ``goal.hip/position``."""
    return [
        f"{group}.{name}".removeprefix("state.")
        for group in groups
        for name in layout.signals(group)
    ]


def matching(key: str, pattern: str, names: Sequence[str]) -> list[int]:
    """The columns of a signal, of a vector's axes, or of all that fit a pattern with ``*``.

    Raises ``InputError``, naming the config's ``key``, if there are none.
    """
    columns = [
        i
        for i, name in enumerate(names)
        if pattern == name or fnmatchcase(name, pattern) or fnmatchcase(without_axis(name), pattern)
    ]
    if not columns:
        raise InputError(f"{key}: {unknown('signal', pattern, names)}")
    return columns


def all_of(key: str, conditions: Sequence[Condition], names: Sequence[str]) -> Predicate:
    """Build a predicate that tests all ``conditions`` on a row whose columns are ``names``.

    ``key`` is the config key to name in error messages.
    """
    comparisons = [
        (_operand(key, condition, names), _OPERATORS[condition.operator], condition.value)
        for condition in conditions
    ]

    def predicate(row: Floats) -> bool | None:
        holds = True
        for operand, compare, limit in comparisons:
            if math.isnan(value := operand(row)):
                return None
            holds &= compare(value, limit)
        return holds

    return predicate


def _operand(key: str, condition: Condition, names: Sequence[str]) -> _Operand:
    if condition.function == "distance":
        return _distance(key, condition, names)
    if condition.subject not in names:
        raise InputError(f"{key}: {unknown('signal', condition.subject, names)}")
    column = names.index(condition.subject)
    if condition.function:  # abs
        return lambda row: abs(float(row[column]))
    return lambda row: float(row[column])


def _distance(key: str, condition: Condition, names: Sequence[str]) -> _Operand:
    """The Euclidean distance from some signals to their goals, other signals or a fixed point."""
    subject, target = condition.subject, condition.target
    columns = matching(key, subject, names)
    measured = [i for i in columns if not names[i].startswith(("command.", "goal."))]
    columns = measured or columns
    if target == "goal":
        columns = [i for i in columns if f"goal.{names[i]}" in names]
        if not columns:
            raise InputError(f"{key}: the goal topic gives no goal for {subject}")
        targets = [names.index(f"goal.{names[i]}") for i in columns]
    elif isinstance(target, str):
        targets = matching(key, target, names)
    else:
        columns, point = columns[: len(target)], np.array(target)
        if len(columns) < len(target):
            raise InputError(f"{key}: {subject} has {len(columns)} axes, not {len(target)}")
        return lambda row: math.hypot(*(row[columns] - point))
    columns, targets = columns[: len(targets)], targets[: len(columns)]
    return lambda row: math.hypot(*(row[columns] - row[targets]))

"""Which mode the robot is in, and so which checks run."""

import operator
from collections.abc import Callable

import numpy as np

from gap_monitor.config.modes import CHECKS, USUAL_CHECKS, Condition
from gap_monitor.config.schema import Config
from gap_monitor.core.residuals import hold_latest
from gap_monitor.core.snapshot import Stateful
from gap_monitor.errors import InputError, unknown
from gap_monitor.streams.frame import GROUPS, SECOND, Frame, Layout

#: The mode of a robot that is in none of the config's.
OTHER = "other"
#: s that make a topic with no timeout silent.
SILENCE = 0.5
_OPERATORS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": lambda a, b: abs(a - b) > 0,
}  # fmt: skip


class Modes(Stateful):
    """With no modes in the config, the name is empty and every check runs."""

    MEMORY = ("name", "_latest", "_since")

    def __init__(self, config: Config, layout: Layout) -> None:
        self._config = config
        names = (f"{group}.{name}" for group in GROUPS for name in layout.signals(group))
        self._names = [name.removeprefix("state.") for name in names]
        self._ends = np.cumsum([len(layout.signals(group)) for group in GROUPS])[:-1]
        self._latest = np.full(len(self._names), np.nan)
        self._checks = {"": CHECKS, OTHER: ()}
        self._tests: dict[str, list[Callable[[Frame], bool]]] = {}
        for name, mode in config.modes.items():
            usual = USUAL_CHECKS.get(name.lower(), CHECKS)
            self._checks[name] = usual if mode.checks is None else mode.checks
            conditions = [Condition.parse(text) for text in mode.when]
            conditions += [Condition(f"mode.{name}", "==", 1.0)] if mode.topic else []
            self._tests[name] = [self._test(name, condition) for condition in conditions]
        self.name = OTHER if config.modes else ""
        self._since = -(2**61)

    def _test(self, mode: str, condition: Condition) -> Callable[[Frame], bool]:
        subject, sign, value, absolute = condition
        topics = [source.topic for source in self._config.sources]
        what, valid = ("topic", topics) if sign == "silent" else ("signal", self._names)
        if subject not in valid:
            raise InputError(f"modes.{mode}.when: {unknown(what, subject, valid)}")
        at = valid.index(subject)
        if sign == "silent":
            limit = self._config.sources[at].stale_after or SILENCE
            return lambda frame: not frame.ages[at] <= limit
        compare = _OPERATORS[sign]
        return lambda _: compare(abs(self._latest[at]) if absolute else self._latest[at], value)

    @property
    def checks(self) -> tuple[str, ...]:
        return self._checks[self.name]

    def seconds_watched(self, time: int) -> float:
        """Since checks last resumed. A topic may well have been silent before that."""
        return (time - self._since) / SECOND

    def step(self, frame: Frame) -> bool:
        """Whether the mode has changed."""
        if not self._tests:
            return False
        for group, latest in zip(GROUPS, np.split(self._latest, self._ends), strict=True):
            hold_latest(getattr(frame, group).rows, latest)
        if not self.checks:
            self._since = frame.time
        fitting = (name for name, tests in self._tests.items() if all(t(frame) for t in tests))
        before, self.name = self.name, next(fitting, OTHER)
        return self.name != before

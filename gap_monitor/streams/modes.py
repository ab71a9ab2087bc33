"""Which mode the robot is in, and so which checks run."""

from collections.abc import Callable

import numpy as np

from gap_monitor.config.conditions import Condition
from gap_monitor.config.modes import CHECKS, USUAL_CHECKS
from gap_monitor.config.schema import Config
from gap_monitor.core.residuals import hold_latest
from gap_monitor.core.snapshot import Stateful
from gap_monitor.errors import InputError, unknown
from gap_monitor.streams.conditions import all_of, qualified
from gap_monitor.streams.frame import GROUPS, SECOND, Frame, Layout

#: The mode of a robot that is in none of the config's.
OTHER = "other"
#: s that make a topic with no timeout silent.
SILENCE = 0.5


class Modes(Stateful):
    """With no modes in the config, the name is empty and every check runs."""

    MEMORY = ("name", "paused", "sparing", "_latest", "_since")

    def __init__(self, config: Config, layout: Layout) -> None:
        self._config = config
        self._names = qualified(layout, GROUPS)
        self._latest = np.full(len(self._names), np.nan)
        ends = np.cumsum([0, *(len(layout.signals(group)) for group in GROUPS)]).tolist()
        tested = GROUPS if any(mode.when for mode in config.modes.values()) else ("mode",)
        self._parts = {g: slice(*ends[i : i + 2]) for i, g in enumerate(GROUPS) if g in tested}
        self._checks = {"": CHECKS, OTHER: ()}
        self._tests: dict[str, list[Callable[[Frame], bool | None]]] = {}
        for name, mode in config.modes.items():
            usual = USUAL_CHECKS.get(name.lower(), CHECKS)
            self._checks[name] = usual if mode.checks is None else mode.checks
            conditions = [Condition.parse(text) for text in mode.when]
            conditions += [Condition("", f"mode.{name}", "==", 1.0)] if mode.topic else []
            self._tests[name] = [self._test(f"modes.{name}.when", own) for own in conditions]
        self.name = OTHER if config.modes else ""
        self.paused = False  # By the operator.
        self.sparing = False  # Whether the node has no time for episodes.
        self._since = -(2**61)

    def _test(self, key: str, condition: Condition) -> Callable[[Frame], bool | None]:
        if condition.function != "silent":
            test = all_of(key, [condition], self._names)
            return lambda _: test(self._latest)
        topics = [source.topic for source in self._config.sources]
        if condition.subject not in topics:
            raise InputError(f"{key}: {unknown('topic', condition.subject, topics)}")
        at = topics.index(condition.subject)
        limit = self._config.sources[at].stale_after or SILENCE
        return lambda frame: not frame.ages[at] <= limit

    @property
    def checks(self) -> tuple[str, ...]:
        return () if self.paused else self._checks[self.name]

    @property
    def why_paused(self) -> str:
        return "paused by the operator" if self.paused else f"paused in mode {self.name}"

    def seconds_watched(self, time: int) -> float:
        """Since checks last resumed. A topic may well have been silent before that."""
        return (time - self._since) / SECOND

    def step(self, frame: Frame) -> bool:
        """Whether the mode has changed."""
        if not self.checks:
            self._since = frame.time
        if not self._tests:
            return False
        if len(self._parts) == 1:  # Only announcements count, and most repeat the last.
            held = self._latest[self._parts["mode"]].tolist()
            if all(row == held for row in frame.mode.rows.tolist()) and self.name != OTHER:
                return False
        for group, part in self._parts.items():
            hold_latest(getattr(frame, group).rows, self._latest[part])
        fitting = (name for name, tests in self._tests.items() if all(t(frame) for t in tests))
        before, self.name = self.name, next(fitting, OTHER)
        return self.name != before

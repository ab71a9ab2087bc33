"""Which mode the robot is in, and so which checks run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gap_monitor.config.conditions import Condition
from gap_monitor.config.modes import CheckGroup
from gap_monitor.config.schema import Config
from gap_monitor.signals.conditions import all_of, qualified
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.kernels import hold_latest
from gap_monitor.signals.layout import GROUPS, Layout
from gap_monitor.signals.time import SECOND
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The mode's name when none of the configured modes matches. No check runs in this mode.
OTHER = "other"
#: The timeout, in s, of the condition ``silent(TOPIC)`` for a topic with no timeout of its own.
DEFAULT_SILENCE = 0.5
#: A time in ns that precedes every frame, yet can be subtracted without overflowing 64 bits.
_LONG_AGO = -(2**61)
_NEED_COMMANDS = (CheckGroup.TWIN, CheckGroup.POLICY)


@dataclass
class ModesState(ComponentState):
    name: str
    latest: Floats  # The newest value of every signal, with the groups concatenated.
    paused: bool = False  # By the operator.
    last_unwatched: int = _LONG_AGO  # Time of the last frame with every check off, in ns.


class Modes:
    """Tracks which configured mode the robot is in, and which groups of checks run in it.

    If the config has no modes, the mode's name is empty and every check runs.
    """

    def __init__(self, config: Config, layout: Layout) -> None:
        self._sources = config.sources
        self._signal_names = qualified(layout, GROUPS)
        self.state = ModesState(
            name=OTHER if config.modes else "", latest=np.full(len(self._signal_names), np.nan)
        )
        ends = np.cumsum([0, *(len(layout.signals(group)) for group in GROUPS)]).tolist()
        self._has_conditions = any(mode.when for mode in config.modes.values())
        self._columns = {
            group: slice(ends[i], ends[i + 1])
            for i, group in enumerate(GROUPS)
            if self._has_conditions or group == "mode"
        }
        self._groups = {"": tuple(CheckGroup), OTHER: ()}
        self._tests: dict[str, list[Callable[[Frame], bool | None]]] = {}
        for name, mode in config.modes.items():
            self._groups[name] = mode.check_groups(name)
            conditions = [Condition.parse(text) for text in mode.when]
            if mode.topic:
                conditions.append(Condition("", f"mode.{name}", "==", 1.0))
            key = f"modes.{name}.when"
            self._tests[name] = [self._test_of(key, condition) for condition in conditions]
        self._has_commands = bool(config.command)
        for name, groups in self._groups.items() if not config.command else ():
            self._groups[name] = tuple(group for group in groups if group not in _NEED_COMMANDS)

    def _test_of(self, key: str, condition: Condition) -> Callable[[Frame], bool | None]:
        if condition.function != "silent":
            test = all_of(key, [condition], self._signal_names)
            return lambda _frame: test(self.state.latest)
        topics = [source.topic for source in self._sources]
        if condition.subject not in topics:
            raise InputError(f"{key}: {unknown('topic', condition.subject, topics)}")
        source = topics.index(condition.subject)
        timeout = self._sources[source].stale_after or DEFAULT_SILENCE
        # The age of a topic that has never published is NaN, which counts as silent.
        return lambda frame: not frame.topics.ages[source] <= timeout

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def paused(self) -> bool:
        return self.state.paused

    @property
    def enabled(self) -> tuple[CheckGroup, ...]:
        """The groups of checks that run now."""
        return () if self.state.paused else self._groups[self.state.name]

    @property
    def why_paused(self) -> str:
        if self.enabled and not self._has_commands:
            return "the config has no commands"
        return "paused by the operator" if self.paused else f"paused in mode {self.name}"

    def set_paused(self, paused: bool) -> None:
        self.state.paused = paused

    def seconds_watched(self, time: int) -> float:
        """Seconds since checks last resumed. Silence on a topic before then is no fault."""
        return (time - self.state.last_unwatched) / SECOND

    def step(self, frame: Frame) -> bool:
        """Find the first mode whose tests all hold. Returns whether the mode has changed."""
        state = self.state
        if not self.enabled:
            state.last_unwatched = frame.time
        if not self._tests or self._only_repeats(frame):
            return False
        for group, columns in self._columns.items():
            hold_latest(getattr(frame, group).rows, state.latest[columns])
        fitting = (
            name for name, tests in self._tests.items() if all(test(frame) for test in tests)
        )
        previous, state.name = state.name, next(fitting, OTHER)
        return state.name != previous

    def _only_repeats(self, frame: Frame) -> bool:
        """Whether mode topics alone decide the mode, and the frame only repeats their values."""
        if self._has_conditions or self.state.name == OTHER:
            return False
        announced = self.state.latest[self._columns["mode"]].tolist()
        return all(row == announced for row in frame.mode.rows.tolist())

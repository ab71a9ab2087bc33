"""What flows towards the monitor: samples, and the frames that they are aligned into."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gap_monitor.core.jit import Floats, Ints

SECOND = 10**9
GROUPS = ("state", "command", "goal", "mode", "observation")
_NO_TIMES = np.zeros(0, np.int64)


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


@dataclass(frozen=True)
class Layout:
    """The names of a robot's signals. A row of a group has one number for each, in this order."""

    joints: tuple[str, ...]
    steering: tuple[str, ...]  # A drive's joint, which has only a position.
    state: tuple[str, ...]
    command: tuple[str, ...]
    goal: tuple[str, ...]
    mode: tuple[str, ...]  # The modes that a topic announces: 1 while it does, else 0.
    units: tuple[str, ...]  # Of the state.
    required: tuple[str, ...]  # State without which the monitor is blind.
    continuous: tuple[str, ...]  # Angles that may wrap, as state, command or goal.
    world: tuple[str, ...]  # Velocities measured along the world's axes.
    actions: tuple[str, ...]  # The commands that a controller or policy decides.
    defaults: dict[str, float]  # Commands that need not be sent, and their values then.
    aliases: dict[str, str]  # What topics and logs call a joint.
    observation: tuple[str, ...] = ()  # The policy's inputs, if the robot publishes them.

    def signals(self, group: str) -> tuple[str, ...]:
        names: tuple[str, ...] = getattr(self, group)
        return names

    @cached_property
    def index(self) -> dict[str, dict[str, int]]:
        """Column by group and signal."""
        return {group: {name: i for i, name in enumerate(self.signals(group))} for group in GROUPS}

    @property
    def trained_gains(self) -> dict[str, float]:
        """By the command that may give another."""
        return {n: v for n, v in self.defaults.items() if v and n.endswith(("/kp", "/kd"))}

    def of_joints(self, quantity: str) -> Ints:
        """The state columns that hold one quantity of every joint."""
        return self.columns("state", [f"{joint}/{quantity}" for joint in self.joints])

    def columns(self, group: str, signals: Iterable[str]) -> Ints:
        """The columns of those of the signals that the group has."""
        index = self.index[group]
        return np.array([index[name] for name in signals if name in index], np.int64)

    def vector(self, group: str, name: str) -> Ints:
        """The columns of a vector's x, y and z; -1 for each that the group lacks."""
        return np.array([self.index[group].get(f"{name}_{axis}", -1) for axis in "xyz"], np.int64)

    def main_signals(self, group: str) -> dict[str, str]:
        """By joint or rotor: the signal that a bare number for it stands for."""
        if group == "observation":
            return {name: name for name in self.observation}
        names = self.actions if group == "command" else self.signals(group)
        found: dict[str, str] = {}
        for signal in names:
            part, _, quantity = signal.rpartition("/")
            if part in self.joints + self.steering or (quantity == "throttle" and part != "base"):
                found.setdefault(part, signal)
        return found


class Sample(NamedTuple):
    """Some columns of one group, from one message or CSV row. Times are in ns."""

    source: int  # Position in ``Config.sources``.
    columns: tuple[int, ...]  # Ascending.
    values: Floats
    stamp: int  # From the header; 0 if there is none.
    sent: int  # When it was published, on this computer's wall clock.
    arrived: int  # When it was taken, on a steady clock.
    lapses: bool = False  # Whether NaN is this source's way to say "not now", and no fault.
    text: str | None = None  # In place of values, from the episodes' topic.


class Series(NamedTuple):
    """Rows of one group, oldest first. NaN is a signal that a row does not have."""

    times: Ints
    rows: Floats

    @classmethod
    def of(cls, timed: list[tuple[int, Floats]], width: int) -> "Series":
        if not timed:
            return cls(_NO_TIMES, np.empty((0, width)))
        times, rows = zip(*timed, strict=True)
        return cls(np.array(times, np.int64), np.array(rows, float))


class Sensed(NamedTuple):
    """A serialized message on one of perception's topics."""

    topic: str  # As in the config.
    arrived: int  # On the robot's clock.
    raw: bytes


@dataclass
class Frame:
    """Everything that arrived for one tick. With no state rows, it is time passing in silence."""

    time: int  # ns since the first state sample; never decreases.
    stamp: int  # The same moment on the robot's clock.
    state: Series
    command: Series
    goal: Series
    mode: Series
    observation: Series
    ages: Floats  # Per source: s since it last spoke; NaN if it never has.
    counts: Ints  # Per source: messages since the last frame.
    gaps: Floats  # Per source: the longest time between two of those messages, in s.
    publishers: Ints  # Per source; 0 where unknown.
    invalid: tuple[tuple[int, str], ...] = ()  # (source, what was wrong)
    jumped: bool = False  # The robot's clock or its state estimate jumped just before this frame.
    shed: bool = False  # The monitor was too far behind to judge it.
    disk_error: str = ""  # Why recording is failing.
    verdicts: tuple[str, ...] = ()  # Results of slow work that have just come in, as JSON.
    requests: tuple[str, ...] = ()  # The operator's, as JSON.
    # From a log only, as live the worker takes them itself: the sensors that it has, and messages.
    sensors: tuple[str, ...] = ()
    sensed: tuple[Sensed, ...] = ()

    @classmethod
    def of_state(cls, time: int, stamp: int, state: Series) -> "Frame":
        """With nothing else in it."""
        none, numbers, counts = Series.of([], 0), np.zeros(0), np.zeros(0, np.int64)
        return cls(time, stamp, state, none, none, none, none, numbers, counts, numbers, counts)


class Finding(NamedTuple):
    """What a check sees on this tick. The alert table decides whether and how to raise it."""

    rule: str
    where: str
    text: str
    estimate: float | None = None
    unit: str = ""
    explained: float | None = None
    rivals: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None
    expected: bool = False  # Within training, or accepted: only for information.

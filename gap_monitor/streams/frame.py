"""What flows towards the monitor: samples, and the frames that they are aligned into."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gap_monitor.core.jit import Floats, Ints

SECOND = 10**9


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


@dataclass(frozen=True)
class Layout:
    """The names of a robot's signals. A row of a group has one number for each, in this order."""

    joints: tuple[str, ...]
    state: tuple[str, ...]
    command: tuple[str, ...]
    goal: tuple[str, ...]
    units: tuple[str, ...]  # Of the state.
    required: tuple[str, ...]  # State without which the monitor is blind.

    def signals(self, group: str) -> tuple[str, ...]:
        names: tuple[str, ...] = getattr(self, group)
        return names

    @cached_property
    def index(self) -> dict[str, dict[str, int]]:
        """Column by group and signal."""
        return {
            group: {name: i for i, name in enumerate(self.signals(group))}
            for group in ("state", "command", "goal")
        }

    def of_joints(self, quantity: str) -> Ints:
        """The state columns that hold one quantity of every joint."""
        return np.array([self.index["state"][f"{j}/{quantity}"] for j in self.joints], np.int64)


class Sample(NamedTuple):
    """Some columns of one group, from one message or CSV row. Times are in ns."""

    source: int  # Position in ``Config.sources``.
    columns: tuple[int, ...]  # Ascending.
    values: Floats
    stamp: int  # From the header; 0 if there is none.
    sent: int  # When it was published, on this computer's wall clock.
    arrived: int  # When it was taken, on a steady clock.


class Series(NamedTuple):
    """Rows of one group, oldest first. NaN is a signal that a row does not have."""

    times: Ints
    rows: Floats

    @classmethod
    def of(cls, timed: list[tuple[int, Floats]], width: int) -> "Series":
        times = np.array([time for time, _ in timed], np.int64)
        return cls(times, np.array([row for _, row in timed], float).reshape(len(timed), width))


@dataclass
class Frame:
    """Everything that arrived for one tick. With no state rows, it is time passing in silence."""

    time: int  # ns since the first state sample; never decreases.
    stamp: int  # The same moment on the robot's clock.
    state: Series
    command: Series
    goal: Series
    ages: Floats  # Per source: s since it last spoke; NaN if it never has.
    counts: Ints  # Per source: messages since the last frame.
    gaps: Floats  # Per source: the longest time between two of those messages, in s.
    publishers: Ints  # Per source; 0 where unknown.
    invalid: tuple[tuple[int, str], ...] = ()  # (source, what was wrong)
    jumped: bool = False  # The robot's clock jumped just before this frame.
    shed: bool = False  # The monitor was too far behind to judge it.
    disk_error: str = ""  # Why recording is failing.


class Finding(NamedTuple):
    """What a check sees on this tick. The alert table decides whether and how to raise it."""

    rule: str
    where: str
    text: str
    estimate: float | None = None
    unit: str = ""
    explained: float | None = None
    rivals: tuple[str, ...] = ()

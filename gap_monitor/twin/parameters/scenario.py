"""A window of recorded data, and the copy of it and of the robot that a hypothesis changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.signals.kernels import average_held
from gap_monitor.signals.time import MILLISECOND, SECOND
from gap_monitor.twin.parameters.adjusting import copy_robot
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats, Ints

#: Readings are kept this many ns before and after a window, so that a late sensor can be shifted.
READING_MARGIN = SECOND // 4
#: The interval between resampled commands, in ns. It is well under any lag that is looked for.
COMMAND_STEP = MILLISECOND
#: Resampling starts this many ns before the first command that acts, so that a filter can settle.
COMMAND_LEAD_IN = SECOND


class Window(NamedTuple):
    """Some seconds of a robot's data. Times are in ns."""

    ticks: Ints  # (ticks,)
    states: Floats  # (ticks, state size): the live twin's estimate at each tick.
    times: Ints  # (readings,)
    rows: Floats  # (readings, channels), NaN where a channel was not read.
    command_times: Ints  # (commands,)
    commands: Floats  # (commands, command signals)
    clock_skew: float = 0.0  # s; see ``TopicActivity``.

    def between(self, start: int, end: int) -> "Window":
        """The ticks from ``start`` to ``end`` inclusive, with all readings and commands."""
        inside = (start <= self.ticks) & (self.ticks <= end)
        return self._replace(ticks=self.ticks[inside], states=self.states[inside])

    def pieces(self, longest_gap: int) -> list[Ints]:
        """The indices of the ticks, split wherever two are more than ``longest_gap`` ns apart."""
        starts = np.flatnonzero(np.diff(self.ticks) > longest_gap) + 1
        return np.split(np.arange(len(self.ticks)), starts)

    def has_readings(self, column: int) -> bool:
        return not np.isnan(self.rows[:, column]).all()

    @property
    def seconds(self) -> float:
        return float(self.ticks[-1] - self.ticks[0]) / SECOND if len(self.ticks) else 0.0


@dataclass(kw_only=True)
class Scenario:
    """The robot and its data, as they would be if some hypotheses were true.

    A fault of the mechanics is put into ``robot``. A fault of a sensor is taken out of ``rows``,
    and one on the commands' way is put into ``commands``. The arrays are as in ``Window``.
    """

    robot: Robot
    start: int  # The time of the first tick, in ns.
    times: Ints
    rows: Floats
    command_times: Ints
    commands: Floats
    #: (channels,): a factor on each residual, so that shrinking a sensor's readings gains nothing.
    weights: Floats

    @classmethod
    def of(cls, robot: Robot, window: Window) -> "Scenario":
        """A scenario with no fault yet. Changing it leaves ``robot`` and ``window`` as they are."""
        first, last = window.ticks[0] - READING_MARGIN, window.ticks[-1] + READING_MARGIN
        inside = (first < window.times) & (window.times < last)
        return cls(
            robot=copy_robot(robot),
            start=int(window.ticks[0]),
            times=window.times[inside],
            rows=window.rows[inside],
            command_times=window.command_times,
            commands=window.commands.copy(),
            weights=np.ones(len(robot.kinds)),
        )

    @classmethod
    def without_data(cls, robot: Robot) -> "Scenario":
        """A scenario for hypotheses that change only the robot."""
        no_times, channels = np.zeros(0, np.int64), len(robot.kinds)
        return cls(
            robot=copy_robot(robot),
            start=0,
            times=no_times,
            rows=np.zeros((0, channels)),
            command_times=no_times,
            commands=np.zeros((0, len(robot.layout.command))),
            weights=np.ones(channels),
        )

    @property
    def vehicle_commands(self) -> Floats:
        """(commands, 2): a copy of a drive's speed and turn commands. Assign to change them."""
        return self.commands[:, self.robot.actuation.vehicle_columns]

    @vehicle_commands.setter
    def vehicle_commands(self, commands: Floats) -> None:
        self.commands[:, self.robot.actuation.vehicle_columns] = commands

    def reading(self, column: int, times: Ints) -> Floats:
        """One channel, interpolated at these times."""
        is_read = ~np.isnan(self.rows[:, column])
        values: Floats = np.interp(times, self.times[is_read], self.rows[is_read, column])
        return values

    def resample_commands(self) -> None:
        """Resample the commands at intervals of ``COMMAND_STEP``.

        A hypothesis can then filter them, or make them depend on the state.
        """
        earliest = self.start - self.robot.command_delay - COMMAND_LEAD_IN
        first = max(int(self.command_times[0]), earliest)
        times = np.arange(first, self.times[-1] + COMMAND_STEP, COMMAND_STEP)
        rows = np.empty((len(times), self.commands.shape[1]))
        average_held(self.command_times, self.commands, first, int(times[-1]) + COMMAND_STEP, rows)
        self.command_times, self.commands = times, rows

"""One convention for the angles that wrap, whether or not a log wraps them.

Those are the positions of continuous joints, and the roll and yaw of a body. Every method takes and
returns whole rows, and changes only these angles, by whole turns.
"""

import math

import numpy as np

from gap_monitor.signals.time import SECOND
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats


class Turns:
    """Counts the whole turns that wrapping takes out of a log's readings."""

    def __init__(self, robot: Robot) -> None:
        layout = robot.layout
        rolls, continuous = robot.angle_columns
        self._wraps = np.isin(np.arange(len(layout.state)), [*rolls, *(rolls + 2), *continuous])
        angles = [layout.state[column] for column in np.flatnonzero(self._wraps)]

        def columns(group: str) -> tuple[list[int], list[int]]:
            """The columns of the angles that ``group`` has too: there, and in the state."""
            names = [name for name in angles if name in layout.index[group]]
            return layout.columns(group, names).tolist(), layout.columns("state", names).tolist()

        self._commanded, self._aimed_at = columns("command"), columns("goal")
        self._positions = layout.of_joints("position")
        self._velocities = layout.of_joints("velocity")
        self._time = 0
        self._latest = np.full(len(layout.state), np.nan)  # The unwrapped readings at ``_time``.

    def follow(self, time: int, readings: Floats) -> None:
        """Take in the readings of the tick at ``time`` ns. Call this on every tick."""
        # A wheel may turn more than half way round in one tick, which only its velocity tells.
        expected = self._latest.copy()
        velocities = (self._latest + readings)[self._velocities] / 2
        expected[self._positions] += np.nan_to_num(velocities) * (time - self._time) / SECOND
        self._time, self._latest = time, self.nearest(readings, expected)

    def unwrapped(self, readings: Floats) -> Floats:
        """This tick's ``readings``, with the turns that have been counted."""
        return self.nearest(readings, self._latest)

    def nearest(self, readings: Floats, reference: Floats) -> Floats:
        return np.where(self._wraps, _nearest(readings, reference), readings)

    def command_near(self, command: Floats, state: Floats) -> Floats:
        """``command`` with each target the short way from ``state``, which is how a servo goes."""
        in_command, in_state = self._commanded
        command = command.copy()
        command[in_command] = _nearest(command[in_command], state[in_state])
        return command

    def goal_moved_by(self, goal: Floats, shift: Floats) -> Floats:
        """``goal`` for a state that was moved by ``shift``. A goal may be several turns away."""
        in_goal, in_state = self._aimed_at
        goal = goal.copy()
        goal[in_goal] += np.nan_to_num(shift[in_state])
        return goal


def _nearest(angles: Floats, reference: Floats) -> Floats:
    """The angles, each within half a turn of its reference. A reference of NaN changes nothing."""
    turns = np.nan_to_num(np.round((reference - angles) / math.tau))
    return np.asarray(angles + math.tau * turns)

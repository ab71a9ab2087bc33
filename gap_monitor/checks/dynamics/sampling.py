"""The detector's sample rate, and its filters' gains at that rate."""

import math

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: s. The detector takes one sample for each horizon, since horizons that overlap repeat each other.
#: Of longer horizons than this it takes several, so that it still answers soon.
LONGEST_PERIOD = 0.0625
#: The time constant, in s, of each of the low-pass filter's two stages. It is short enough to show
#: a push, and long enough to average out a sensor's noise.
LOW_PASS_TIME = 0.05
#: The time constants, in s, of the two windows over which evidence is summed: about a gait cycle,
#: and about a task.
WINDOW_TIMES = (0.7, 10.0)
#: s between two solutions of those windows.
REVIEW_TIME = 0.2
#: The robot is at rest while the norm of all its speeds, in rad/s or m/s, is below this.
MIN_MOVING_SPEED = 0.05


class Sampling:
    """The detector takes a sample on every ``stride``-th tick, which is every ``period`` s."""

    def __init__(self, config: Config) -> None:
        ticks = config.horizon_ticks
        most = max(1, int(LONGEST_PERIOD * config.rate))
        self.stride = max(n for n in range(1, most + 1) if ticks % n == 0)
        self.period = self.stride / config.rate
        low_pass_time = max(LOW_PASS_TIME, self.period)
        self.low_pass_gain = 1 - math.exp(-self.period / low_pass_time)
        #: The share of each window's sums that is kept from one sample to the next.
        self.memories = np.exp(-self.period / np.array(WINDOW_TIMES))
        self.review_samples = max(1, round(REVIEW_TIME / self.period))
        #: The filter takes three time constants to rise from zero.
        self.settling_samples = math.ceil(3 * low_pass_time / self.period)


def is_moving(velocities: Floats, earlier: Floats) -> Flags:
    """Whether the robot moves, from ``velocities`` (..., dofs) and those one sample ``earlier``.

    Sensor noise is no motion: its direction changes from each sample to the next.
    """
    along = (velocities * earlier).sum(axis=-1)
    sizes = (velocities**2 + earlier**2).sum(axis=-1) / 2
    return np.asarray((along > MIN_MOVING_SPEED**2) & (along > sizes / 2))


class MotionMeter:
    """Tells of each tick in turn whether the robot moves."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._earlier = robot, np.zeros(robot.dof_count)

    def is_moving(self, state: Floats) -> bool:
        earlier, self._earlier = self._earlier, self._robot.velocities(state).copy()
        return bool(is_moving(self._earlier, earlier))

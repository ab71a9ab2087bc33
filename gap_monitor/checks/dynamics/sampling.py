"""The detector's sample rate, its filters' gains at that rate, and decimating ticks to it."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.dynamics import kernels
from gap_monitor.twin.residuals import FEATURES, RECENT_SPEED, TOTAL_SPEED
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: The detector's highest sample rate, in Hz. Faster ticks are averaged down to it, which costs no
#: sensitivity and bounds the memory.
MAX_SAMPLE_RATE = 100
#: The time constant, in s, of each of the two low-pass stages. It is short enough to show a push.
LOW_PASS_TIME = 0.08
#: RECENT_SPEED's time constant is this many times longer: a robot rings for a while after moving.
RECENT_SPEED_FACTOR = 3
#: The moving averages' time constant is ``AVERAGING_TIME`` seconds, about one gait cycle, but at
#: least ``MIN_AVERAGED_SAMPLES`` samples.
AVERAGING_TIME = 0.6
MIN_AVERAGED_SAMPLES = 8
#: How many time constants to wait after a restart, until the low-pass reaches 90% of its input.
SETTLING_TIME_CONSTANTS = 4
#: The robot is at rest while the norm of all its joint speeds, in rad/s or m/s, is below this.
MIN_MOVING_SPEED = 0.05


class Sampling:
    """The detector's sample period and filter gains, for ticks at ``tick_rate`` Hz.

    Each sample is the mean of ``stride`` ticks.
    """

    def __init__(self, tick_rate: float) -> None:
        self.stride = math.ceil(tick_rate / MAX_SAMPLE_RATE)
        self.period = self.stride / tick_rate  # s
        low_pass_time = max(LOW_PASS_TIME, self.period)
        time_constants = np.full(FEATURES, low_pass_time)
        time_constants[RECENT_SPEED] *= RECENT_SPEED_FACTOR
        self.low_pass_gains = 1 - np.exp(-self.period / time_constants)
        averaging_time = max(AVERAGING_TIME, MIN_AVERAGED_SAMPLES * self.period)
        self.averaging_gain = 1 - math.exp(-self.period / averaging_time)
        self.settling_samples = math.ceil(SETTLING_TIME_CONSTANTS * low_pass_time / self.period)


def is_moving(sample: Floats) -> bool:
    """Whether the robot moves in a sample of (channels, FEATURES)."""
    return bool(sample[0, TOTAL_SPEED] > MIN_MOVING_SPEED)


@dataclass
class DecimatorState(ComponentState):
    mean: Floats  # (channels, FEATURES): the partial mean of the sample being accumulated.
    ticks: int = 0


class Decimator:
    """Averages each ``stride`` ticks' features into one sample."""

    def __init__(self, stride: int, channels: int) -> None:
        self._stride = stride
        self.state = DecimatorState(np.zeros((channels, FEATURES)))

    def reset(self) -> None:
        self.state.mean[:], self.state.ticks = 0.0, 0

    def step(self, features: Floats) -> Floats | None:
        """The sample that this tick completes, if any."""
        state = self.state
        state.ticks += 1
        if self._stride == 1:
            return features
        kernels.accumulate(features, 1 / self._stride, state.mean)
        if state.ticks % self._stride:
            return None
        sample = np.where(np.isnan(features), np.nan, state.mean)
        state.mean[:] = 0.0
        return sample

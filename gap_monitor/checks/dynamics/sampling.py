"""The detector's sample rate, its filters' gains at that rate, and decimating ticks to it."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.dynamics import kernels
from gap_monitor.twin.residuals import FEATURES, RECENT_SPEED, TOTAL_SPEED
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: Hz. Faster ticks are averaged down to this, which costs no sensitivity and bounds the memory.
MAX_SAMPLE_RATE = 100
#: s: the time constant of each of the two low-pass stages. Short enough to show a push.
LOW_PASS_TIME = 0.08
#: RECENT_SPEED is smoothed this many times as long: a robot rings for a while after it has moved.
RECENT_SPEED_FACTOR = 3
#: The time constant of the moving averages, in s and at least in samples. About one gait cycle.
AVERAGING_TIME = 0.6
MIN_AVERAGED_SAMPLES = 8
#: Time constants after a restart, until the low-pass has 90% of its input.
SETTLING_TIME_CONSTANTS = 4
#: rad/s or m/s, as the norm over all joints. Slower than this is rest.
MIN_MOVING_SPEED = 0.05


class Sampling:
    """For ticks at ``tick_rate`` Hz. Each sample is the mean of ``stride`` ticks."""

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
    mean: Floats  # (channels, FEATURES), of the sample that is under way.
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

"""Sensor faults that are put into a running twin's readings, tick by tick."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.utils.jit import Floats


@dataclass
class SensorFeed:
    """What a run's faults work from."""

    period: float  # s between ticks.
    rng: np.random.Generator
    truths: list[Floats] = field(default_factory=list)  # Each tick's true readings, so far.


@dataclass(frozen=True)
class SensorFault:
    #: From the feed, the columns, their readings so far on this tick and a size, to new readings.
    distort: Callable[[SensorFeed, list[int], Floats, float], Floats]
    columns: list[int]  # Of the state.

    def apply(self, feed: SensorFeed, readings: Floats, size: float) -> None:
        readings[self.columns] = self.distort(feed, self.columns, readings[self.columns], size)


def biased(feed: SensorFeed, columns: list[int], readings: Floats, bias: float) -> Floats:
    return readings + bias


def noisy(feed: SensorFeed, columns: list[int], readings: Floats, sigma: float) -> Floats:
    return readings + feed.rng.normal(0, sigma, len(columns))


def frozen(feed: SensorFeed, columns: list[int], readings: Floats, seconds: float) -> Floats:
    """The first tick's readings, until ``seconds`` have passed."""
    elapsed = (len(feed.truths) - 1) * feed.period
    return feed.truths[0 if elapsed < seconds else -1][columns]


def delayed(feed: SensorFeed, columns: list[int], readings: Floats, seconds: float) -> Floats:
    """The truth of ``seconds`` ago, interpolated between ticks except where an angle wraps."""
    tick = max(0.0, len(feed.truths) - 1 - seconds / feed.period)
    older = feed.truths[math.floor(tick)][columns]
    newer = feed.truths[math.ceil(tick)][columns]
    has_wrapped = np.abs(newer - older) > math.pi
    return older + tick % 1 * np.where(has_wrapped, 0.0, newer - older)

"""Sensor faults that are put into a running twin's readings, tick by tick."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gap_monitor.utils.jit import Floats


@dataclass
class FaultContext:
    """The inputs that all sensor faults of one run share."""

    period: float  # s between ticks.
    rng: np.random.Generator
    truths: list[Floats] = field(default_factory=list)  # Each tick's true readings, so far.


@dataclass(frozen=True)
class SensorFault:
    """A distortion of some columns of the readings, by an amount that is given on each tick."""

    #: Returns new readings, given the context, the columns, their current readings and the size.
    distort: Callable[[FaultContext, list[int], Floats, float], Floats]
    columns: list[int]  # The state columns that are distorted.

    def apply(self, context: FaultContext, readings: Floats, size: float) -> None:
        readings[self.columns] = self.distort(context, self.columns, readings[self.columns], size)


def biased(context: FaultContext, columns: list[int], readings: Floats, bias: float) -> Floats:
    return readings + bias


def noisy(context: FaultContext, columns: list[int], readings: Floats, sigma: float) -> Floats:
    return readings + context.rng.normal(0, sigma, len(columns))


def frozen(context: FaultContext, columns: list[int], readings: Floats, seconds: float) -> Floats:
    """The first tick's readings, until ``seconds`` have passed."""
    elapsed = (len(context.truths) - 1) * context.period
    return context.truths[0 if elapsed < seconds else -1][columns]


def delayed(context: FaultContext, columns: list[int], readings: Floats, seconds: float) -> Floats:
    """The true readings of ``seconds`` ago, interpolated between ticks unless an angle wraps."""
    tick = max(0.0, len(context.truths) - 1 - seconds / context.period)
    older = context.truths[math.floor(tick)][columns]
    newer = context.truths[math.ceil(tick)][columns]
    has_wrapped = np.abs(newer - older) > math.pi
    earlier: Floats = older + tick % 1 * np.where(has_wrapped, 0.0, newer - older)
    return earlier

"""Hypotheses about a sensor. Each takes its fault out of some columns of the recorded readings."""

import numpy as np

from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.parameters.hypothesis import Hypothesis, Variant
from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.utils.jit import Floats

#: A bias or a drift is searched up to this many steps either way.
MAX_BIAS_STEPS = 50
#: The finite-difference step of a scale error, as the logarithm of the factor.
SCALE_STEP = 0.05
#: The finite-difference step and the upper bound of a sensor's delay, in s. The bound is within
#: ``scenario.READING_MARGIN``.
DELAY_STEP = 0.005
MAX_SENSOR_DELAY = 0.2


def bias_of(
    columns: list[int], step: float, unit: str, variant: Variant = Variant.NONE
) -> Hypothesis:
    """The hypothesis that each column has a constant bias. The estimate is the largest bias."""

    def apply(scenario: Scenario, biases: Floats) -> None:
        scenario.rows[:, columns] -= biases

    return Hypothesis(
        apply=apply,
        steps=(step,) * len(columns),
        unit=unit,
        estimator=_largest,
        bounds=(-MAX_BIAS_STEPS * step, MAX_BIAS_STEPS * step),
        variant=variant,
    )


def drift_of(
    columns: list[int], step: float, unit: str, variant: Variant = Variant.NONE
) -> Hypothesis:
    """The hypothesis that each column's bias grows linearly. The estimate is the largest rate.

    The parameters are each column's bias at the window's start, then each column's drift rate.
    """
    count = len(columns)

    def apply(scenario: Scenario, parameters: Floats) -> None:
        elapsed = (scenario.times - scenario.start) / SECOND
        scenario.rows[:, columns] -= parameters[:count]
        scenario.rows[:, columns] -= np.outer(elapsed, parameters[count:])

    return Hypothesis(
        apply=apply,
        steps=(step,) * (2 * count),
        unit=f"{unit} a second",
        estimator=lambda parameters: _largest(parameters[count:]),
        bounds=(-MAX_BIAS_STEPS * step, MAX_BIAS_STEPS * step),
        variant=variant,
    )


def scale_of(columns: list[int], variant: Variant = Variant.NONE) -> Hypothesis:
    """The hypothesis that the readings of all the columns are scaled by one factor."""

    def unscale(scenario: Scenario, factor: float) -> None:
        scenario.rows[:, columns] /= factor
        scenario.weights[columns] *= factor

    return Hypothesis.ratio(unscale, step=SCALE_STEP, variant=variant)


def delay_of(columns: list[int]) -> Hypothesis:
    """The hypothesis that the readings of all the columns are late by the same time."""

    def apply(scenario: Scenario, seconds: Floats) -> None:
        for column in columns:
            _advance(scenario, column, nanoseconds(seconds[0]))

    return Hypothesis(apply=apply, steps=(DELAY_STEP,), unit="s", bounds=(0, MAX_SENSOR_DELAY))


def _advance(scenario: Scenario, column: int, delay: int) -> None:
    """Replace each reading with the one that came ``delay`` ns later."""
    is_read = ~np.isnan(scenario.rows[:, column])
    if not is_read.any():
        return
    if scenario.robot.signals[column].unit == "rad":
        scenario.rows[is_read, column] = np.unwrap(scenario.rows[is_read, column])
    scenario.rows[is_read, column] = scenario.reading(column, scenario.times[is_read] + delay)


def _largest(values: Floats) -> float:
    """The value of greatest magnitude, with its sign."""
    return float(values[np.abs(values).argmax()])

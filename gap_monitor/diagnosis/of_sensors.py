"""What can be wrong with a sensor. Each hypothesis undoes its fault in the readings."""

from collections.abc import Iterator

import numpy as np

from gap_monitor.diagnosis.hypothesis import Hypothesis, ratio
from gap_monitor.diagnosis.window import Trial
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats


def offset(
    cause: str, where: str, columns: list[int], step: float, unit: str, variant: str = ""
) -> Hypothesis:
    """A bias of each column; or, as ``sensor_drift``, a bias and its rate."""
    count, drifts = len(columns), cause == "sensor_drift"

    def apply(trial: Trial, sizes: Floats) -> None:
        trial.rows[:, columns] -= sizes[:count]
        if drifts:
            trial.rows[:, columns] -= np.outer((trial.times - trial.start) / SECOND, sizes[count:])

    def estimate(sizes: Floats) -> float:
        own = sizes[-count:]
        return float(own[np.abs(own).argmax()])

    unit += " a second" * drifts
    bounds = (-50 * step, 50 * step)
    return Hypothesis(
        cause, where, apply, (step,) * count * (1 + drifts), unit, estimate, bounds, variant=variant
    )


def scaled(where: str, columns: list[int], variant: str = "") -> Hypothesis:
    def apply(trial: Trial, factor: float) -> None:
        trial.rows[:, columns] /= factor
        trial.weights[columns] *= factor

    return ratio("sensor_scale", where, apply, variant, step=0.05)


def late(where: str, columns: list[int], probe: float = 0.005) -> Hypothesis:
    def apply(trial: Trial, sizes: Floats) -> None:
        for column in columns:
            known = ~np.isnan(trial.rows[:, column])
            if known.any():
                if trial.robot.signals[column].unit == "rad":
                    trial.rows[known, column] = np.unwrap(trial.rows[known, column])
                trial.rows[known, column] = trial.reading(
                    column, trial.times[known] + nanoseconds(sizes[0])
                )

    return Hypothesis("sensor_delay", where, apply, (probe,), "s", bounds=(0, 0.2))


def of_base_sensors(robot: Robot, measured: Flags) -> Iterator[Hypothesis]:
    def columns(vector: str) -> list[int]:
        own = robot.layout.vector("state", f"base/{vector}").tolist()
        return [column for column in own if column >= 0 and measured[column]]

    angles, spin, linear = map(columns, ("orientation", "angular_velocity", "linear_velocity"))
    if spin:
        yield offset("sensor_bias", "base", spin, 0.05, "rad/s", "gyro")
        yield offset("sensor_drift", "base", spin, 0.05, "rad/s", "gyro")
        yield scaled("base", spin, "gyro")
    if linear:
        yield offset(
            "sensor_bias", "base", linear[:1] if robot.drive else linear, 0.05, "m/s", "velocity"
        )
        yield scaled("base", linear, "velocity")
    if len(angles) == 3:
        yield offset("sensor_bias", "base", angles[:2], 0.02, "rad", "tilt")
    if robot.base and robot.layout.joints and spin:
        yield late("base", angles + spin)
    if len(spin) == 3:

        def turn_back(trial: Trial, sizes: Floats) -> None:
            x, y = spin[:2]
            turned = (trial.rows[:, x] + 1j * trial.rows[:, y]) * np.exp(-1j * sizes[0])
            trial.rows[:, x], trial.rows[:, y] = turned.real, turned.imag

        quarters = (np.pi / 2, np.pi, -np.pi / 2)
        yield Hypothesis(
            "sensor_frame", "base", turn_back, (0.1,), "rad", grid=(0.2, -0.2, *quarters)
        )

"""What the meters get of a tick, alike in the monitor and when a baseline is learned."""

from typing import NamedTuple

import numpy as np

from gap_monitor.signals.frame import Series
from gap_monitor.twin.parts.force_sensors import TwinForces
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats


class ForceTick(NamedTuple):
    """One tick on which the twin made a prediction. Channels are all of ``Layout.state``."""

    time: int  # ns
    rows: Floats  # (samples, channels): the frame's readings, less the config's offsets.
    measured: Floats  # (channels,): the mean of those; NaN for a sensor that had none.
    predicted: Floats  # (channels,): for sensors of force the twin's, and else its estimate's.
    state: Floats  # The twin's estimate of the robot's.
    twin: TwinForces
    command: Floats  # The newest.

    @classmethod
    def of(
        cls,
        robot: Robot,
        time: int,
        readings: Series,
        estimate: Floats,
        twin: TwinForces,
        command: Floats,
    ) -> "ForceTick":
        rows = readings.rows - robot.offsets
        rows[:, robot.ignored] = np.nan
        counts = np.isfinite(rows).sum(axis=0)
        measured = np.nansum(rows, axis=0) / np.where(counts, counts, np.nan)
        predicted = robot.observe(estimate[None], forces=twin.mean_readings)[0] - robot.offsets
        return cls(time, rows, measured, predicted, estimate.copy(), twin, command.copy())

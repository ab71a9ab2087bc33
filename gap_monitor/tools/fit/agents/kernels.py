"""The agents' model over a whole ``Clip``, by the kernels that the monitor runs on each scene."""

import numpy as np

from gap_monitor.twin.agents.crowd_kernels import (
    MEASURES,
    METER_SIZE,
    PROGRESS_SIZE,
    SAMPLE_SIZE,
    follow_crowd,
)
from gap_monitor.twin.agents.forecast_kernels import ERROR_SIZE, follow_forecasts
from gap_monitor.twin.agents.scene import AGENT_SIZE, YAW
from gap_monitor.utils.jit import Floats, Ints, kernel

#: So many forecasts run at once.
FORECASTS = 3


@kernel("f8[:, ::1](f8[::1], f8[:, ::1], f8[:, ::1], i8[::1], f8[::1], f8)")
def forecast_errors(
    seconds: Floats, robots: Floats, agents: Floats, starts: Ints, model: Floats, horizon: float
) -> Floats:
    rows, count = np.diff(starts).max(), 0
    forecasts, origins = np.zeros((FORECASTS, rows, AGENT_SIZE)), np.zeros((FORECASTS, rows, YAW))
    ages, errors = np.zeros(FORECASTS), np.empty((FORECASTS * len(agents), ERROR_SIZE))
    for scene in range(len(robots)):
        robot = robots[scene]
        real = agents[starts[scene] : starts[scene + 1]]
        count += follow_forecasts(
            real, robot, seconds[scene], model, horizon, forecasts, origins, ages, errors[count:]
        )
    return errors[:count].copy()


@kernel("f8[:, ::1](f8[::1], f8[:, ::1], f8[:, ::1], i8[::1], f8[::1])")
def crowd_samples(
    seconds: Floats, robots: Floats, agents: Floats, starts: Ints, model: Floats
) -> Floats:
    rows, count = np.diff(starts).max(), 0
    doubles, progresses = np.zeros((rows, AGENT_SIZE)), np.zeros((rows, PROGRESS_SIZE))
    meters, samples = (
        np.zeros((rows, 2, METER_SIZE)),
        np.empty((MEASURES * len(agents), SAMPLE_SIZE)),
    )
    for scene in range(len(robots)):
        robot = robots[scene]
        real, both = agents[starts[scene] : starts[scene + 1]], np.stack((robot, robot))
        count += follow_crowd(
            real, both, seconds[scene], model, doubles, progresses, meters, samples[count:]
        )
    return samples[:count].copy()

"""Running the step twin again over a window, in one scenario."""

from typing import NamedTuple

import numpy as np

from gap_monitor.checks.jobs import note_progress
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND
from gap_monitor.twin import residuals
from gap_monitor.twin.parameters.adjusting import is_grounded, update_constants
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.predictor import StepTwin
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

#: The time, in ns, that a base on the ground gets to settle into a changed model before it is
#: compared.
SETTLING_TIME = SECOND // 10
#: The first command is taken to have been in force for this many ns, so that any delay can be
#: tried.
FIRST_COMMAND_AGE = 10 * SECOND
#: The command timeout of a rerun, in ns. It is so long that a rerun never takes a command for lost.
UNLIMITED_HOLD = 2**62


class Rerun(NamedTuple):
    """The result of a rerun, with one row for each horizon. Values not compared are NaN."""

    times: Ints  # ns, of each horizon's end.
    residual: Floats  # (horizons, channels): observed minus predicted.
    hold_residual: Floats  # The same for the prediction that nothing changes.
    features: Floats  # (horizons, channels, residuals.FEATURES)
    effort: Floats  # (horizons, nv): the effort of the twin's actuators, or zero.
    command_delay: int  # ns.


def rerun(config: Config, scenario: Scenario, window: Window) -> Rerun:
    """Predict horizon after horizon, with no overlap. Raises ``DivergedError``."""
    note_progress()
    robot, ticks = scenario.robot, window.ticks[:: config.horizon_ticks]
    update_constants(robot)
    twin = StepTwin(config, robot)
    twin.resume(window.states[0], int(ticks[0]) + (SETTLING_TIME if is_grounded(robot) else 0))
    commands = _command_history(scenario)

    shape = len(ticks), len(robot.kinds)
    residual = np.full(shape, np.nan)
    hold_residual = np.full(shape, np.nan)
    features = np.full((*shape, residuals.FEATURES), np.nan)
    effort = np.zeros((len(ticks), robot.model.nv))
    edges = [0, *scenario.times.searchsorted(ticks, "right").tolist()]
    for i, time in enumerate(ticks.tolist()):
        first, last = edges[i : i + 2]
        readings = Series(scenario.times[first:last], scenario.rows[first:last])
        if first < last and (prediction := twin.step(time, readings, commands, UNLIMITED_HOLD)):
            residual[i] = prediction.comparison[residuals.RESIDUAL]
            hold_residual[i] = prediction.comparison[residuals.HOLD_RESIDUAL]
            features[i] = prediction.features
            effort[i] = twin.effort
    residual *= scenario.weights
    features[..., residuals.FORCE] *= scenario.weights
    return Rerun(
        times=ticks,
        residual=residual,
        hold_residual=hold_residual,
        features=features,
        effort=effort,
        command_delay=robot.command_delay,
    )


def _command_history(scenario: Scenario) -> History:
    commands = History(len(scenario.commands) + 1, scenario.commands.shape[1])
    commands.append(int(scenario.command_times[0]) - FIRST_COMMAND_AGE, scenario.commands[0])
    commands.extend(scenario.command_times, scenario.commands)
    return commands

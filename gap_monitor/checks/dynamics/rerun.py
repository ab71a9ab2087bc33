"""Running the step twin again over a window, in one scenario."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.dynamics.calibrated_twin import SETTLING_TIME
from gap_monitor.checks.jobs import note_progress
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.twin import residuals
from gap_monitor.twin.feature_kernels import FORCE
from gap_monitor.twin.features import feature_count
from gap_monitor.twin.parameters.adjusting import is_grounded, update_constants
from gap_monitor.twin.parameters.scenario import READING_MARGIN, Scenario, Window
from gap_monitor.twin.predictor import Detail, Prediction, StepTwin
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats, Ints

#: The first command is taken to have been in force for this many ns, so that any delay can be
#: tried.
FIRST_COMMAND_AGE = 10 * SECOND
#: The command timeout of a rerun, in ns. It is so long that a rerun never takes a command for lost.
UNLIMITED_HOLD = 2**62

#: Gets a tick's time, its readings, the prediction and the estimate of the state.
OnPrediction = Callable[[int, Series, Prediction, Floats], None]


class Rerun(NamedTuple):
    """The result of a rerun, with one row for each sample. Values not compared are NaN."""

    times: Ints  # ns, of each horizon's end.
    residual: Floats  # (samples, channels): observed minus predicted.
    hold_residual: Floats  # The same for the prediction that nothing changes.
    features: Floats  # (samples, channels, features). Empty unless asked for.
    effort: Floats  # (samples, nv): the effort of the twin's actuators, or zero.
    #: (samples, channels): the force that a residual of 1 stands for, on each channel by itself.
    force_gains: Floats
    estimates: Floats  # (samples, state size): the twin's estimate of the robot's state.


def rerun(
    config: Config,
    scenario: Scenario,
    window: Window,
    stride: int,
    detail: Detail = Detail.COMPARISON,
    on_prediction: OnPrediction | None = None,
) -> Rerun:
    """Predict every ``stride``-th tick of each piece of the window. Raises ``DivergedError``."""
    note_progress()
    robot = scenario.robot
    update_constants(robot)
    twin = StepTwin(config, robot, detail=detail)
    features = detail > Detail.COMPARISON
    commands = _command_history(scenario)
    pieces = [piece[::stride] for piece in window.pieces(nanoseconds(2 / config.rate))]
    times = window.ticks[np.concatenate(pieces)]
    shape = len(times), len(robot.kinds)
    run = Rerun(
        times=times,
        residual=np.full(shape, np.nan),
        hold_residual=np.full(shape, np.nan),
        features=np.full((*shape, feature_count(robot) if features else 0), np.nan),
        effort=np.zeros((len(times), robot.model.nv)),
        force_gains=np.ones(shape),
        estimates=np.empty((len(times), len(twin.estimate))),
    )
    row, inertias = 0, np.zeros((len(times), robot.dof_count))
    for piece in pieces:
        ticks = window.ticks[piece].tolist()
        twin.reset()
        twin.resume(window.states[piece[0]], ticks[0] + SETTLING_TIME * is_grounded(robot))
        edges = scenario.times.searchsorted([ticks[0] - READING_MARGIN, *ticks], "right").tolist()
        for time, first, last in zip(ticks, edges, edges[1:], strict=False):
            readings = Series(scenario.times[first:last], scenario.rows[first:last])
            if first < last and (result := twin.step(time, readings, commands, UNLIMITED_HOLD)):
                run.residual[row] = result.comparison[residuals.RESIDUAL] * scenario.weights
                run.hold_residual[row] = result.comparison[residuals.HOLD_RESIDUAL]
                run.effort[row] = twin.effort
                if on_prediction:
                    on_prediction(time, readings, result, twin.estimate)
                if features:
                    run.features[row] = result.features
                    run.features[row, :, FORCE] *= scenario.weights
                    inertias[row] = twin.state.inertia.diagonal()
            run.estimates[row] = twin.estimate
            row += 1
    if features:
        springs = robot.springs(scenario.commands[-1])
        run.force_gains[:] = residuals.force_gains(
            robot.kinds, robot.dofs, inertias, springs, config.horizon
        )
    return run


def _command_history(scenario: Scenario) -> History:
    commands = History(len(scenario.commands) + 1, scenario.commands.shape[1])
    commands.append(int(scenario.command_times[0]) - FIRST_COMMAND_AGE, scenario.commands[0])
    commands.extend(scenario.command_times, scenario.commands)
    return commands

"""Running the step twin through segments of a log, and measuring its errors there."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.segments import LogSegment
from gap_monitor.tools.parallel import Jobs, parallel_map
from gap_monitor.twin.parameters.adjusting import is_grounded
from gap_monitor.twin.physics import DivergedError
from gap_monitor.twin.predictor import StepTwin
from gap_monitor.twin.residuals import HOLD_RESIDUAL, RESIDUAL
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Flags, Floats

#: The time that a base on the ground gets to settle, in ns, when the twin resumes from a state that
#: was estimated with other parameter values.
SETTLING_TIME = SECOND // 10
#: How long the twin may hold a command, in ns. A segment has no dropouts, so there is no limit.
_UNLIMITED_HOLD = 2**62
#: Rows of a comparison, as ``twin.residuals`` lists them.
_COMPARISON_ROWS = 5


class TwinRollout(NamedTuple):
    """The step twin's results on each tick of a segment.

    Entries are NaN where the twin had no state, or compared nothing.
    """

    states: Floats  # (ticks, state size): the twin's state estimate.
    comparisons: Floats  # (ticks, 5, channels)
    effort: Floats  # (ticks, degrees of freedom), in N m or N.
    touching: Flags  # (ticks,): whether the robot is in contact with anything.


class RmsErrors(NamedTuple):
    """Each channel's rms errors, in its unit. NaN for a channel that was never compared."""

    twin: Floats
    hold: Floats  # The error of predicting that nothing changes.


def roll_out(
    config: Config, robot: Robot, segment: LogSegment, start: Floats | None = None
) -> TwinRollout:
    """Run the step twin through ``segment``, one horizon at a time.

    The twin begins in the state ``start`` if that is given, and otherwise from the readings alone.
    """
    ticks = segment.ticks
    twin = StepTwin(config, robot)
    commands = History(len(segment.commands.times), segment.commands.rows.shape[1])
    commands.extend(*segment.commands)
    if start is not None:
        twin.resume(start, int(ticks[0]) + (SETTLING_TIME if is_grounded(robot) else 0))
    rollout = TwinRollout(
        states=np.full((len(ticks), len(robot.home)), np.nan),
        comparisons=np.full((len(ticks), _COMPARISON_ROWS, len(robot.kinds)), np.nan),
        effort=np.zeros((len(ticks), robot.model.nv)),
        touching=np.zeros(len(ticks), bool),
    )
    is_robot_geom = _robot_geoms(robot)
    times, rows = segment.state
    edges = times.searchsorted([ticks[0] - nanoseconds(config.horizon), *ticks], "right")
    for i, (first, last) in enumerate(pairwise(edges.tolist())):
        if first == last:
            continue
        readings = Series(times[first:last], rows[first:last])
        try:
            prediction = twin.step(int(ticks[i]), readings, commands, _UNLIMITED_HOLD)
        except DivergedError:
            twin.reset()
            continue
        if prediction:
            rollout.states[i] = twin.estimate
            rollout.comparisons[i] = prediction.comparison
            rollout.effort[i] = twin.effort
            rollout.touching[i] = is_robot_geom[twin.contacts].any()
    return rollout


def roll_out_all(
    config: Config, robot: Robot, segments: Sequence[LogSegment], jobs: Jobs
) -> list[TwinRollout]:
    return parallel_map(lambda segment: roll_out(config, robot, segment), segments, jobs)


def _robot_geoms(robot: Robot) -> Flags:
    """For each geom, whether it is on the robot rather than on the ground or an object."""
    model = robot.model
    bodies = [model.joint(joint).bodyid[0] for joint in robot.layout.joints]
    if robot.base:
        bodies.append(robot.base.id)
    return np.isin(model.body_rootid[model.geom_bodyid], model.body_rootid[bodies])


def all_comparisons(rollouts: Sequence[TwinRollout]) -> Floats:
    """The comparisons of all rollouts, end to end: (ticks, 5, channels)."""
    return np.concatenate([rollout.comparisons for rollout in rollouts])


def rms_errors(comparisons: Floats) -> RmsErrors:
    """The rms of the twin's error and of the hold error, over the ticks on which both are known."""
    errors = comparisons[:, [RESIDUAL, HOLD_RESIDUAL]]
    errors[~np.isfinite(errors[:, ::-1])] = np.nan
    return RmsErrors(*nan_rms(errors))


def nan_rms(values: Floats) -> Floats:
    """The root mean square along the first axis, ignoring NaN. NaN if all are."""
    count = (~np.isnan(values)).sum(axis=0)
    rms: Floats = np.sqrt(np.nansum(values**2, axis=0) / np.where(count, count, np.nan))
    return rms

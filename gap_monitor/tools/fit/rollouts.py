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

#: ns that a base on the ground gets to settle, when it resumes from another model's state.
SETTLING_TIME = SECOND // 10
#: ns for which a command may be held. A segment has no dropouts, so there is no limit.
_UNLIMITED_HOLD = 2**62
#: Rows of a comparison, as ``twin.residuals`` lists them.
_COMPARISON_ROWS = 5


class TwinRollout(NamedTuple):
    """The step twin's way through a segment. NaN where it had no state, or compared nothing."""

    states: Floats  # (ticks, state size): its estimate.
    comparisons: Floats  # (ticks, 5, channels)
    effort: Floats  # (ticks, degrees of freedom), in N m or N.
    touching: Flags  # (ticks,): whether the robot is in contact with anything.


class RmsErrors(NamedTuple):
    """For each channel, in its unit. NaN for one that was never compared."""

    twin: Floats
    hold: Floats  # Of predicting that nothing changes.


def roll_out(
    config: Config, robot: Robot, segment: LogSegment, start: Floats | None = None
) -> TwinRollout:
    """Predict horizon after horizon, from the readings alone or from the state ``start``."""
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
    """Those of all rollouts end to end: (ticks, 5, channels)."""
    return np.concatenate([rollout.comparisons for rollout in rollouts])


def rms_errors(comparisons: Floats) -> RmsErrors:
    """Both over the same ticks: one counts only where the other is known too."""
    errors = comparisons[:, [RESIDUAL, HOLD_RESIDUAL]]
    errors[~np.isfinite(errors[:, ::-1])] = np.nan
    return RmsErrors(*nan_rms(errors))


def nan_rms(values: Floats) -> Floats:
    """The root mean square along the first axis, ignoring NaN. NaN if all are."""
    count = (~np.isnan(values)).sum(axis=0)
    rms: Floats = np.sqrt(np.nansum(values**2, axis=0) / np.where(count, count, np.nan))
    return rms

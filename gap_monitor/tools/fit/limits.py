"""Which limits a log has reached. Only those can be fitted.

A limit that the commands never went beyond can still lower the cost, by standing in for a lag or by
smoothing the steps of a sampled command. It then settles on the largest value in the log, and the
twin would refuse anything livelier that the robot is asked for later.
"""

from collections.abc import Sequence

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import SECOND, nanoseconds
from gap_monitor.tools.fit.intervals import IDENTIFIABLE_SHARE, confidence_intervals
from gap_monitor.tools.fit.shooting import LogShooting
from gap_monitor.twin.identification.jacobian import Jacobian
from gap_monitor.twin.identification.problem import MAX_STEPS, FitProblem, robot_at
from gap_monitor.twin.parameters.drive import RATE_LIMITS
from gap_monitor.twin.parameters.parameter import Parameter
from gap_monitor.twin.parts import drive_kernels
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: The quantities that limit a level, and not its rate of change.
LEVEL_LIMITS = ("effort_limit", "max_speed", "max_wheel_speed", "max_turn_rate")
#: A level's limit is tested only where the commands ask for this many times as much. Any less is
#: within the error of its estimate.
MIN_DEMAND_RATIO = 1.1
#: Where it is tested, a limit must predict better than one that is this many times as high. A rate
#: limit is tested only where that one binds too, since a slightly slower ramp looks like a delay.
RIVAL_RATIO = 1.5
#: A limit that changes the residuals by less than this norm for each step has never acted.
MIN_EFFECT = 1e-3
#: Changes of a command that are at most this far apart, in s, are samples of one ramp.
MAX_RAMP_INTERVAL = 0.3
#: The time step on which the set points are simulated, in s.
RAMP_TIMESTEP = 0.01
#: A rate limit is tested where it keeps a set point behind its command for this many intervals of
#: a sampled ramp. One interval is how far any ramp lies behind its own samples.
MIN_INTERVALS_BEHIND = 1.25


def unreached_limits(problem: FitProblem, x: Floats, jacobian: Jacobian) -> Flags:
    """For each parameter, whether it is a limit that the fitted windows have not reached at ``x``.

    A limit is reached if the commands ask for clearly more, and the robot does not deliver it. One
    that the fit has lowered must also be reached often enough to be identifiable.
    """
    limits = LEVEL_LIMITS + RATE_LIMITS
    is_limit = np.array([parameter.quantity in limits for parameter in problem.parameters])
    if not is_limit.any():
        return is_limit
    is_vague = confidence_intervals(problem, x, jacobian).share_of_prior >= IDENTIFIABLE_SHARE
    has_no_effect = jacobian.column_norms < MIN_EFFECT
    is_unreached: Flags = is_limit & ((is_vague & (x < 0)) | has_no_effect)
    for index in np.flatnonzero(is_limit & ~is_unreached).tolist():
        is_unreached[index] = not _is_reached(problem, x, index)
    return is_unreached


def can_be_left_out(config: Config, parameter: Parameter) -> bool:
    """Whether a config that leaves out this limit has no such limit.

    That is not so for an effort limit, which is the model's, nor for a limit on slowing down that
    would default to the limit on speeding up.
    """
    if config.drive is None or parameter.part != "drive":
        return False
    return parameter.quantity != "max_deceleration" or not config.drive.max_acceleration


def _is_reached(problem: FitProblem, x: Floats, index: int) -> bool:
    parameter = problem.parameters[index]
    limit = parameter.value(x[index])

    def at(steps: float) -> Floats:
        return np.where(np.arange(len(x)) == index, steps, x)

    rival, lifted = at(parameter.steps(RIVAL_RATIO * limit)), at(MAX_STEPS)
    if parameter.quantity in RATE_LIMITS:
        assert isinstance(problem.shooting, LogShooting)
        robots = [robot_at(problem.robot, problem.parameters, point) for point in (rival, lifted)]
        is_tested = np.array(
            [
                _is_held_back(robots, limit, commands, start, end)
                for commands, start, end in problem.shooting.commands_by_window()
            ]
        )
    else:
        higher = at(parameter.steps(MIN_DEMAND_RATIO * limit))
        is_tested = ~np.isclose(problem.window_errors(higher), problem.window_errors(lifted))
    if not is_tested.any():
        return False
    gain = problem.window_errors(rival) - problem.window_errors(x)
    return bool(gain[is_tested].sum() > 0)


def _is_held_back(
    robots: Sequence[Robot], limit: float, commands: Series, start: int, end: int
) -> bool:
    """Whether a rate limit keeps a set point well behind the commands from ``start`` to ``end`` ns.

    ``robots`` are one with the limit and one without.
    """
    rows = commands.rows[:, robots[0].actuation.vehicle_columns]
    times = np.arange(start, end, nanoseconds(RAMP_TIMESTEP))
    held = rows[np.maximum(commands.times.searchsorted(times, "right") - 1, 0)]
    limited, free = (_set_points(robot, held) for robot in robots)

    intervals = np.diff(commands.times[1:][np.diff(rows, axis=0).any(axis=1)]) / SECOND
    in_ramps = intervals[intervals <= MAX_RAMP_INTERVAL]
    interval = np.percentile(in_ramps, 90) if len(in_ramps) else 0.0  # Commands jitter.
    allowed = limit * MIN_INTERVALS_BEHIND * (interval + RAMP_TIMESTEP)
    return bool(np.abs(limited - free).max() > allowed)


def _set_points(robot: Robot, commands: Floats) -> Floats:
    """A drive's two set points after each of ``commands``, if it starts settled on the first."""
    assert robot.drive is not None
    parameters = robot.drive.parameters
    states = np.zeros((len(commands) + 1, drive_kernels.STATE_SIZE))
    unlimited = parameters.copy()
    unlimited[drive_kernels.MAX_ACCELERATION : drive_kernels.MAX_TURN_CHANGE + 1] = np.inf
    drive_kernels.simulate_drive(states[:2], commands[:1], RAMP_TIMESTEP, unlimited)
    states[0] = states[1]
    drive_kernels.simulate_drive(states, commands, RAMP_TIMESTEP, parameters)
    return states[1:, [drive_kernels.SPEED_RAMP, drive_kernels.TURN_RAMP]]

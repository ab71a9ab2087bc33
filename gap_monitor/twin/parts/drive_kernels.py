"""The motion of a wheeled base: the driver's limits, the motors' lag, and odometry's averaging.

The model is kinematic: a unicycle, or with steering a bicycle. A command is a speed in m/s and a
*turn*. That is a turn rate in rad/s, or with BY_ANGLE a steering angle in rad.
"""

import math

from gap_monitor.utils.jit import Floats, inner_kernel, kernel

#: Odometry's moving average is kept in this many bins, so that the state has a fixed size.
BINS = 8

# The entries of a drive's state.
X = 0  # m.
Y = 1  # m.
YAW = 2  # rad.
SPEED = 3  # m/s forward.
TURN_RATE = 4  # rad/s.
STEERING = 5  # rad.
SPEED_RAMP = 6  # m/s: the driver's set point, on its way to the command.
TURN_RAMP = 7  # The set point of the turn rate in rad/s, or of the steering angle in rad.
BIN_FILL = 8  # How far the newest bin has been filled, from 0 to 1.
SPEED_BINS = 9  # The bin that is being filled, then BINS mean speeds, newest first.
TURN_BINS = SPEED_BINS + 1 + BINS  # The same for the turn rate.
STATE_SIZE = TURN_BINS + 1 + BINS

# The entries of a drive's parameters. A limit that the config does not set is infinite.
WHEELBASE = 0  # m. Zero with no steering, and negative if the rear axle is steered.
IS_TRICYCLE = 1  # 1 if the steered wheel is the driven one.
BY_ANGLE = 2  # 1 if commands give the steering angle.
TRACK = 3  # m between the left and right wheels.
TURN_EFFICIENCY = 4  # The share of a turn that is left after skidding.
LAG = 5  # s: the motors' time constant.
ODOMETRY_WINDOW = 6  # s over which odometry averages velocities; zero if it does not.
MAX_SPEED = 7  # m/s.
MAX_WHEEL_SPEED = 8  # m/s.
MAX_TURN_RATE = 9  # rad/s.
MAX_STEERING = 10  # rad.
MAX_ACCELERATION = 11  # m/s².
MAX_DECELERATION = 12  # m/s².
MAX_TURN_CHANGE = 13  # The rate limit of TURN_RAMP: rad/s², or for a steered drive rad/s.
PARAMETER_COUNT = 14

# A drive's channels.
ODOM_X = 0  # m.
ODOM_Y = 1  # m.
ODOM_YAW = 2  # rad.
ODOM_VELOCITY_X = 3  # m/s.
ODOM_VELOCITY_Y = 4  # m/s.
ODOM_TURN_RATE = 5  # rad/s.
ODOM_STEERING = 6  # rad. Only if the config names a steering joint.


@inner_kernel
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inner_kernel
def _targets(speed: float, turn: float, steering: float, parameters: Floats) -> tuple[float, float]:
    """The targets of SPEED_RAMP and TURN_RAMP under a command, within the driver's limits.

    ``steering`` is the present set point in rad. It is kept if the command implies no angle.
    """
    wheelbase = parameters[WHEELBASE]
    max_wheel_speed = parameters[MAX_WHEEL_SPEED]
    max_steering = parameters[MAX_STEERING]
    speed = _clip(speed, parameters[MAX_SPEED])
    if parameters[BY_ANGLE]:
        return _clip(speed, max_wheel_speed), _clip(turn, max_steering)
    turn = _clip(turn, parameters[MAX_TURN_RATE])
    if not wheelbase:
        # Speed and turn rate shrink together, which keeps the curvature.
        outer_wheel_speed = abs(speed) + abs(turn) * parameters[TRACK] / 2
        excess = max(1.0, outer_wheel_speed / max_wheel_speed)
        return speed / excess, turn / excess
    if speed:
        steering = _clip(math.atan(turn * wheelbase / speed), max_steering)
        if parameters[IS_TRICYCLE]:
            speed /= math.cos(steering)
    elif turn and parameters[IS_TRICYCLE]:
        # A tricycle turns on the spot, with its steered wheel at a right angle.
        steering = _clip(math.copysign(math.pi / 2, turn * wheelbase), max_steering)
        speed = abs(turn * wheelbase)
    return _clip(speed, max_wheel_speed), steering


@inner_kernel
def _advance_ramps(state: Floats, command: Floats, timestep: float, parameters: Floats) -> None:
    """Move the driver's set points towards a command (2,), as fast as its limits allow."""
    speed, turn = _targets(command[0], command[1], state[TURN_RAMP], parameters)
    is_braking = (speed - state[SPEED_RAMP]) * state[SPEED_RAMP] < 0
    acceleration = parameters[MAX_DECELERATION if is_braking else MAX_ACCELERATION]
    state[SPEED_RAMP] += _clip(speed - state[SPEED_RAMP], acceleration * timestep)
    state[TURN_RAMP] += _clip(turn - state[TURN_RAMP], parameters[MAX_TURN_CHANGE] * timestep)


@inner_kernel
def _follow_ramps(state: Floats, gain: float, parameters: Floats) -> None:
    """Let the motors close the share ``gain`` of their distance to the set points."""
    speed = state[SPEED_RAMP]
    wheelbase = parameters[WHEELBASE]
    if not wheelbase:
        turn_rate = state[TURN_RAMP]
    else:
        steering = state[TURN_RAMP]
        state[STEERING] += gain * (steering - state[STEERING])
        if parameters[IS_TRICYCLE]:
            turn_rate = speed * math.sin(steering) / wheelbase
            speed *= math.cos(steering)
        else:
            turn_rate = speed * math.tan(steering) / wheelbase
    state[SPEED] += gain * (speed - state[SPEED])
    state[TURN_RATE] += gain * (turn_rate * parameters[TURN_EFFICIENCY] - state[TURN_RATE])


@inner_kernel
def _fill_bins(state: Floats, timestep: float, window: float) -> None:
    """Add ``timestep`` s at the present velocities to a moving average over ``window`` s."""
    remaining = timestep * BINS / window  # In bins.
    while remaining > 0:
        share = min(remaining, 1 - state[BIN_FILL])
        state[SPEED_BINS] += share * state[SPEED]
        state[TURN_BINS] += share * state[TURN_RATE]
        state[BIN_FILL] += share
        remaining -= share
        if state[BIN_FILL] >= 1 - 1e-9:  # Full, but for rounding.
            state[BIN_FILL] = 0.0
            for newest in (SPEED_BINS, TURN_BINS):
                for i in range(newest + BINS, newest, -1):
                    state[i] = state[i - 1]
                state[newest] = 0.0


@inner_kernel
def _window_mean(state: Floats, newest: int) -> float:
    """The moving average over the bins that start at index ``newest``.

    The oldest bin is weighted by the share of the newest bin that is not yet filled.
    """
    mean: float = -state[BIN_FILL] * state[newest + BINS] / BINS
    for i in range(BINS + 1):
        mean += state[newest + i] / BINS
    return mean


@kernel("void(f8[:, :], f8[:, :], f8, f8[:])")
def simulate_drive(states: Floats, commands: Floats, timestep: float, parameters: Floats) -> None:
    """Simulate the drive, with one step for each row of ``commands``.

    Args:
        states: (steps + 1, STATE_SIZE). The first row is the start, and the others are filled in.
        commands: (steps, 2) speed and turn.
        timestep: s.
        parameters: (PARAMETER_COUNT,).
    """
    lag_gain = 1 - math.exp(-timestep / parameters[LAG]) if parameters[LAG] else 1.0
    for k in range(len(commands)):
        state = states[k + 1]
        for i in range(STATE_SIZE):
            state[i] = states[k, i]
        _advance_ramps(state, commands[k], timestep, parameters)
        _follow_ramps(state, lag_gain, parameters)
        midpoint_yaw = state[YAW] + state[TURN_RATE] * timestep / 2
        state[X] += state[SPEED] * math.cos(midpoint_yaw) * timestep
        state[Y] += state[SPEED] * math.sin(midpoint_yaw) * timestep
        state[YAW] += state[TURN_RATE] * timestep
        if parameters[ODOMETRY_WINDOW]:
            _fill_bins(state, timestep, parameters[ODOMETRY_WINDOW])


@kernel("void(f8[:, :], b1, b1, f8[:, :])")
def read_odometry(states: Floats, is_averaged: bool, in_world_axes: bool, out: Floats) -> None:
    """The drive's readings in each state.

    Args:
        states: (rows, STATE_SIZE).
        is_averaged: Whether velocities are reported as their moving average.
        in_world_axes: Whether the linear velocity is along the world's axes, and not the base's.
        out: (rows, 6), or (rows, 7) to get ODOM_STEERING too.
    """
    for k in range(len(states)):
        state = states[k]
        speed = _window_mean(state, SPEED_BINS) if is_averaged else state[SPEED]
        turn_rate = _window_mean(state, TURN_BINS) if is_averaged else state[TURN_RATE]
        heading = state[YAW] if in_world_axes else 0.0
        out[k, ODOM_X] = state[X]
        out[k, ODOM_Y] = state[Y]
        out[k, ODOM_YAW] = state[YAW]
        out[k, ODOM_VELOCITY_X] = speed * math.cos(heading)
        out[k, ODOM_VELOCITY_Y] = speed * math.sin(heading)
        out[k, ODOM_TURN_RATE] = turn_rate
        if out.shape[1] > ODOM_STEERING:
            out[k, ODOM_STEERING] = state[STEERING]

"""Compiled loops over hinges and slides. Units are for a hinge; a slide has m and N."""

import math

import numpy as np

from gap_monitor.twin.kernels import copy_row
from gap_monitor.twin.residuals import EFFORT, POSITION, VELOCITY
from gap_monitor.utils.jit import Floats, Ints, kernel

#: A joint's channels lie side by side: its POSITION, VELOCITY and EFFORT.
CHANNELS_PER_JOINT = 3

# The rows of the servos' scale factors, which are 1 in the nominal model.
KP_SCALE = 0
KD_SCALE = 1
EFFORT_SCALE = 2  # On a commanded feed-forward effort.


@kernel("void(f8[:, :], f8[:], i8[:, :], f8[:, :])")
def read_joints(states: Floats, effort: Floats, addresses: Ints, out: Floats) -> None:
    """The joints' readings in each state.

    Args:
        states: (rows, state size).
        effort: (nv,) N m.
        addresses: (joints, 3) the indices of each joint's POSITION and VELOCITY in a state, and of
            its EFFORT in ``effort``.
        out: (rows, 3 joints) rad, rad/s and N m of each joint.
    """
    for i in range(len(states)):
        for j in range(len(addresses)):
            first = CHANNELS_PER_JOINT * j
            out[i, first + POSITION] = states[i, addresses[j, POSITION]]
            out[i, first + VELOCITY] = states[i, addresses[j, VELOCITY]]
            out[i, first + EFFORT] = effort[addresses[j, EFFORT]]


@kernel("void(f8[:], f8[:], i8[:, :], f8)")
def correct_joints(state: Floats, error: Floats, addresses: Ints, span: float) -> None:
    """``Part.correct``, with ``error`` (3 joints,) and ``addresses`` as in ``read_joints``."""
    for j in range(len(addresses)):
        position_error = error[CHANNELS_PER_JOINT * j + POSITION]
        velocity_error = error[CHANNELS_PER_JOINT * j + VELOCITY]
        if math.isnan(velocity_error):
            velocity_error = position_error / span
        state[addresses[j, POSITION]] += 0.0 if math.isnan(position_error) else position_error
        state[addresses[j, VELOCITY]] += 0.0 if math.isnan(velocity_error) else velocity_error


@kernel("f8[:, ::1](f8[:, :], f8[:, :], f8[:], i8[:], f8[:, :], i8[:], f8[:])")
def servo_controls(
    commands: Floats,
    target_range: Floats,
    gains: Floats,
    pd_servos: Ints,
    scales: Floats,
    slots: Ints,
    idle: Floats,
) -> Floats:
    """The control of each servo in N m: the part of its effort that does not depend on the state.

    The control is gain * target, or in `pd` mode kp * target + kd * velocity + effort.

    Args:
        commands: (rows, at least servos + 4 P). A target for each servo; then the velocities, the
            efforts, the kps and the kds of the P servos in `pd` mode.
        target_range: (2, servos) minimum and maximum, to which targets are clipped.
        gains: (servos,) N m for each unit of the target. Not used in `pd` mode.
        pd_servos: (P,) ascending.
        scales: (3, servos) KP_SCALE, KD_SCALE and EFFORT_SCALE. Only used in `pd` mode.
        slots: (servos,) the column of the result that each servo writes.
        idle: (columns,) the values of all other columns.

    Returns:
        (rows, columns).
    """
    servo_count, pd_count = len(gains), len(pd_servos)
    out = np.empty((len(commands), len(idle)))
    for i in range(len(commands)):
        command = commands[i]
        copy_row(idle, out[i])
        next_pd = 0
        for j in range(servo_count):
            target = target_range[0, j] if command[j] < target_range[0, j] else command[j]
            target = target_range[1, j] if target > target_range[1, j] else target
            if next_pd < pd_count and pd_servos[next_pd] == j:
                column = servo_count + next_pd
                velocity = command[column]
                effort = command[column + pd_count] * scales[EFFORT_SCALE, j]
                kp = command[column + 2 * pd_count] * scales[KP_SCALE, j]
                kd = command[column + 3 * pd_count] * scales[KD_SCALE, j]
                out[i, slots[j]] = kp * target + kd * velocity + effort
                next_pd += 1
            else:
                out[i, slots[j]] = target * gains[j]
    return out


@kernel("void(f8[:], Tuple((f8[:], i8[:], f8[:])), f8[:, :], f8[:], i8[:], f8[:, :], i8[:], f8[:])")
def set_controls_past_backlash(
    command: Floats,
    joints: tuple[Floats, Ints, Floats],
    target_range: Floats,
    gains: Floats,
    pd_servos: Ints,
    scales: Floats,
    slots: Ints,
    controls: Floats,
) -> None:
    """``servo_controls`` of one command, in place, with a dead band in each position error.

    ``joints`` holds MuJoCo's qpos, each servo's index in it, and each dead band's width in rad.
    """
    qpos, position_slots, backlash = joints
    felt = np.empty((1, len(command)))
    copy_row(command, felt[0])
    for j in range(len(backlash)):
        error = command[j] - qpos[position_slots[j]]
        felt[0, j] -= min(max(error, -backlash[j] / 2), backlash[j] / 2)
    new = servo_controls(felt, target_range, gains, pd_servos, scales, slots, controls)
    copy_row(new[0], controls)

"""The columns of the step twin's features, and the compiled loops that fill them in.

Features have a row for each channel, and describe one horizon. Units are for a hinge; a slide has
m and N.
"""

import math

import numpy as np

from gap_monitor.twin.residuals import (
    CONTEXT,
    DAMPING,
    END_VELOCITY,
    MEAN_BIAS_FORCE,
    MEAN_EFFORT_RATE,
    POSITION,
    START_VELOCITY,
    STIFFNESS,
    VELOCITY,
)
from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel, kernel

FORCE = 0  # N m: the residual, as the force or torque that would have caused it.
ROUGHNESS = 1  # How much the sensor's readings jitter; see ``residuals.update_roughness``.
UNEVENNESS = 2  # m between the highest and the lowest ground that the robot's feet stand on.
IMBALANCE = 3  # N m of a legged robot's residual forces that no forces on its feet could cause.

# The *noise terms*: magnitudes with which the scatter of FORCE grows on a healthy robot.
STEADY = 4  # Always 1.
TOTAL_SPEED = 5  # The norm of all velocities.
TOTAL_EFFORT_RATE = 6  # The norm of all effort rates.
JOINT_SPEED = 7  # The magnitudes of SPEED, EFFORT_RATE and INERTIAL_FORCE.
JOINT_EFFORT_RATE = 8
JOINT_INERTIAL_FORCE = 9
STICTION = 10  # 1 at rest, where friction may hold any force, and 0 once the joint slides.
CONSTRAINT_FORCE = 11  # N m from contacts, limits and friction.
FOOTFALL = 12  # m/s at which the leg's foot meets or leaves the ground, if it is that near.
STANDING = 13  # 1 while all feet are on the ground, and can brace against each other.
NOISE_TERMS = slice(STEADY, STANDING + 1)

# The *regressors*: the sensitivities of FORCE to what can differ between the robot and its twin.
CONSTANT = 14  # Always 1: a steady force.
SPEED = 15  # rad/s: viscous friction.
FRICTION_SIGN = 16  # The smoothed sign of SPEED: dry friction.
ACCELERATION = 17  # rad/s²: the rotor's inertia.
BIAS_FORCE = 18  # N m of gravity and Coriolis force: the links' masses.
INERTIAL_FORCE = 19  # N m of inertia times acceleration: the links' inertias.
LOADED_FRICTION = 20  # FRICTION_SIGN times the magnitude of BIAS_FORCE: the gears' losses.
ACTUATOR_EFFORT = 21  # N m that the twin's actuators apply: their strength.
EFFORT_RATE = 22  # N m/s by which the commanded effort changes: a delay.
#: From here on, a multirotor has each rotor's share of the force. Any other robot has the force of
#: a payload as heavy as itself, and then of moving that payload by ``LOAD_LEVER`` along each axis.
SHARED = 23
LOAD_TERMS = 4
REGRESSORS = slice(CONSTANT, None)

#: The speed, in rad/s or m/s, at which dry friction is taken to have mostly built up. It smooths
#: FRICTION_SIGN, since a sharp sign function would flip with the noise of a joint at rest.
SLIP_SPEED = 0.1
#: m. It only sets the unit of a payload's first moment.
LOAD_LEVER = 0.1
#: m. The twin knows a foot's height about this well, so a lower foot may really be on the ground.
FOOT_HEIGHT_ERROR = 0.01


@kernel("void(f8[:], i8[:, :], f8[:], i8[:])")
def keep_judged(forces: Floats, pairs: Ints, readings: Floats, unjudged: Ints) -> None:
    """Take each measured velocity's force out of its position's, and blank the ``unjudged``.

    ``forces`` and ``readings`` are (channels,). ``pairs`` (dofs, 2) has the position and the
    velocity channel of each dof that has both.
    """
    for i in range(len(pairs)):
        if not math.isnan(readings[pairs[i, VELOCITY]]):
            forces[pairs[i, POSITION]] -= forces[pairs[i, VELOCITY]]
    for c in unjudged:
        forces[c] = math.nan


@inner_kernel
def _or_zero(value: float) -> float:
    return 0.0 if math.isnan(value) else value


@kernel("f8[::1](f8[:], f8[:], i8[:, :], i8[:])")
def real_contact_forces(simulated: Floats, forces: Floats, pairs: Ints, dofs: Ints) -> Floats:
    """(nv,): the real ground does what the ``simulated`` one does, plus the residual ``forces``.

    ``forces`` and ``dofs`` are (channels,), and ``pairs`` is as in ``keep_judged``.
    """
    real = simulated.copy()
    for i in range(len(pairs)):
        position, velocity = pairs[i, POSITION], pairs[i, VELOCITY]
        residual = forces[position] if math.isnan(forces[velocity]) else forces[velocity]
        real[dofs[velocity]] += _or_zero(residual)
    return real


@kernel("f8[::1](f8[:], i8[:, :], i8[:], f8[:, ::1], f8[:, :], f8)")
def residual_by_dof(
    error: Floats, pairs: Ints, dofs: Ints, inertia: Floats, springs: Floats, span: float
) -> Floats:
    """(dofs,): the residual forces, as if each unmeasured motion had been predicted exactly.

    ``error`` (channels,) is along the dofs. The others are as in ``residuals.as_forces``.
    """
    forces = np.zeros(len(inertia))
    for i in range(len(pairs)):
        d = dofs[pairs[i, VELOCITY]]
        for other in range(len(inertia)):
            forces[other] += inertia[other, d] * _or_zero(error[pairs[i, VELOCITY]]) / span
        spring = springs[DAMPING, d] / span + springs[STIFFNESS, d] / 2
        forces[d] += spring * _or_zero(error[pairs[i, POSITION]])
    return forces


@kernel("void(f8[:, :], f8[:, :], f8, f8[:, :])")
def describe_motion(inertia: Floats, motion: Floats, span: float, out: Floats) -> None:
    """Fill in the columns of ``out`` (dofs, features) that follow from the motion alone.

    ``inertia`` is the mass matrix (dofs, dofs), and ``motion`` is (MOTION_ROWS, dofs) over ``span``
    seconds.
    """
    squared_speed = squared_effort_rate = 0.0
    for d, row in enumerate(out):
        row[STEADY] = row[CONSTANT] = 1.0
        row[SPEED] = 0.5 * (motion[START_VELOCITY, d] + motion[END_VELOCITY, d])
        row[ACCELERATION] = (motion[END_VELOCITY, d] - motion[START_VELOCITY, d]) / span
        row[FRICTION_SIGN] = math.tanh(row[SPEED] / SLIP_SPEED)
        row[BIAS_FORCE] = motion[MEAN_BIAS_FORCE, d]
        row[LOADED_FRICTION] = row[FRICTION_SIGN] * abs(row[BIAS_FORCE])
        row[EFFORT_RATE] = motion[MEAN_EFFORT_RATE, d]
        squared_speed += row[SPEED] ** 2
        squared_effort_rate += row[EFFORT_RATE] ** 2
    for d, row in enumerate(out):
        row[INERTIAL_FORCE] = 0.0
        for other in range(len(out)):
            row[INERTIAL_FORCE] += inertia[d, other] * out[other, ACCELERATION]
        row[TOTAL_SPEED] = math.sqrt(squared_speed)
        row[TOTAL_EFFORT_RATE] = math.sqrt(squared_effort_rate)
        row[JOINT_SPEED] = abs(row[SPEED])
        row[JOINT_EFFORT_RATE] = abs(row[EFFORT_RATE])
        row[JOINT_INERTIAL_FORCE] = abs(row[INERTIAL_FORCE])
        row[STICTION] = 1 - abs(row[FRICTION_SIGN])


@kernel(
    "void(f8[:], f8[:, :], f8[:, :], UniTuple(i8[::1], 2), UniTuple(f8[:, ::1], 2), f8, f8[:, :])"
)
def describe_effort(
    last_effort: Floats,
    controls: Floats,
    velocities: Floats,
    servos: tuple[Ints, Ints],
    actuators: tuple[Floats, Floats],
    span: float,
    out: Floats,
) -> None:
    """Fill in ACTUATOR_EFFORT of ``out`` (dofs, features), as the mean over the horizon.

    MuJoCo keeps only the last step's effort. The servos' law gives how far the mean is from that.

    Args:
        last_effort: (nv,) N m.
        controls: (steps, nv) the part of each effort that does not depend on the state.
        velocities: (steps, at least nv) at the start of each step.
        servos: Each servo's dof and its actuator.
        actuators: MuJoCo's ``actuator_biasprm`` and ``actuator_forcerange``.
        span: The horizon, in s.
        out: (dofs, features), which has its SPEED.
    """
    (dofs, ids), (bias, limits) = servos, actuators
    for d, effort in enumerate(last_effort):
        out[d, ACTUATOR_EFFORT] = effort
    for d, i in zip(dofs, ids):  # noqa: B905 (numba's zip takes no keyword)
        effort = last_effort[d] + controls[:, d].mean() - controls[-1, d]
        effort -= bias[i, 1] * out[d, SPEED] * span / 2
        effort += bias[i, 2] * (velocities[:, d].mean() - velocities[-1, d])
        is_limited = limits[i, 0] < limits[i, 1]
        out[d, ACTUATOR_EFFORT] = (
            min(max(effort, limits[i, 0]), limits[i, 1]) if is_limited else effort
        )


@kernel("void(f8[:, :], f8[:, :], f8[:, :], f8[:], f8, f8[:, :])")
def describe_load(
    linear: Floats, angular: Floats, axes: Floats, gravity: Floats, mass: float, out: Floats
) -> None:
    """Fill in the payload's columns of ``out`` (dofs, features), which has its ACCELERATION.

    Args:
        linear: (3, nv) the Jacobian of the carrying body's centre of mass.
        angular: (3, nv) the Jacobian of its rotation.
        axes: (3, 3) its rotation matrix.
        gravity: (3,) in m/s².
        mass: The robot's, in kg.
        out: (dofs, features).
    """
    dofs, force = linear.shape[1], np.empty(3)
    for i in range(3):
        force[i] = mass * gravity[i]
        for d in range(dofs):
            force[i] -= mass * linear[i, d] * out[d, ACCELERATION]
    out[:, SHARED:] = 0.0
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        for d in range(dofs):
            out[d, SHARED] += linear[i, d] * force[i]
            for axis in range(3):
                torque = LOAD_LEVER * (axes[j, axis] * force[k] - axes[k, axis] * force[j])
                out[d, SHARED + 1 + axis] += angular[i, d] * torque


@inner_kernel
def _footfall(height: float, earlier_height: float, span: float) -> float:
    clearance = max(0.0, min(height, earlier_height))
    return abs(height - earlier_height) / span * math.exp(-clearance / FOOT_HEIGHT_ERROR)


@kernel("void(f8[:], f8[:], b1[:, :], f8, f8[:, :])")
def describe_footfalls(
    heights: Floats, earlier_heights: Floats, legs: Flags, span: float, out: Floats
) -> None:
    """Fill in FOOTFALL and STANDING of ``out`` (dofs, features).

    The heights (feet,) are above the floor, in m, at the end and at the start of a horizon of
    ``span`` s. ``legs`` (feet, nv) marks the dofs that move each foot.
    """
    out[:, FOOTFALL] = 0.0
    if len(heights):
        highest = max(0.0, heights.max(), earlier_heights.max())
        out[:, STANDING] = math.exp(-((highest / FOOT_HEIGHT_ERROR) ** 2))
    for foot, leg in enumerate(legs):
        footfall = _footfall(heights[foot], earlier_heights[foot], span)
        for d in range(len(leg)):
            if leg[d]:
                out[d, FOOTFALL] = max(out[d, FOOTFALL], footfall)


@kernel("f8[:, ::1](f8[:], f8[:], f8[:, ::1], i8[:], i8[:], i8[:, :], f8[:])")
def by_channel(
    forces: Floats,
    roughness: Floats,
    by_dof: Floats,
    kinds: Ints,
    dofs: Ints,
    pairs: Ints,
    readings: Floats,
) -> Floats:
    """The features (channels, features), from ``by_dof`` (dofs, features).

    ``pairs`` is as in ``keep_judged``, and the other arrays are (channels,). A position whose
    velocity is measured shows no force, so neither the actuators nor a payload can explain it.
    """
    width = by_dof.shape[1]
    out = np.zeros((len(forces), width))
    for c in range(len(forces)):
        for f in range(width if kinds[c] != CONTEXT else 0):
            out[c, f] = by_dof[dofs[c], f]
        out[c, FORCE], out[c, ROUGHNESS] = forces[c], roughness[c]
    for i in range(len(pairs)):
        if not math.isnan(readings[pairs[i, VELOCITY]]):
            out[pairs[i, POSITION], ACTUATOR_EFFORT] = 0.0
            for f in range(SHARED, width):
                out[pairs[i, POSITION], f] = 0.0
    return out

"""Compiled loops over a legged robot's feet. ``feet.Feet`` describes the arrays that they take."""

import math

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints, kernel
from gap_monitor.utils.linear_algebra import distance_from_span, truncated_least_squares

#: A leg's joints do not feel a force whose lever is under this share of the longest.
STRAIGHT_LEG = 0.05


@kernel("f8(f8[:, ::1], i8[::1], f8[::1], f8[::1])")
def read_heights(geom_positions: Floats, geoms: Ints, sole_depths: Floats, out: Floats) -> float:
    """Write each sole's height in m to ``out`` (feet,), and return the lowest; NaN with no feet.

    ``geom_positions`` is MuJoCo's ``geom_xpos``.
    """
    lowest = math.nan
    for foot in range(len(geoms)):
        out[foot] = geom_positions[geoms[foot], 2] - sole_depths[foot]
        lowest = out[foot] if not lowest <= out[foot] else lowest
    return lowest


@kernel("void(f8[:, ::1], f8[:, ::1], f8[::1], i8[::1], f8[::1], b1[:, ::1], f8[:, :, ::1])")
def sole_jacobians(
    geom_positions: Floats,
    dof_motions: Floats,
    centre_of_mass: Floats,
    geoms: Ints,
    sole_depths: Floats,
    legs: Flags,
    out: Floats,
) -> None:
    """Write the Jacobian of each sole's position to ``out`` (feet, 3, nv), as ``mj_jac`` would.

    ``dof_motions`` (nv, 6) is MuJoCo's ``cdof``: each dof's angular and linear velocity, about the
    robot's ``centre_of_mass`` (3,).
    """
    for foot, geom in enumerate(geoms):
        lever = (
            geom_positions[geom, 0] - centre_of_mass[0],
            geom_positions[geom, 1] - centre_of_mass[1],
            geom_positions[geom, 2] - centre_of_mass[2] - sole_depths[foot],
        )
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            for d in range(len(dof_motions)):
                swing = dof_motions[d, j] * lever[k] - dof_motions[d, k] * lever[j]
                out[foot, i, d] = dof_motions[d, 3 + i] + swing if legs[foot, d] else 0.0


@kernel("f8(f8[:, :, ::1], b1[:, ::1], f8[::1], f8, f8[::1])")
def keep_bearing(
    jacobians: Floats, joints: Flags, contact_forces: Floats, bearing_force: float, heights: Floats
) -> float:
    """Set to NaN the ``heights`` (feet,) of the feet that bear under ``bearing_force`` N.

    ``contact_forces`` (nv,) are what the ground does to each joint, in N m. Returns the m between
    the highest and the lowest foot that are left.
    """
    low, high = math.inf, -math.inf
    levers, torques = np.empty((joints.shape[1], 3)), np.empty(joints.shape[1])
    for foot in range(len(heights)):
        count = 0
        for d in range(len(torques)):
            if joints[foot, d]:
                for axis in range(3):
                    levers[count, axis] = jacobians[foot, axis, d]
                torques[count] = contact_forces[d]
                count += 1
        force = truncated_least_squares(levers[:count], torques[:count], STRAIGHT_LEG)
        # A weak motor looks like a force on its foot too, but not like one that friction holds.
        if force[2] <= max(bearing_force, math.hypot(force[0], force[1])):
            heights[foot] = math.nan
        else:
            low, high = min(low, heights[foot]), max(high, heights[foot])
    return max(0.0, high - low)


@kernel("f8(f8[:, :, ::1], f8[:, ::1], i8, f8[::1])")
def imbalance(jacobians: Floats, inertia: Floats, base_dof: int, residual: Floats) -> float:
    """The norm of what is left of the ``residual`` forces (nv,), whatever the ground does.

    The ground can only push on the feet. The base's linear acceleration need not be measured, so it
    is free too. ``inertia`` is the mass matrix, and ``base_dof`` the first of the base's dofs.
    """
    feet = len(jacobians)
    forces = np.empty((3 * feet + 4, len(residual)))
    for d in range(len(residual)):
        for axis in range(3):
            for foot in range(feet):
                forces[3 * foot + axis, d] = jacobians[foot, axis, d]
            forces[3 * feet + axis, d] = inertia[base_dof + axis, d]
        forces[-1, d] = residual[d]
    return distance_from_span(forces)

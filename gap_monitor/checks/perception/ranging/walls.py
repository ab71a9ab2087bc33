"""Measures a 2D scanner's range bias with no scene, from how it bends straight walls.

A bias ``b`` moves each return along its ray, and so away from the wall by ``b cos(incidence)``. A
wall that is seen over a wide angle then becomes a conchoid, whose bend gives ``b``.
"""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.jit import Flags, Floats

#: The most returns that are used, which bounds the cost of a look.
MAX_POINTS = 400
#: The most walls that are looked for in a scan.
MAX_WALLS = 4
#: The lines that are tried for a wall. Each joins two returns that are ``CHORD_POINTS`` apart.
MAX_CANDIDATES = 60
CHORD_POINTS = 12
#: The fewest returns on a wall.
MIN_WALL_POINTS = 30
#: m within which a return belongs to a wall, in each round of the fit.
TOLERANCES = (0.06, 0.05, 0.04)
#: m of scatter that a wall has at least, as no real wall is flatter.
MIN_SCATTER = 0.003
#: The largest standard deviation of a wall's bias that is of use, in m.
MAX_SIGMA = 0.04
#: The same for an exact wall.
MAX_EXACT_SIGMA = 0.025
#: m. A wall that takes a larger bias to be straight is curved.
MAX_BIAS = 0.6
#: The share of the returns between an exact wall's ends that may lie behind it. With more, it is a
#: row of separate things, which are seldom in line.
MAX_BEHIND_SHARE = 0.1


class Wall(NamedTuple):
    bias: float  # m by which the ranges must be too long, if the wall is straight.
    is_exact: bool  # Whether it is unbroken and well measured, so that it can raise an alert.


def measure_walls(returns: Floats) -> list[Wall]:
    """The walls that give a bias, from a scan's (n, 3) returns in order of azimuth."""
    points = returns[:: len(returns) // MAX_POINTS + 1, :2]
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    if len(points) < MIN_WALL_POINTS:
        return []
    stride = len(points) // MAX_CANDIDATES + 1
    starts, ends = points[:-CHORD_POINTS:stride], points[CHORD_POINTS::stride]
    normals: Floats = (ends - starts) @ np.array([[0.0, -1.0], [1.0, 0.0]])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9  # Avoids division by zero.
    offsets = normals @ points.T - (normals * starts).sum(axis=1, keepdims=True)
    is_on_line = np.abs(offsets) < TOLERANCES[0]
    walls = []
    for _ in range(MAX_WALLS):
        members = is_on_line[is_on_line.sum(axis=1).argmax()].copy()
        if members.sum() < MIN_WALL_POINTS:
            break
        wall, fitted = _fit_wall(points, directions, members)
        is_on_line &= ~(members | fitted)
        if wall and abs(wall.bias) < MAX_BIAS:
            walls.append(wall)
    return walls


def _fit_wall(points: Floats, directions: Floats, members: Flags) -> tuple[Wall | None, Flags]:
    """Grow a wall from some of its points. Returns it, if it is of use, and all its points."""
    for tolerance in TOLERANCES:
        centre = points[members].mean(axis=0)
        normal, along = np.linalg.eigh(np.cov(points[members].T))[1].T
        normal = normal * math.copysign(1, normal @ centre)
        cosines, depths = directions @ normal, (points - centre) @ normal
        design = np.column_stack([np.ones(len(points)), (points - centre) @ along, cosines])
        inverse = np.linalg.inv(design[members].T @ design[members] + 1e-9 * np.eye(3))
        solution = inverse @ (depths[members] @ design[members])
        residuals = depths - design @ solution
        scatter = max(MIN_SCATTER, float(residuals[members].std()))
        members = (np.abs(residuals) < tolerance) & (cosines > 0)
        if members.sum() < MIN_WALL_POINTS:
            return None, members
    angles = np.arctan2(directions @ along, cosines)
    is_between = (angles >= angles[members].min()) & (angles <= angles[members].max())
    is_solid = np.mean(residuals[is_between] > TOLERANCES[0]) <= MAX_BEHIND_SHARE
    sigma = scatter * math.sqrt(abs(inverse[2, 2]))
    wall = Wall(float(solution[2]), is_exact=bool(is_solid) and sigma < MAX_EXACT_SIGMA)
    return wall if sigma < MAX_SIGMA else None, members

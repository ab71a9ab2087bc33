"""The forklift's warehouse as upright walls, with a ray caster that the monitor does not share.

``sides`` is an array (walls, 5): each wall's start in x and y, its extent in x and y, and its
height, all in m. The four sides of a box are in consecutive rows.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from gap_monitor.demo.faults import Floats

#: m by which each box may stand off its drawing, in x and in y.
MAX_MISPLACEMENT = 0.015

#: The columns of ``sides``.
START_X, START_Y, EXTENT_X, EXTENT_Y, HEIGHT = range(5)


class RayHits(NamedTuple):
    """Where rays hit the walls. Each field is an array of shape (rays,)."""

    ranges: Floats  # m; infinite for a ray that hits nothing.
    side: NDArray[np.intp]  # The row of the wall that is hit.
    along_side: Floats  # m from that wall's start.
    cos_incidence: Floats  # 1 for a ray that meets it head-on.


def box_sides(x: float, y: float, yaw: float, half_size: Sequence[float], height: float) -> Floats:
    """The four sides of a box. Points of the floor are complex numbers here."""
    signs = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    corners = signs.real * half_size[0] + 1j * signs.imag * half_size[1]
    starts = x + 1j * y + corners * np.exp(1j * yaw)
    extents = np.roll(starts, -1) - starts
    heights = np.full(4, height)
    return np.column_stack([starts.real, starts.imag, extents.real, extents.imag, heights])


def as_built(drawing: Path, rng: np.random.Generator) -> Floats:
    """The sides of the boxes in an MJCF file, each box a little out of place."""
    sides = []
    for geom in ElementTree.parse(drawing).iterfind("worldbody/geom[@pos]"):
        position, half_size, euler = (
            np.array(geom.get(key, "0 0 0").split(), float) for key in ("pos", "size", "euler")
        )
        x, y = position[:2] + rng.uniform(-MAX_MISPLACEMENT, MAX_MISPLACEMENT, 2)
        sides.append(box_sides(x, y, math.radians(euler[2]), half_size.tolist(), 2 * half_size[2]))
    return np.concatenate(sides)


def cast_rays(sides: Floats, x: Floats, y: Floats, angles: Floats) -> RayHits:
    """The nearest wall along each horizontal ray. ``x`` and ``y`` are scalars or one per ray."""
    # Every wall is intersected with every ray, in arrays (walls, rays) of float32 for speed.
    start_x, start_y, extent_x, extent_y, _ = sides.astype(np.float32).T[:, :, None]
    cos = np.cos(angles, dtype=np.float32)
    sin = np.sin(angles, dtype=np.float32)
    to_start_x = start_x - x.astype(np.float32)
    to_start_y = start_y - y.astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        cross = cos * extent_y - sin * extent_x
        ranges = (to_start_x * extent_y - to_start_y * extent_x) / cross
        fraction = (to_start_x * sin - to_start_y * cos) / cross  # Of the way along the wall.
    ranges[~((ranges > 0) & (fraction >= 0) & (fraction <= 1))] = np.inf

    side = ranges.argmin(axis=0)
    nearest = (side, np.arange(len(angles)))
    length = np.hypot(sides[side, EXTENT_X], sides[side, EXTENT_Y])
    return RayHits(
        ranges=ranges[nearest].astype(float),
        side=side,
        along_side=np.nan_to_num(fraction[nearest]).clip(0, 1) * length,
        cos_incidence=np.abs(cross[nearest]) / length,
    )

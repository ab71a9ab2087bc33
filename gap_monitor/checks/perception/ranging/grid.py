"""The grid of angles on which a range sensor's returns are laid out."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints

#: Equal sectors of azimuth, the first starting at -pi, by which errors are located and reported.
SECTORS = 12
#: A grid that lacks up to this many columns still counts as a full circle, because scanners often
#: leave out the last ray.
MAX_MISSING_COLUMNS = 1.5


class AngularGrid(NamedTuple):
    """Cells by elevation and azimuth, in the sensor's frame with x forward and z up.

    Rows are centred on the horizon. An array over the cells is flat, row by row.
    """

    rows: int
    columns: int
    first_azimuth: float  # rad, of column 0.
    step: float  # rad between columns, and between rows.

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def is_planar(self) -> bool:
        """Whether the grid has a single row, as a 2D scan does."""
        return self.rows == 1

    @property
    def is_full_circle(self) -> bool:
        return (self.columns + MAX_MISSING_COLUMNS) * self.step > math.tau

    @property
    def azimuths(self) -> Floats:
        """The azimuth of each cell, in rad from -pi to pi."""
        unwrapped = self.first_azimuth + self.step * np.arange(self.columns)
        return np.tile((unwrapped + math.pi) % math.tau - math.pi, self.rows)

    def cells_towards(self, points: Floats, yaw_offsets: Floats | float = 0.0) -> Ints:
        """The cell that looks towards each of (n, 3) points; -1 for none.

        ``yaw_offsets`` has the rad by which the sensor had turned left, for each point.
        """
        x, y, z = points.T
        from_edge = np.arctan2(y, x) - yaw_offsets - self.first_azimuth + self.step / 2
        columns = (from_edge % math.tau / self.step).astype(int)
        if self.is_planar:
            rows = np.zeros_like(columns)
        else:
            elevations = np.arctan2(z, np.hypot(x, y))
            rows = np.rint(elevations / self.step + (self.rows - 1) / 2).astype(int)
        is_inside = (columns < self.columns) & (rows >= 0) & (rows < self.rows)
        return np.where(is_inside, rows * self.columns + columns, -1)

    def azimuth_span(self, cells: Flags) -> tuple[float, float]:
        """The start and the anticlockwise width, in rad, of the shortest arc with these cells."""
        azimuths = np.unique(self.azimuths[cells])
        gaps = np.diff(azimuths, append=azimuths[0] + math.tau)
        start = azimuths[(gaps.argmax() + 1) % len(azimuths)]
        return float(start), float(math.tau - gaps.max())


#: For point clouds, which come with no grid: the whole sphere in cells of 2.5 degrees.
CLOUD_GRID = AngularGrid(rows=73, columns=144, first_azimuth=-math.pi, step=math.tau / 144)


@lru_cache(maxsize=32)
def cell_directions(grid: AngularGrid) -> Floats:
    """Unit vectors through the cells' centres, (cells, 3). The array is shared: copy to change."""
    elevations = np.repeat(grid.step * (np.arange(grid.rows) - (grid.rows - 1) / 2), grid.columns)
    azimuths = grid.azimuths
    level = np.cos(elevations)
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])


def sectors_of(azimuths: Floats) -> Ints:
    return ((azimuths + math.pi) * (SECTORS / math.tau)).astype(np.int64) % SECTORS


def describe_arc(start: float, width: float) -> str:
    """Describe an arc given in rad for an alert's text, such as "from -20 to 15 degrees"."""
    first, last = ((math.degrees(angle) + 180) % 360 - 180 for angle in (start, start + width))
    return f"from {first:.0f} to {last:.0f} degrees"

"""The compiled loop that casts rays over an occupancy grid."""

import math

import numpy as np
from numpy.typing import NDArray

from gap_monitor.utils.jit import Floats, Ints, kernel

# What a cell of the grid holds.
FREE = 0
OCCUPIED = 1
UNKNOWN = 2


@kernel("void(u1[:, :], f8, f8, f8[:, :], f8, f8[:], i8[:, :])")
def trace_rays(
    cells: NDArray[np.uint8],
    x: float,
    y: float,
    directions: Floats,
    max_length: float,
    lengths: Floats,
    hit_cells: Ints,
) -> None:
    """Follow rays from (x, y) to the first cell that is not free. Lengths are in cells.

    The traversal is that of Amanatides and Woo (1987).

    Args:
        cells: (height, width). The cell in which the rays start counts as free.
        directions: (rays, 2 or more), of which x and y are used.
        lengths: Output, (rays,). inf for no hit within ``max_length``, and NaN for a ray that
            reaches an unknown cell or leaves the grid.
        hit_cells: Output, (rays, 2): the column and the row of the cell that stopped each ray.
    """
    height, width = cells.shape
    for ray in range(len(directions)):
        dx, dy = directions[ray, 0], directions[ray, 1]
        column, row = math.floor(x), math.floor(y)
        # The lengths at which the ray enters the next column and the next row.
        next_column_at = (column + (1 if dx > 0 else 0) - x) / dx if dx else np.inf
        next_row_at = (row + (1 if dy > 0 else 0) - y) / dy if dy else np.inf
        travelled = 0.0
        lengths[ray] = np.inf
        while travelled <= max_length:
            if not (0 <= column < width and 0 <= row < height):
                lengths[ray] = np.nan
                break
            if cells[row, column] != FREE and travelled > 0:
                lengths[ray] = travelled if cells[row, column] == OCCUPIED else np.nan
                hit_cells[ray, 0] = column
                hit_cells[ray, 1] = row
                break
            if next_column_at < next_row_at:
                travelled = next_column_at
                next_column_at += abs(1 / dx)
                column += 1 if dx > 0 else -1
            else:
                travelled = next_row_at
                next_row_at += abs(1 / dy)
                row += 1 if dy > 0 else -1

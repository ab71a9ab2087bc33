"""Finding the agents near a point by a spatial hash, so that a crowd's cost grows linearly."""

import math

import numpy as np

from gap_monitor.twin.agents.scene import X, Y
from gap_monitor.utils.jit import Flags, Floats, Ints, inner_kernel

_CELL_X, _CELL_Y, _NEXT, _FIRST = range(4)
_NONE = -1


@inner_kernel
def _bucket(cell_x: int, cell_y: int, buckets: int) -> int:
    return (cell_x * 73_856_093 + cell_y * 19_349_663) % buckets


@inner_kernel
def build_grid(rows: Floats, is_listed: Flags, cell: float) -> Ints:
    """(rows + 1, 4): a linked list of the listed ``rows`` for each hash of a cell of that size."""
    grid = np.full((len(rows) + 1, 4), _NONE)
    for row in range(len(rows)):
        if is_listed[row]:
            cell_x, cell_y = math.floor(rows[row, X] / cell), math.floor(rows[row, Y] / cell)
            bucket = _bucket(cell_x, cell_y, len(grid))
            grid[row, _CELL_X], grid[row, _CELL_Y] = cell_x, cell_y
            grid[row, _NEXT], grid[bucket, _FIRST] = grid[bucket, _FIRST], row
    return grid


@inner_kernel
def find_near(grid: Ints, cell: float, x: float, y: float, found: Ints) -> int:
    """Put all rows within ``cell`` of a point, and some beyond, in ``found``. Returns how many."""
    count, middle_x, middle_y = 0, math.floor(x / cell), math.floor(y / cell)
    for cell_x in range(middle_x - 1, middle_x + 2):
        for cell_y in range(middle_y - 1, middle_y + 2):
            row = grid[_bucket(cell_x, cell_y, len(grid)), _FIRST]
            while row != _NONE:
                if grid[row, _CELL_X] == cell_x and grid[row, _CELL_Y] == cell_y:
                    found[count] = row
                    count += 1
                row = grid[row, _NEXT]
    return count

"""The loops over rays."""

import math

import numpy as np
from numpy.typing import NDArray

from gap_monitor.utils.jit import Flags, Floats, Ints, kernel

FREE, OCCUPIED, UNKNOWN = 0, 1, 2


@kernel("void(u1[:, :], f8, f8, f8[:, :], f8, f8[:], i8[:, :])")
def trace(
    cells: NDArray[np.uint8],
    x: float,
    y: float,
    directions: Floats,
    most: float,
    lengths: Floats,
    hits: Ints,
) -> None:
    """Follow rays over a map, in units of its cells. Gives the length to the first occupied one,
    inf for none within ``most``, or NaN for unknown ground; and that cell's column and row.
    """
    height, width = cells.shape
    for i in range(len(directions)):
        dx, dy = directions[i, 0], directions[i, 1]
        column, row, gone = math.floor(x), math.floor(y), 0.0
        across = (column + (dx > 0) - x) / dx if dx else np.inf
        along = (row + (dy > 0) - y) / dy if dy else np.inf
        lengths[i] = np.inf
        while gone <= most:
            if not (0 <= column < width and 0 <= row < height):
                lengths[i] = np.nan
                break
            if cells[row, column] != FREE and gone > 0:
                lengths[i] = gone if cells[row, column] == OCCUPIED else np.nan
                hits[i, 0], hits[i, 1] = column, row
                break
            if across < along:
                gone, across, column = across, across + abs(1 / dx), column + (1 if dx > 0 else -1)
            else:
                gone, along, row = along, along + abs(1 / dy), row + (1 if dy > 0 else -1)


@kernel("void(f8[:, :], f8[:], f8[:, :], f8[:, :, :], f8[:, :], b1[:])")
def within_boxes(
    directions: Floats, ranges: Floats, middles: Floats, axes: Floats, halves: Floats, own: Flags
) -> None:
    """Mark the rays from the origin that end in a box, or that cross one and never return.

    A box around the origin, such as the sensor's housing, only takes those that end in it.
    """
    for b in range(len(middles)):
        for i in range(len(directions)):
            enter, leave = -np.inf, np.inf
            for k in range(3):
                speed = middle = 0.0
                for j in range(3):
                    speed += directions[i, j] * axes[b, j, k]
                    middle += middles[b, j] * axes[b, j, k]
                speed = speed or 1e-12
                one, other = (middle - halves[b, k]) / speed, (middle + halves[b, k]) / speed
                enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
            if enter <= leave and leave > 0:
                own[i] |= (ranges[i] > 0 and enter <= ranges[i] <= leave) or (
                    enter > 0 and (ranges[i] == np.inf or ranges[i] == 0)
                )


@kernel("void(f8[:, :], f8, i8, b1[:, :])")
def bracketed(ranges: Floats, step: float, reach: int, inside: Flags) -> None:
    """Mark the cells that have one surface on both sides: the nearest returns to the left and
    right, at most ``reach`` columns apart, at ranges that one slope could join.
    """
    rows, columns = ranges.shape
    for row in range(rows):
        for i in range(columns):
            left, right = i - 1, i + 1
            while left >= 0 and right - left <= reach and ranges[row, left] == np.inf:
                left -= 1
            while right < columns and right - left <= reach and ranges[row, right] == np.inf:
                right += 1
            inside[row, i] = False
            if left >= 0 and right < columns and right - left <= reach:
                near = min(ranges[row, left], ranges[row, right])
                slack = 0.1 + 2.5 * near * step * (right - left)
                inside[row, i] = near > 0 and abs(ranges[row, left] - ranges[row, right]) < slack

"""The compiled loops over a sweep's rays. Ranges are as in ``Sweep.ranges``."""

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, kernel

#: m by which two returns of one surface may differ through noise and roughness.
SURFACE_TOLERANCE = 0.1
#: The change in depth per m across that one surface may add to ``SURFACE_TOLERANCE``. 2.5 is an
#: angle of incidence of 68 degrees.
MAX_SURFACE_SLOPE = 2.5


@kernel("void(f8[:, :], f8[:], f8[:, :], f8[:, :, :], f8[:, :], b1[:])")
def mask_rays_in_boxes(
    directions: Floats,
    ranges: Floats,
    centres: Floats,
    axes: Floats,
    half_sizes: Floats,
    masked: Flags,
) -> None:
    """Set ``masked`` for rays from the origin that end in a box, or cross one and give no range.

    A box around the origin, such as the sensor's housing, only masks the rays that end in it. The
    boxes are an ``OrientedBoxes``, and the intersection is by the slab method.
    """
    for box in range(len(centres)):
        for ray in range(len(directions)):
            enters_at = -np.inf
            leaves_at = np.inf
            for axis in range(3):
                # The ray's direction and the box's centre, along this axis of the box.
                direction = 0.0
                centre = 0.0
                for i in range(3):
                    direction += directions[ray, i] * axes[box, i, axis]
                    centre += centres[box, i] * axes[box, i, axis]
                if direction == 0:
                    direction = 1e-12
                low_face_at = (centre - half_sizes[box, axis]) / direction
                high_face_at = (centre + half_sizes[box, axis]) / direction
                enters_at = max(enters_at, min(low_face_at, high_face_at))
                leaves_at = min(leaves_at, max(low_face_at, high_face_at))
            if enters_at <= leaves_at and leaves_at > 0:
                ends_inside = ranges[ray] > 0 and enters_at <= ranges[ray] <= leaves_at
                has_no_range = ranges[ray] == np.inf or ranges[ray] == 0
                if ends_inside or (enters_at > 0 and has_no_range):
                    masked[ray] = True


@kernel("void(f8[:, :], f8, i8, b1[:, :])")
def mark_bracketed(ranges: Floats, step: float, max_span: int, bracketed: Flags) -> None:
    """Fill ``bracketed`` with whether each cell has one surface on both sides.

    That is so if the nearest returns to its left and right are at most ``max_span`` columns apart,
    at ranges that one surface could join. Arrays are (rows, columns), ``step`` rad apart.
    """
    rows, columns = ranges.shape
    for row in range(rows):
        for column in range(columns):
            left = column - 1
            right = column + 1
            while left >= 0 and right - left <= max_span and ranges[row, left] == np.inf:
                left -= 1
            while right < columns and right - left <= max_span and ranges[row, right] == np.inf:
                right += 1
            bracketed[row, column] = False
            if left >= 0 and right < columns and right - left <= max_span:
                nearer = min(ranges[row, left], ranges[row, right])
                tolerance = SURFACE_TOLERANCE + MAX_SURFACE_SLOPE * nearer * step * (right - left)
                difference = abs(ranges[row, left] - ranges[row, right])
                bracketed[row, column] = nearer > 0 and difference < tolerance

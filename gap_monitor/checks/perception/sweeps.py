"""Scans, clouds and depth images as one thing: ranges on a grid of angles."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.perception.decoding import depths_of
from gap_monitor.config.perception import RangeSensor
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.utils.jit import Floats, Ints

TURN = 2 * math.pi
#: Beyond these, rays and points are thinned.
MOST_RAYS, MOST_POINTS = 1440, 60_000
CLOUD_RANGE, DEPTH_RANGE = 30.0, 6.0  # m
DEPTH_COLUMNS = 56
#: Columns are x, y and z of a body's axes, in optical ones.
OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
_POINT_CODES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
_TIME_FIELDS = ("time", "t", "timestamp", "offset_time")


class Grid(NamedTuple):
    """Cells by elevation and azimuth, in the sensor's frame with x forward and z up."""

    rows: int
    columns: int
    first: float  # rad. The azimuth of column 0.
    step: float  # rad between columns, and between rows.

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def is_round(self) -> bool:
        return (self.columns + 1.5) * self.step > TURN

    @property
    def azimuths(self) -> Floats:
        """Of each cell, from -pi to pi."""
        own = (self.first + self.step * np.arange(self.columns) + math.pi) % TURN - math.pi
        return np.tile(own, self.rows)

    def cells(self, points: Floats, smear: Floats | float = 0.0) -> Ints:
        """The cell that looks towards each point; -1 for none."""
        x, y, z = points.T
        column = (
            (np.arctan2(y, x) - smear - self.first + self.step / 2) % TURN / self.step
        ).astype(int)
        row = np.rint(np.arctan2(z, np.hypot(x, y)) / self.step + (self.rows - 1) / 2).astype(int)
        row *= self.rows > 1
        inside = (column < self.columns) & (row >= 0) & (row < self.rows)
        return np.where(inside, row * self.columns + column, -1)


CLOUD_GRID = Grid(73, 144, -math.pi, TURN / 144)


class Sweep(NamedTuple):
    """Arrays have one entry for each cell."""

    grid: Grid
    directions: Floats
    ranges: Floats  # inf for no return, and 0 for one that was too close to measure.
    counts: Floats  # Returns in the cell; NaN where the sensor has no ray.
    delays: Floats  # s after the stamp.
    max_range: float
    optical: bool = False  # Whether the message's frame has optical axes.


@lru_cache(maxsize=32)
def centres(grid: Grid) -> Floats:
    up = np.repeat(grid.step * (np.arange(grid.rows) - (grid.rows - 1) / 2), grid.columns)
    around = grid.azimuths
    return np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


def _cleaned(ranges: Floats, least: float, most: float) -> Floats:
    """REP 117: -inf is too close, and inf or NaN no return. So are 0 and the limit itself."""
    close = (ranges == -np.inf) | ((ranges > 0) & (ranges < least))
    return np.where(close, 0.0, np.where((ranges > 0) & (ranges < most), ranges, np.inf))


def of_scan(scan: Any, sensor: RangeSensor, grid: Grid | None = None) -> Sweep:
    """On ``grid``, if given, as some scanners vary their number of rays from sweep to sweep."""
    count, step = len(scan.ranges), float(scan.angle_increment)
    if count < 8 or not (0 < abs(step) * (count - 2) < 1.01 * TURN and abs(scan.angle_min) < 100):
        raise BadMessageError(f"a scan of {count} rays, {step:.3g} rad apart")
    if grid is None or grid.rows > 1:
        stride = -(-count // MOST_RAYS)
        first = scan.angle_min + min(0.0, step * (count - 1))
        grid = Grid(1, -(-count // stride), first, abs(step) * stride)
    places = (grid.first + grid.step * np.arange(grid.columns) - scan.angle_min) / step
    places = np.where(
        (places < -0.5) | (places >= count - 0.5), (places + 0.5) % (TURN / abs(step)) - 0.5, places
    )
    rays = np.rint(places).astype(int)
    absent, rays = rays >= count, rays.clip(0, count - 1)
    angles = scan.angle_min + step * rays
    directions = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(grid.size)])
    most = min(scan.range_max if 0 < scan.range_max < 1e4 else 1e4, sensor.max_range or 1e4)
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        ranges = _cleaned(
            scan.ranges[rays].astype(float), max(sensor.min_range, scan.range_min), most
        )
    delays = rays * (scan.time_increment if abs(scan.time_increment) * count < 1 else 0.0)
    ranges[absent] = np.inf
    return Sweep(
        grid, directions, ranges, np.where(absent, np.nan, np.isfinite(ranges)), delays, most
    )


def of_cloud(cloud: Any, sensor: RangeSensor, stamp: float) -> Sweep:
    """Each cell keeps one of its points, and the number of them."""
    fields = {own.name: own for own in cloud.fields if own.datatype in _POINT_CODES}
    stride = (cloud.width * cloud.height // MOST_POINTS + 1) | 1

    def values(name: str) -> Floats:
        kind = (">" if cloud.is_bigendian else "<") + _POINT_CODES[fields[name].datatype]
        row_step = max(cloud.row_step, cloud.width * cloud.point_step)
        shape, steps = (cloud.height, cloud.width), (row_step, cloud.point_step)
        if not cloud.width * cloud.height:
            return np.zeros(0)
        if not cloud.point_step:
            raise ValueError
        own: NDArray[np.generic] = np.ndarray(shape, kind, cloud.data, fields[name].offset, steps)
        return np.array(own.reshape(-1)[::stride], float)

    try:
        with np.errstate(all="ignore"):
            points = np.column_stack([values(axis) for axis in "xyz"])
            timed = [name for name in _TIME_FIELDS if name in fields]
            delays = _in_seconds(values(timed[0]), stamp) if timed else np.zeros(len(points))
            lengths = np.linalg.norm(points, axis=1)
    except (KeyError, ValueError, TypeError):
        raise BadMessageError("a cloud without x, y and z, or with too few bytes") from None
    optical, most = "optical" in cloud.header.frame_id, sensor.max_range or CLOUD_RANGE
    kept = np.flatnonzero((lengths > max(sensor.min_range, 1e-3)) & (lengths < most))
    points = points[kept] @ OPTICAL if optical else points[kept]
    grid = CLOUD_GRID
    cells = grid.cells(points) % grid.size
    directions, ranges, late = centres(grid).copy(), np.full(grid.size, np.inf), np.zeros(grid.size)
    directions[cells] = points / lengths[kept, None]
    ranges[cells], late[cells] = lengths[kept], delays[kept]
    counts = stride * np.bincount(cells, minlength=grid.size).astype(float)
    return Sweep(grid, directions, ranges, counts, late, most, optical)


def _in_seconds(times: Floats, stamp: float) -> Floats:
    """Drivers give s or ns, since the stamp or since the epoch."""
    for own in (times, times / 1e9, times - stamp, times / 1e9 - stamp):
        if np.abs(own).max(initial=0) < 0.5:
            return own
    return np.zeros(len(times))


@lru_cache(maxsize=16)
def _pixels(height: int, width: int, lens: tuple[float, ...]) -> tuple[Grid, Ints, Ints, Floats]:
    """The row and column that each cell takes, or -1, and the point there at a depth of 1."""
    fx, fy, cx, cy = lens
    wide, high = math.atan(width / 2 / fx), math.atan(height / 2 / fy)
    step = 2 * max(wide, high) / DEPTH_COLUMNS
    columns, rows = (max(4, round(2 * half / step)) for half in (wide, high))
    grid = Grid(rows, columns, -step * (columns - 1) / 2, step)
    x, y, z = centres(grid).T
    u, v = np.rint(cx - fx * y / x).astype(int), np.rint(cy - fy * z / x).astype(int)
    points = np.column_stack([np.ones(grid.size), (cx - u) / fx, (cy - v) / fy])
    outside = (u < 0) | (u >= width) | (v < 0) | (v >= height)
    return grid, np.where(outside, -1, v), np.where(outside, -1, u), points


def of_depth(image: Any, sensor: RangeSensor, info: Any) -> Sweep:
    depths, unit = depths_of(image)
    height, width = depths.shape
    if sensor.fov:
        focal = width / 2 / math.tan(sensor.fov / 2)
        lens = focal, focal, (width - 1) / 2, (height - 1) / 2
    else:
        across, down = width / (info.width or width), height / (info.height or height)
        lens = tuple((info.k[[0, 4, 2, 5]] * [across, down, across, down]).tolist())
    if not (min(lens[:2]) > width / 40 and np.abs(lens).sum() < 1e6):
        raise BadMessageError("a CameraInfo with no focal length; set fov in the config")
    grid, v, u, points = _pixels(height, width, lens)
    most, lengths = sensor.max_range or DEPTH_RANGE, np.linalg.norm(points, axis=1)
    with np.errstate(invalid="ignore"):
        ranges = _cleaned(depths[v, u].astype(float) * unit * lengths, sensor.min_range, most)
    ranges[u < 0] = np.inf
    counts = np.where(u < 0, np.nan, np.isfinite(ranges))
    return Sweep(grid, points / lengths[:, None], ranges, counts, np.zeros(grid.size), most, True)

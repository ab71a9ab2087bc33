"""``Sweep``, the common form of all range data, and its decoding from scans and point clouds."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.checks.perception.ranging.grid import CLOUD_GRID, AngularGrid, cell_directions
from gap_monitor.config.perception import RangeSensorConfig
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.utils.jit import Floats, Ints

#: A scan with fewer rays cannot be judged.
MIN_SCAN_RAYS = 8
#: A scan with more rays is subsampled, which bounds the cost of a look.
MAX_SCAN_RAYS = 1440
#: rad that a scan may span: a full turn, and a little for a rounded increment.
MAX_SCAN_SPAN = 1.01 * math.tau
#: A scan whose ``angle_min`` is more than this many rad from zero is corrupt.
MAX_START_ANGLE = 100
#: The maximum range, in m, that is assumed if a scan's ``range_max`` is not sensible.
MAX_SCAN_RANGE = 1e4
#: A scan that claims to take more than this many s has a wrong ``time_increment``, which is
#: ignored.
MAX_SCAN_DURATION = 1

#: A cloud with more points is subsampled, which bounds the cost of a look.
MAX_CLOUD_POINTS = 60_000
#: The maximum range of a point cloud's sensor, in m, unless the config gives one.
DEFAULT_CLOUD_RANGE = 30.0
#: A point within this many m of the origin is no return: drivers put missing returns there.
MIN_POINT_RANGE = 1e-3
#: s from the stamp within which all points of a cloud were measured.
MAX_POINT_DELAY = 0.5

#: A rotation whose columns are the body axes (forward, left, up) in the optical frame.
BODY_IN_OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
#: NumPy's code for each ``PointField.datatype``.
_TYPE_CODES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
#: What drivers call the time of a point.
_TIME_FIELDS = ("time", "t", "timestamp", "offset_time")
_INTENSITY_FIELDS = ("intensity", "reflectivity")


class Sweep(NamedTuple):
    """One scan, cloud or depth image. Arrays have an entry for each cell of the grid."""

    grid: AngularGrid
    directions: Floats  # (cells, 3): unit vectors.
    ranges: Floats  # m. inf for no return, and 0 for one that was too close to measure.
    counts: Floats  # Returns in the cell; NaN where the sensor has no ray.
    delays: Floats  # s after the stamp.
    max_range: float  # m
    is_optical: bool = False  # Whether the message's TF frame has optical axes.
    intensities: Floats | None = None  # In the sensor's own unit; 0 where there is none.


def clean_ranges(ranges: Floats, min_range: float, max_range: float) -> Floats:
    """Turn what drivers send into ``Sweep.ranges``.

    By REP 117, -inf is too close, and inf or NaN is no return. Drivers also send 0 or the limit
    itself for no return.
    """
    is_too_close = (ranges == -np.inf) | ((ranges > 0) & (ranges < min_range))
    is_return = (ranges > 0) & (ranges < max_range)
    return np.where(is_too_close, 0.0, np.where(is_return, ranges, np.inf))


def sweep_from_scan(scan: Any, sensor: RangeSensorConfig, grid: AngularGrid | None = None) -> Sweep:
    """Convert a ``LaserScan`` to a sweep. Raises ``BadMessageError``.

    Pass the ``grid`` of earlier sweeps, as some scanners vary their number of rays.
    """
    count = len(scan.ranges)
    increment = float(scan.angle_increment)
    has_valid_span = 0 < abs(increment) * (count - 2) < MAX_SCAN_SPAN
    if not (count >= MIN_SCAN_RAYS and has_valid_span and abs(scan.angle_min) < MAX_START_ANGLE):
        raise BadMessageError(f"a scan of {count} rays, {increment:.3g} rad apart")
    if grid is None or not grid.is_planar:
        grid = _scan_grid(count, scan.angle_min, increment)
    rays = _nearest_rays(grid, count, scan.angle_min, increment)
    has_no_ray = rays >= count
    rays = rays.clip(0, count - 1)
    angles = scan.angle_min + increment * rays

    stated_range = scan.range_max if 0 < scan.range_max < MAX_SCAN_RANGE else MAX_SCAN_RANGE
    max_range = min(stated_range, sensor.max_range or MAX_SCAN_RANGE)
    min_range = max(sensor.min_range, scan.range_min)
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        ranges = clean_ranges(scan.ranges[rays].astype(float), min_range, max_range)
    ranges[has_no_ray] = np.inf
    has_valid_timing = abs(scan.time_increment) * count < MAX_SCAN_DURATION
    return Sweep(
        grid=grid,
        directions=np.column_stack([np.cos(angles), np.sin(angles), np.zeros(grid.size)]),
        ranges=ranges,
        counts=np.where(has_no_ray, np.nan, np.isfinite(ranges)),
        delays=rays * (scan.time_increment if has_valid_timing else 0.0),
        max_range=max_range,
        intensities=_finite(scan.intensities[rays]) if len(scan.intensities) == count else None,
    )


def _finite(values: NDArray[Any]) -> Floats:
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        return np.asarray(np.nan_to_num(values.astype(float), posinf=0.0, neginf=0.0))


def _scan_grid(count: int, angle_min: float, increment: float) -> AngularGrid:
    """The one-row grid for a scan. It runs anticlockwise, whichever way the scan does."""
    stride = math.ceil(count / MAX_SCAN_RAYS)
    return AngularGrid(
        rows=1,
        columns=math.ceil(count / stride),
        first_azimuth=angle_min + min(0.0, increment * (count - 1)),
        step=abs(increment) * stride,
    )


def _nearest_rays(grid: AngularGrid, count: int, angle_min: float, increment: float) -> Ints:
    """The index of the scan's ray for each column; ``count`` or more where it has none."""
    indices = (grid.first_azimuth + grid.step * np.arange(grid.columns) - angle_min) / increment
    is_outside = (indices < -0.5) | (indices >= count - 0.5)
    wrapped = (indices + 0.5) % (math.tau / abs(increment)) - 0.5
    rays: Ints = np.rint(np.where(is_outside, wrapped, indices)).astype(int)
    return rays


def sweep_from_cloud(cloud: Any, sensor: RangeSensorConfig, stamp: float) -> Sweep:
    """Convert a ``PointCloud2`` stamped at ``stamp`` s to a sweep. Raises ``BadMessageError``.

    Each cell keeps one of its points, and the number of them.
    """
    # An odd stride reaches every ring of a LiDAR, whose number is a power of two as a rule.
    stride = (cloud.width * cloud.height // MAX_CLOUD_POINTS + 1) | 1
    try:
        with np.errstate(all="ignore"):
            points, point_delays, intensities = _read_points(cloud, stride, stamp)
            distances = np.linalg.norm(points, axis=1)
    except (KeyError, ValueError, TypeError):
        raise BadMessageError("a cloud without x, y and z, or with too few bytes") from None
    max_range = sensor.max_range or DEFAULT_CLOUD_RANGE
    in_range = (distances > max(sensor.min_range, MIN_POINT_RANGE)) & (distances < max_range)
    is_optical = "optical" in cloud.header.frame_id
    points = points[in_range] @ BODY_IN_OPTICAL if is_optical else points[in_range]

    grid = CLOUD_GRID
    cells = grid.cells_towards(points) % grid.size
    sweep = Sweep(
        grid=grid,
        directions=cell_directions(grid).copy(),
        ranges=np.full(grid.size, np.inf),
        counts=stride * np.bincount(cells, minlength=grid.size).astype(float),
        delays=np.zeros(grid.size),
        max_range=max_range,
        is_optical=is_optical,
        intensities=None if intensities is None else np.zeros(grid.size),
    )
    sweep.directions[cells] = points / distances[in_range, None]
    sweep.ranges[cells] = distances[in_range]
    sweep.delays[cells] = point_delays[in_range]
    if sweep.intensities is not None and intensities is not None:
        sweep.intensities[cells] = _finite(intensities[in_range])
    return sweep


def _read_points(cloud: Any, stride: int, stamp: float) -> tuple[Floats, Floats, Floats | None]:
    """Every ``stride``-th point, as (n, 3), its time after the stamp in s, and its intensity."""
    fields = {field.name: field for field in cloud.fields if field.datatype in _TYPE_CODES}

    def first_of(names: tuple[str, ...]) -> Floats | None:
        return next((_read_field(cloud, fields[n], stride) for n in names if n in fields), None)

    points = np.column_stack([_read_field(cloud, fields[axis], stride) for axis in "xyz"])
    times = first_of(_TIME_FIELDS)
    delays = np.zeros(len(points)) if times is None else _delays_from_times(times, stamp)
    return points, delays, first_of(_INTENSITY_FIELDS)


def _read_field(cloud: Any, field: Any, stride: int) -> Floats:
    """One field of every ``stride``-th point. Raises ValueError or TypeError on too few bytes."""
    if not cloud.width * cloud.height:
        return np.zeros(0)
    if not cloud.point_step:
        raise ValueError("points of no size")
    values: NDArray[np.generic] = np.ndarray(
        shape=(cloud.height, cloud.width),
        dtype=(">" if cloud.is_bigendian else "<") + _TYPE_CODES[field.datatype],
        buffer=cloud.data,
        offset=field.offset,
        strides=(max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step),
    )
    return np.array(values.reshape(-1)[::stride], float)


def _delays_from_times(times: Floats, stamp: float) -> Floats:
    """Convert the points' times to s after the stamp.

    Drivers give s or ns, since the stamp or since the epoch. The result is zeros if none of these
    fits.
    """
    for delays in (times, times / 1e9, times - stamp, times / 1e9 - stamp):
        if np.abs(delays).max(initial=0) < MAX_POINT_DELAY:
            return delays
    return np.zeros(len(times))

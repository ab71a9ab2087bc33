"""Depth images as sweeps, by the pinhole model."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.messages import image_array
from gap_monitor.checks.perception.ranging.grid import AngularGrid, cell_directions
from gap_monitor.checks.perception.ranging.sweeps import Sweep, clean_ranges
from gap_monitor.config.perception import RangeSensorConfig
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.utils.jit import Floats, Ints

#: The maximum range of a depth camera, in m, unless the config gives one.
DEFAULT_DEPTH_RANGE = 6.0
#: Cells across the wider field of view. Each reads one pixel, which bounds the cost of a look.
CELLS_ACROSS = 56
#: Cells across the narrower field of view, at least.
MIN_CELLS_ACROSS = 4
#: The largest image width over focal length. More would be a view of over 174 degrees, which means
#: that the camera is not calibrated.
MAX_WIDTH_OVER_FOCAL_LENGTH = 40
#: Intrinsics whose absolute values sum to more than this many pixels are corrupt.
MAX_INTRINSICS_SUM = 1e6

#: For each encoding, NumPy's type code and the m in one unit (REP 118).
_ENCODINGS = {"16UC1": ("u2", 1e-3), "MONO16": ("u2", 1e-3), "32FC1": ("f4", 1.0)}


class Intrinsics(NamedTuple):
    """The focal lengths and the principal point, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


class CameraCalibration(NamedTuple):
    """What is used of a ``CameraInfo``."""

    width: int  # Of the image that was calibrated; 0 if not given.
    height: int
    intrinsics: Intrinsics

    @classmethod
    def from_message(cls, info: Any) -> "CameraCalibration":
        (fx, _, cx), (_, fy, cy), _ = info.k.reshape(3, 3).tolist()
        return cls(info.width, info.height, Intrinsics(fx, fy, cx, cy))

    def scaled_to(self, width: int, height: int) -> Intrinsics:
        """The intrinsics for an image of this size, which may differ from the calibrated size."""
        scale_x = width / (self.width or width)
        scale_y = height / (self.height or height)
        fx, fy, cx, cy = self.intrinsics
        return Intrinsics(fx * scale_x, fy * scale_y, cx * scale_x, cy * scale_y)


class _PixelSampling(NamedTuple):
    """The pixel that each cell of a grid reads."""

    grid: AngularGrid
    rows: Ints  # -1 for a cell outside the image.
    columns: Ints  # -1 for a cell outside the image.
    unit_depth_points: Floats  # (cells, 3): what each pixel sees at a depth of 1, with x forward.


def sweep_from_depth(
    image: Any, sensor: RangeSensorConfig, calibration: CameraCalibration | None
) -> Sweep:
    """Convert a depth ``Image`` to a sweep, using ``sensor.fov`` or else the calibration.

    Raises ``BadMessageError``.
    """
    if not sensor.fov and calibration is None:
        raise BadMessageError(f"depth, but nothing came on {sensor.info_topic}. Set info or fov")
    if image.encoding.upper() not in _ENCODINGS:
        raise BadMessageError(f"depth as {image.encoding[:40]!r}, which is no 16UC1 or 32FC1")
    type_code, metres_per_unit = _ENCODINGS[image.encoding.upper()]
    depths = image_array(image, type_code, 1)[..., 0]
    height, width = depths.shape
    sampling = _pixel_sampling(width, height, _intrinsics(width, height, sensor.fov, calibration))

    range_per_depth = np.linalg.norm(sampling.unit_depth_points, axis=1)
    max_range = sensor.max_range or DEFAULT_DEPTH_RANGE
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        metres = depths[sampling.rows, sampling.columns].astype(float) * metres_per_unit
        ranges = clean_ranges(metres * range_per_depth, sensor.min_range, max_range)
    has_no_pixel = sampling.columns < 0
    ranges[has_no_pixel] = np.inf
    return Sweep(
        grid=sampling.grid,
        directions=sampling.unit_depth_points / range_per_depth[:, None],
        ranges=ranges,
        counts=np.where(has_no_pixel, np.nan, np.isfinite(ranges)),
        delays=np.zeros(sampling.grid.size),
        max_range=max_range,
        is_optical=True,
    )


def _intrinsics(
    width: int, height: int, fov: float | None, calibration: CameraCalibration | None
) -> Intrinsics:
    if fov:
        focal_length = width / 2 / math.tan(fov / 2)
        intrinsics = Intrinsics(focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)
    else:
        assert calibration is not None
        intrinsics = calibration.scaled_to(width, height)
    has_focal_length = min(intrinsics.fx, intrinsics.fy) > width / MAX_WIDTH_OVER_FOCAL_LENGTH
    if not (has_focal_length and np.abs(intrinsics).sum() < MAX_INTRINSICS_SUM):
        raise BadMessageError("a CameraInfo with no focal length; set fov in the config")
    return intrinsics


@lru_cache(maxsize=16)
def _pixel_sampling(width: int, height: int, intrinsics: Intrinsics) -> _PixelSampling:
    fx, fy, cx, cy = intrinsics
    horizontal_fov = 2 * math.atan(width / 2 / fx)
    vertical_fov = 2 * math.atan(height / 2 / fy)
    step = max(horizontal_fov, vertical_fov) / CELLS_ACROSS
    columns = max(MIN_CELLS_ACROSS, round(horizontal_fov / step))
    rows = max(MIN_CELLS_ACROSS, round(vertical_fov / step))
    grid = AngularGrid(rows, columns, first_azimuth=-step * (columns - 1) / 2, step=step)

    forward, left, up = cell_directions(grid).T
    u = np.rint(cx - fx * left / forward).astype(int)
    v = np.rint(cy - fy * up / forward).astype(int)
    is_outside = (u < 0) | (u >= width) | (v < 0) | (v >= height)
    return _PixelSampling(
        grid=grid,
        rows=np.where(is_outside, -1, v),
        columns=np.where(is_outside, -1, u),
        unit_depth_points=np.column_stack([np.ones(grid.size), (cx - u) / fx, (cy - v) / fy]),
    )

"""A sweep as if it had been taken in an instant, from a known pose, without the robot in it."""

import math
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.common.geometry import (
    rotate_by_fractions,
    rotation_vector,
    row_norms,
)
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.checks.perception.common.transforms import Attachment
from gap_monitor.checks.perception.ranging.grid import AngularGrid, sectors_of
from gap_monitor.checks.perception.ranging.kernels import mask_rays_in_boxes
from gap_monitor.checks.perception.ranging.sweeps import Sweep
from gap_monitor.config.perception import RangeSensorConfig
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.pose import Pose
from gap_monitor.utils.jit import Flags, Floats, Ints


class PosedSweep(NamedTuple):
    """A deskewed sweep with the sensor's pose. Arrays have an entry for each cell.

    The rays are in the sensor's frame at the middle of the sweep.
    """

    grid: AngularGrid
    directions: Floats  # (cells, 3)
    ranges: Floats  # As ``Sweep.ranges``.
    counts: Floats  # As ``Sweep.counts``.
    intensities: Floats | None  # As ``Sweep.intensities``.
    max_range: float  # m
    yaw_offsets: Floats  # For each ray, the sensor's yaw relative to mid-sweep, in rad.
    masked: Flags  # Cells that are not judged: on the robot itself, ignored, or without a ray.
    sectors: Ints
    pose_in_world: Pose  # Of the sensor, in the frame in which the robot's pose is measured.
    pose_in_scene: Pose  # The sensor's pose in the scene by localization, which may be off.
    pose_for_markers: Pose


class _Rays(NamedTuple):
    directions: Floats
    ranges: Floats
    yaw_offsets: Floats


def pose_sweep(
    sweep: Sweep,
    stamp: int,
    *,
    sensor: RangeSensorConfig,
    mount: Attachment,
    poses: RobotPoses,
    world_in_scene: Pose,
) -> PosedSweep:
    """Place, mask and deskew a sweep that was stamped at ``stamp`` ns on the robot's clock."""

    def seek_sensor(delay: float) -> Pose:
        poses.seek(stamp + nanoseconds(delay))
        return poses.pose_of(mount.parent).compose(mount.pose)

    first, last = (sweep.delays.min(), sweep.delays.max()) if sensor.deskew else (0.0, 0.0)
    middle = (first + last) / 2
    ends = (seek_sensor(first), seek_sensor(last)) if last > first else None
    pose = seek_sensor(middle)  # Last, so that the masks and the markers are of this moment too.
    if ends:
        rays = _deskew(sweep, (sweep.delays - middle) / (last - first), *ends, pose)
    else:
        rays = _Rays(sweep.directions, sweep.ranges, np.zeros(sweep.grid.size))
    return PosedSweep(
        grid=sweep.grid,
        directions=rays.directions,
        ranges=rays.ranges,
        counts=sweep.counts,
        intensities=sweep.intensities,
        max_range=sweep.max_range,
        yaw_offsets=rays.yaw_offsets,
        masked=_masked_cells(sweep, sensor, poses, pose),
        sectors=sectors_of(sweep.grid.azimuths),
        pose_in_world=pose,
        pose_in_scene=world_in_scene.compose(pose),
        pose_for_markers=poses.in_marker_frame(pose),
    )


def _masked_cells(sweep: Sweep, sensor: RangeSensorConfig, poses: RobotPoses, pose: Pose) -> Flags:
    masked: Flags = np.isnan(sweep.counts)
    mask_rays_in_boxes(sweep.directions, sweep.ranges, *poses.self_filter_boxes(pose), masked)
    for start, end in sensor.ignore:
        masked |= (sweep.grid.azimuths - start) % math.tau <= (end - start) % math.tau
    return masked


def _deskew(sweep: Sweep, fractions: Floats, start: Pose, end: Pose, middle: Pose) -> _Rays:
    """Move the rays into the middle pose, taking the sensor's velocity to be constant.

    ``fractions`` has the moment of each ray, from -0.5 at the start to 0.5 at the end.
    """
    rotation = rotation_vector(start.inverse().compose(end))
    translation = (end.position - start.position) @ middle.axes
    directions = rotate_by_fractions(sweep.directions, rotation, fractions).copy()
    ranges = sweep.ranges.copy()
    has_range = np.isfinite(ranges) & (ranges > 0)
    origins = fractions[has_range, None] * translation
    points = directions[has_range] * ranges[has_range, None] + origins
    ranges[has_range] = row_norms(points)
    directions[has_range] = points / ranges[has_range, None]
    return _Rays(directions, ranges, yaw_offsets=rotation[2] * fractions)

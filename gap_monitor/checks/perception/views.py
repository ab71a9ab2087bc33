"""A sweep as if it had been taken in an instant, from a known pose."""

from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception import kernels
from gap_monitor.checks.perception.body import Body
from gap_monitor.checks.perception.geometry import lengths_of, turn_of, turned
from gap_monitor.checks.perception.sweeps import TURN, Sweep
from gap_monitor.checks.perception.tally import sectors_of
from gap_monitor.config.perception import RangeSensor
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.shapes import Pose
from gap_monitor.utils.jit import Flags, Floats, Ints


class View(NamedTuple):
    sweep: Sweep
    pose: Pose  # Of the sensor in the middle of the sweep. The rays are in this frame.
    in_scene: Pose  # Of the frame of that pose.
    shown: Pose  # That pose in the frame of markers.
    directions: Floats
    ranges: Floats
    smear: Floats  # rad that the sensor had turned left, for each cell.
    own: Flags  # Cells that meet the robot itself, or are not to be judged.
    sectors: Ints


def view_of(
    sweep: Sweep,
    stamp: int,
    sensor: RangeSensor,
    body: Body,
    mount: tuple[str, Pose],
    in_scene: Pose,
) -> View:
    def pose_at(delay: float) -> Pose:
        body.go_to(stamp + nanoseconds(delay))
        return body.pose(mount[0]).of(mount[1])

    directions, ranges, grid = sweep.directions, sweep.ranges, sweep.grid
    first, last = (sweep.delays.min(), sweep.delays.max()) if sensor.deskew else (0.0, 0.0)
    ends = [pose_at(first), pose_at(last)] if last > first else []
    pose, smear = pose_at((first + last) / 2), np.zeros(grid.size)
    own = np.isnan(sweep.counts)
    kernels.within_boxes(directions, ranges, *body.boxes(pose), own)
    azimuths = grid.azimuths
    for start, end in sensor.ignore:
        own |= (azimuths - start) % TURN <= (end - start) % TURN
    if ends:
        shares = (sweep.delays - (first + last) / 2) / (last - first)
        turn = turn_of(ends[0].inverse().of(ends[1]))
        way = (ends[1].position - ends[0].position) @ pose.axes
        directions, smear = turned(directions, turn, shares).copy(), turn[2] * shares
        met = np.isfinite(ranges) & (ranges > 0)
        points, ranges = (
            directions[met] * ranges[met, None] + shares[met, None] * way,
            ranges.copy(),
        )
        ranges[met] = lengths_of(points)
        directions[met] = points / ranges[met, None]
    return View(
        sweep,
        pose,
        in_scene,
        body.shown(pose),
        directions,
        ranges,
        smear,
        own,
        sectors_of(azimuths),
    )

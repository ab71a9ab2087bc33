"""Finding and tracking objects that the sensor sees and the scene lacks."""

import re
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.ranging.grid import AngularGrid
from gap_monitor.checks.perception.scenes.base import RayHits
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.json_types import JsonObject

#: A return must lie this many m, plus the scene's resolution, in front of the scene to be an
#: object.
MIN_CLEARANCE = 0.15
#: rad by which an edge of the scene may be misplaced, through the error of the fitted pose.
EDGE_TOLERANCE = 0.02
#: m by which neighbouring returns of one object may differ through noise and roughness.
SURFACE_TOLERANCE = 0.1
#: The change in depth per m across that one object may add to ``SURFACE_TOLERANCE``.
MAX_SURFACE_SLOPE = 3

#: The side of the ground squares used for clustering, in m. Points in the same square or in
#: touching squares belong to one object.
CLUSTER_SQUARE = 0.3
#: The most squares along a side of the clustering grid, which bounds memory. If the points spread
#: further, the squares grow.
MAX_SQUARES = 300
#: Points that an object needs, so that stray returns make none.
MIN_CLUSTER_POINTS = 4
#: A cluster narrower than this many m is taken for stray returns.
MIN_WIDTH = 0.06

#: The nearest clusters of a sweep that are tracked, which bounds the cost of a look.
MAX_TRACKED_CLUSTERS = 20
#: Sightings that a track holds.
MAX_SIGHTINGS = 30
#: Sightings that an object needs before it is reported.
MIN_SIGHTINGS = 3
#: How long a track must last before it is reported, in s. A longer time rejects more glitches, but
#: reports later.
MIN_TRACK_DURATION = 0.45
#: s for which an object may go unseen and keep its track.
TRACK_TIMEOUT = 0.7
#: m by which the visible middle of an object may jump between two sightings.
POSITION_TOLERANCE = 0.3
#: The fastest that an object may move, in m/s, on top of ``POSITION_TOLERANCE``. A higher speed
#: joins more distinct objects into one track.
MAX_SPEED = 3.0
#: Speeds below this many m/s are reported as 0, because the visible middle of a still object can
#: wander almost that fast.
MIN_SPEED = 0.5
#: s over which a speed is measured, at most.
SPEED_WINDOW = 1.2


class DetectedObject(NamedTuple):
    """An object that the sensor sees and the scene lacks. Values are rounded to two decimals."""

    position: tuple[float, ...]  # m, in the scene: x, y and z of the middle of what is seen of it.
    width: float  # m
    speed: float  # m/s; 0 unless it clearly moves.
    distance: float  # m from the sensor.

    def to_json(self) -> JsonObject:
        return self._asdict() | {"position": list(self.position)}

    def describe(self) -> str:
        text = f"{self.width:.1f} m wide at x {self.position[0]:.1f}, y {self.position[1]:.1f}"
        return f"{text}, moving at {self.speed:.1f} m/s" if self.speed else text

    @classmethod
    def described_in(cls, text: str) -> list["DetectedObject"]:
        """The objects that ``describe`` gave in an alert's text. Their height is NaN."""
        return [
            cls((float(x), float(y), np.nan), float(width), speed=0.0, distance=np.nan)
            for width, x, y in re.findall(r"(\d+\.\d) m wide at x (-?\d+\.\d), y (-?\d+\.\d)", text)
        ]


class _Sighting(NamedTuple):
    time: float  # s
    detected: DetectedObject


_Track = deque[_Sighting]


def returns_in_front(
    grid: AngularGrid, hits: RayHits, ranges: Floats, depths_behind: Floats, resolution: float
) -> Flags:
    """The returns that are nearer than anything that the scene has in about their direction."""
    neighbourhood = 2 * max(1, round(EDGE_TOLERANCE / grid.step)) + 1
    # Nothing counts as being in front of an unknown part of the scene.
    expected = np.where(np.isnan(hits.ranges), 0.0, hits.ranges).reshape(grid.rows, -1)
    mode = "wrap" if grid.is_full_circle else "nearest"
    nearest = ndimage.minimum_filter(expected, neighbourhood, mode=mode).ravel()
    clearance = MIN_CLEARANCE + resolution
    is_in_front = (ranges < nearest - clearance) & ~(depths_behind > -clearance)
    # Dust and rain return single rays, so each needs a neighbour at about its range.
    candidates = np.where(is_in_front, ranges, np.nan)
    tolerance = SURFACE_TOLERANCE + MAX_SURFACE_SLOPE * grid.step * candidates[1:]
    joins_next = np.abs(np.diff(candidates)) < tolerance
    has_neighbour: Flags = np.append(joins_next, False) | np.append(False, joins_next)
    return has_neighbour


class ObjectTracker:
    """Clusters points, and joins the clusters over time by nearest-neighbour association."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []

    def step(self, time: float, points: Floats, sensor_position: Floats) -> list[DetectedObject]:
        """Take (n, 3) points in the scene. Returns the objects that have lasted, nearest first."""
        self._tracks = [
            track for track in self._tracks if 0 <= time - track[-1].time <= TRACK_TIMEOUT
        ]
        clusters = _nearest_first(_find_clusters(points, sensor_position))
        for cluster in clusters[:MAX_TRACKED_CLUSTERS]:
            self._track_for(time, cluster).append(_Sighting(time, cluster))
        return _nearest_first([_with_speed(track) for track in self._tracks if _has_lasted(track)])

    def _track_for(self, time: float, cluster: DetectedObject) -> _Track:
        """The nearest track that has no sighting in this sweep yet, or else a new one."""
        unmatched = [track for track in self._tracks if track[-1].time < time]
        if unmatched:
            nearest = min(unmatched, key=lambda track: _separation(track[-1].detected, cluster))
            gate = POSITION_TOLERANCE + MAX_SPEED * (time - nearest[-1].time)
            if _separation(nearest[-1].detected, cluster) <= gate:
                return nearest
        self._tracks.append(deque(maxlen=MAX_SIGHTINGS))
        return self._tracks[-1]


def _nearest_first(objects: list[DetectedObject]) -> list[DetectedObject]:
    return sorted(objects, key=lambda detected: detected.distance)


def _separation(first: DetectedObject, second: DetectedObject) -> float:
    """The horizontal distance between two objects, in m."""
    dx, dy, _ = np.subtract(first.position, second.position)
    return float(np.hypot(dx, dy))


def _has_lasted(track: _Track) -> bool:
    return len(track) >= MIN_SIGHTINGS and track[-1].time - track[0].time >= MIN_TRACK_DURATION


def _with_speed(track: _Track) -> DetectedObject:
    """The newest sighting, with its speed since the oldest one in the window."""
    newest = track[-1]
    in_window = (sighting for sighting in track if 0 < newest.time - sighting.time < SPEED_WINDOW)
    earlier = next(in_window, track[-2])
    speed = _separation(earlier.detected, newest.detected) / (newest.time - earlier.time)
    return newest.detected._replace(speed=round(speed, 2) if speed > MIN_SPEED else 0.0)


def _find_clusters(points: Floats, sensor_position: Floats) -> list[DetectedObject]:
    """The connected components of the squares on the ground that hold points."""
    if len(points) < MIN_CLUSTER_POINTS:
        return []
    ground = points[:, :2]
    square_size = max(CLUSTER_SQUARE, float(np.ptp(ground, axis=0).max()) / MAX_SQUARES)
    xs, ys = ((ground - ground.min(axis=0)) / square_size).astype(int).T
    is_occupied = np.zeros((xs.max() + 1, ys.max() + 1), bool)
    is_occupied[xs, ys] = True
    components, _ = ndimage.label(is_occupied, structure=np.ones((3, 3)))
    labels = components[xs, ys]
    clusters = []
    for label in np.flatnonzero(np.bincount(labels) >= MIN_CLUSTER_POINTS):
        members = points[labels == label]
        centre = members.mean(axis=0)
        width = float(np.hypot(*np.ptp(members[:, :2], axis=0)))
        if width >= MIN_WIDTH:
            cluster = DetectedObject(
                position=tuple(centre.round(2).tolist()),
                width=round(width, 2),
                speed=0.0,
                distance=round(float(np.linalg.norm(centre - sensor_position)), 2),
            )
            clusters.append(cluster)
    return clusters

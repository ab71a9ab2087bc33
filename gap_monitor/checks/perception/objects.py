"""Things that the sensor sees and the scene lacks."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.scenes import Hits
from gap_monitor.checks.perception.sweeps import Grid
from gap_monitor.utils.jit import Flags, Floats

#: m that a return must lie in front of the scene, and rad of doubt about where an edge is.
IN_FRONT, EDGE = 0.15, 0.02
#: m: of the squares in which points join up, and of the smallest object.
SQUARE, SMALLEST = 0.3, 0.06
LEAST_RAYS, MOST_TRACKS = 4, 20
#: s: that an object must last, and for which it may go unseen.
LASTING, UNSEEN = 0.45, 0.7
#: m/s. The middle of what shows of a still object wanders by less than the first.
MOVING, FASTEST = 0.5, 3.0


class Thing(NamedTuple):
    position: list[float]  # Of the middle of what is seen of it, in the scene.
    width: float
    speed: float  # 0 unless it clearly moves.
    distance: float


def in_front(grid: Grid, hits: Hits, ranges: Floats, past: Floats, grain: float) -> Flags:
    """Returns that are nearer than anything that the scene has in about their direction."""
    reach = 2 * max(1, round(EDGE / grid.step)) + 1
    expected = np.where(np.isnan(hits.ranges), 0.0, hits.ranges).reshape(grid.rows, -1)
    nearest = ndimage.minimum_filter(expected, reach, mode="wrap" if grid.is_round else "nearest")
    margin = IN_FRONT + grain
    found: Flags = (ranges < nearest.ravel() - margin) & ~(past > -margin)
    own = np.where(found, ranges, np.nan)
    # Dust and rain return single rays.
    joined = np.abs(np.diff(own)) < 0.1 + 3 * grid.step * own[1:]
    found[:] = np.append(joined, False) | np.append(False, joined)
    return found


class Objects:
    def __init__(self) -> None:
        self._tracks: list[deque[tuple[float, Thing]]] = []

    def step(self, time: float, points: Floats, sensor: Floats) -> list[Thing]:
        """Those that have lasted, nearest first."""
        self._tracks = [own for own in self._tracks if 0 <= time - own[-1][0] <= UNSEEN]
        for thing in sorted(_clusters(points, sensor), key=lambda own: own.distance)[:MOST_TRACKS]:
            free = [own for own in self._tracks if own[-1][0] < time]
            track = min(free, key=lambda own: _apart(own[-1][1], thing), default=None)
            if not track or _apart(track[-1][1], thing) > 0.3 + FASTEST * (time - track[-1][0]):
                self._tracks.append(track := deque(maxlen=30))
            track.append((time, thing))
        lasting = [
            own for own in self._tracks if len(own) > 2 and own[-1][0] - own[0][0] >= LASTING
        ]
        return sorted(map(_with_speed, lasting), key=lambda own: own.distance)


def _apart(one: Thing, other: Thing) -> float:
    return float(np.hypot(*np.subtract(one.position, other.position)[:2]))


def _with_speed(track: deque[tuple[float, Thing]]) -> Thing:
    now, thing = track[-1]
    then, before = next(
        own for own in (*track, track[-2]) if 0 < now - own[0] < 1.2 or own is track[-2]
    )
    speed = _apart(before, thing) / (now - then)
    return thing._replace(speed=round(speed, 2) * (speed > MOVING))


def _clusters(points: Floats, sensor: Floats) -> list[Thing]:
    if len(points) < LEAST_RAYS:
        return []
    low = points[:, :2].min(axis=0)
    size = max(SQUARE, float(np.ptp(points[:, :2], axis=0).max()) / 300)
    squares = ((points[:, :2] - low) / size).astype(int)
    taken = np.zeros(squares.max(axis=0) + 1, bool)
    taken[tuple(squares.T)] = True
    labels = ndimage.label(taken, np.ones((3, 3)))[0][tuple(squares.T)]
    found = []
    for label in np.flatnonzero(np.bincount(labels) >= LEAST_RAYS):
        own = points[labels == label]
        middle, width = own.mean(axis=0), float(np.hypot(*np.ptp(own[:, :2], axis=0)))
        if width >= SMALLEST:
            distance = round(float(np.linalg.norm(middle - sensor)), 2)
            found.append(Thing(middle.round(2).tolist(), round(width, 2), 0.0, distance))
    return found

"""Where unexpected objects were last seen. One that is only out of sight is still there."""

import math
from dataclasses import dataclass

import numpy as np

from gap_monitor.checks.perception.ranging.objects import (
    CLUSTER_SQUARE,
    MIN_CLEARANCE,
    MIN_SIGHTINGS,
    DetectedObject,
)
from gap_monitor.utils.jit import Floats

#: The most places that are remembered, which bounds the cost of a look. The oldest are dropped.
MAX_PLACES = 50
#: A ray passes through a place if it comes within this many m of its middle, or half its width.
MIN_PLACE_RADIUS = 0.1
#: m by which such a ray may also pass above or below the middle.
HEIGHT_TOLERANCE = 0.2
#: The fewest rays that show a place to be empty.
MIN_PASSING_RAYS = 2


@dataclass
class _Place:
    detected: DetectedObject
    empty_looks: int = 0


class ObjectPlaces:
    """Remembers each place until it has been seen empty as often as an object must be seen."""

    def __init__(self) -> None:
        self._places: list[_Place] = []

    @property
    def remain(self) -> bool:
        return bool(self._places)

    def recall(self, text: str) -> None:
        """Take the places that an alert's text names."""
        self._places += map(_Place, DetectedObject.described_in(text))

    def remember(self, objects: list[DetectedObject]) -> None:
        """Take the objects that are tracked now. Each replaces the places that it overlaps."""
        elsewhere = [
            place
            for place in self._places
            if not any(_overlap(place.detected, detected) for detected in objects)
        ]
        self._places = [*elsewhere, *map(_Place, objects)][-MAX_PLACES:]

    def retest(self, *, origin: Floats, rays: Floats, ranges: Floats, on_objects: Floats) -> None:
        """Drop the places that a sweep has seen through.

        ``rays`` are unit vectors from ``origin`` in the scene, which are free up to ``ranges``.
        ``on_objects`` are the returns that the scene lacks, as (n, 3) offsets from ``origin``.
        """
        level_squares = np.square(rays[:, :2]).sum(axis=1) + 1e-9  # Avoids division by zero.
        for place in self._places:
            offset = np.subtract(place.detected.position, origin)
            radius = max(MIN_PLACE_RADIUS, place.detected.width / 2)
            nearest_at = rays[:, :2] @ offset[:2] / level_squares
            misses = rays * nearest_at[:, None] - offset
            passes = (
                (np.hypot(misses[:, 0], misses[:, 1]) < radius)
                & ~(np.abs(misses[:, 2]) > HEIGHT_TOLERANCE)  # The height may be NaN.
                & (nearest_at > 0)
            )
            # Half of them, so that a glimpse of the place's edge does not count.
            free = np.sum(passes & (ranges > nearest_at + MIN_CLEARANCE / 2))
            is_in_sight = free >= max(MIN_PASSING_RAYS, passes.sum() / 2)
            if (np.hypot(*(on_objects - offset)[:, :2].T) < radius + CLUSTER_SQUARE / 2).any():
                place.empty_looks = 0
            elif is_in_sight:
                place.empty_looks += 1
        self._places = [place for place in self._places if place.empty_looks < MIN_SIGHTINGS]


def _overlap(first: DetectedObject, second: DetectedObject) -> bool:
    reach = max(first.width, second.width) / 2 + CLUSTER_SQUARE
    return math.dist(first.position[:2], second.position[:2]) < reach

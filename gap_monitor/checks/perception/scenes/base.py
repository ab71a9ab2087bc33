"""The ``Scene`` protocol."""

from typing import NamedTuple, Protocol

from gap_monitor.utils.jit import Floats

#: A maximum range, in m, beyond that of any sensor. It casts rays without a limit.
UNLIMITED_RANGE = 1e3


class RayHits(NamedTuple):
    ranges: Floats  # (rays,) in m. inf for no hit, and NaN where the scene is unknown.
    normals: Floats  # (rays, 3). They may point into the surface or out of it.


class Scene(Protocol):
    """Geometry into which rays can be cast, to predict a range sensor's returns."""

    #: How far the scene's surfaces may be off through discretization, in m: a map's cell size, or
    #: 0.
    resolution: float

    def cast(self, origin: Floats, directions: Floats, max_range: float) -> RayHits:
        """Follow rays with unit ``directions`` of shape (rays, 3), in the scene's frame."""

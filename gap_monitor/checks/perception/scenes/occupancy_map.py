"""A scene that is a Nav2 map: a YAML file, and the picture that it names."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gap_monitor.checks.perception.common.geometry import pose_from_rpy
from gap_monitor.checks.perception.scenes.base import RayHits
from gap_monitor.checks.perception.scenes.kernels import FREE, OCCUPIED, UNKNOWN, trace_rays
from gap_monitor.config import document
from gap_monitor.config.values import normalize_number
from gap_monitor.io.pictures import read_picture
from gap_monitor.twin.pose import Pose
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.files import read_text
from gap_monitor.utils.jit import Floats, Ints

#: The size limit of the map's YAML file, which normally has a few lines.
MAX_YAML_BYTES = 1 << 20
#: A number in the YAML file that is this large is a mistake.
MAX_MAGNITUDE = 1e9
#: A cell size below this many m is a mistake.
MIN_RESOLUTION = 1e-3
#: The occupancy above which a cell is occupied, if the file does not say.
DEFAULT_OCCUPIED_THRESHOLD = 0.65
#: The occupancy below which a cell is free, if the file does not say.
DEFAULT_FREE_THRESHOLD = 0.196
#: The grey that map savers write for unknown cells, often with a threshold that would make it free.
UNKNOWN_GREY = 205
#: The sensor's grid coordinates are clamped to this many cells, so that an index cannot overflow.
MAX_COORDINATE = 2.0**31
#: The lower bound on the cosine of incidence, which limits how far a grazing ray is taken to travel
#: inside the cell that it hits.
MIN_INCIDENCE_COSINE = 0.3
#: A ray that falls by less than this for each m is level, and never meets the floor.
MIN_DESCENT = 1e-3
#: (25, 2): the columns and rows, relative to a hit, whose cells give the direction of its wall.
_NEIGHBOURHOOD = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3)])


@dataclass(frozen=True, kw_only=True)
class _MapMetadata:
    """The keys of the YAML file."""

    image: Path
    origin: Pose  # Of the picture's lower left corner.
    resolution: float  # m
    occupied_threshold: float
    free_threshold: float
    negate: bool  # Whether white is occupied, and not black.
    mode: str  # In lower case.


class OccupancyMap:
    """A Nav2 map as a scene: occupied cells are walls of unlimited height, on a floor at z = 0."""

    def __init__(self, path: Path) -> None:
        metadata = _read_metadata(path)
        if os.path.exists(metadata.image) and not os.path.isfile(metadata.image):
            raise InputError(f"{path}: its image {metadata.image} is no file")
        self.resolution = metadata.resolution
        self._origin = metadata.origin
        greys = read_picture(metadata.image)[::-1, :, 1]  # A picture's first row is its top.
        self._cells = _cell_state_by_grey(metadata)[greys]
        _free_unknown_specks(self._cells)
        if not (self._cells == OCCUPIED).any():
            raise InputError(f"map {metadata.image} has no occupied cell")

    def cast(self, origin: Floats, directions: Floats, max_range: float) -> RayHits:
        x, y, height = self._origin.inverse().transform(origin[None])[0].tolist()
        rays = directions @ self._origin.axes
        ranges, normals = self._cast_at_walls(x, y, rays, max_range)
        climb = rays[:, 2]
        to_floor = np.where(climb < -MIN_DESCENT, height / -climb.clip(max=-MIN_DESCENT), np.inf)
        hits_floor = (height > 0) & (to_floor < max_range) & ~(ranges < to_floor)
        normals[hits_floor] = 0.0, 0.0, 1.0
        return RayHits(np.where(hits_floor, to_floor, ranges), normals @ self._origin.axes.T)

    def _cast_at_walls(self, x: float, y: float, rays: Floats, max_range: float) -> RayHits:
        """Cast rays from (x, y) at the walls only, in the frame of the map's lower left corner."""
        column = min(max(x / self.resolution, -MAX_COORDINATE), MAX_COORDINATE)
        row = min(max(y / self.resolution, -MAX_COORDINATE), MAX_COORDINATE)
        lengths = np.empty(len(rays))
        hit_cells = np.zeros((len(rays), 2), np.int64)
        trace_rays(self._cells, column, row, rays, max_range / self.resolution, lengths, hit_cells)
        normals = self._wall_normals(hit_cells)
        # The real surface is somewhere within its cell: on average, half a cell deep.
        cosines = np.abs((normals * rays).sum(axis=1)).clip(MIN_INCIDENCE_COSINE)
        return RayHits(self.resolution * (lengths + 0.5 / cosines), normals)

    def _wall_normals(self, hit_cells: Ints) -> Floats:
        """The wall's normal at each hit, across the principal axis of nearby occupied cells."""
        last_cell = np.array(self._cells.shape[::-1]) - 1
        neighbours = np.clip(hit_cells[:, None] + _NEIGHBOURHOOD, 0, last_cell)
        is_wall = self._cells[neighbours[..., 1], neighbours[..., 0]] == OCCUPIED
        centroids = is_wall @ _NEIGHBOURHOOD / is_wall.sum(axis=1, keepdims=True).clip(1)
        # With offsets as complex numbers, the sum of their squares has twice the axis's angle.
        offsets = (_NEIGHBOURHOOD - centroids[:, None]) @ [1, 1j]
        headings = np.angle((is_wall * offsets**2).sum(axis=1)) / 2
        return np.column_stack([-np.sin(headings), np.cos(headings), np.zeros(len(hit_cells))])


def _read_metadata(path: Path) -> _MapMetadata:
    tree = document.parse(read_text("map", path, MAX_YAML_BYTES), str(path))
    keys = {key.lower(): value for key, value in tree.items()} if isinstance(tree, dict) else {}
    try:
        x, y, yaw = map(_bounded_number, keys["origin"])
        metadata = _MapMetadata(
            image=path.parent / keys["image"].replace("\\", "/"),
            origin=pose_from_rpy((x, y, 0.0), (0.0, 0.0, yaw)),
            resolution=_bounded_number(keys["resolution"]),
            occupied_threshold=_bounded_number(
                keys.get("occupied_thresh", DEFAULT_OCCUPIED_THRESHOLD)
            ),
            free_threshold=_bounded_number(keys.get("free_thresh", DEFAULT_FREE_THRESHOLD)),
            negate=str(keys.get("negate")).lower() in ("1", "true"),
            mode=str(keys.get("mode") or "trinary").lower(),
        )
        if metadata.resolution < MIN_RESOLUTION:
            raise ValueError("the resolution is too fine")
    except (KeyError, ValueError, TypeError, AttributeError):
        raise InputError(
            f"{path} is no Nav2 map: it needs image, resolution, and origin as [x, y, yaw]"
        ) from None
    if metadata.mode not in ("trinary", "scale", "raw"):
        raise InputError(f"{path}: mode {metadata.mode[:40]!r} is not trinary, scale or raw")
    return metadata


def _bounded_number(written: object) -> float:
    value = float(normalize_number(written))
    if not abs(value) < MAX_MAGNITUDE:
        raise ValueError(f"{value} is out of range")
    return value


def _cell_state_by_grey(metadata: _MapMetadata) -> NDArray[np.uint8]:
    """A lookup table: ``FREE``, ``OCCUPIED`` or ``UNKNOWN`` for each of the 256 greys."""
    greys = np.arange(256)
    brightness = greys / 255
    if metadata.mode == "raw":  # The grey is the occupancy in percent.
        occupancy = np.where(greys > 100, np.nan, 2.55 * brightness)
    else:
        occupancy = brightness if metadata.negate else 1 - brightness
    states = np.where(occupancy < metadata.free_threshold, FREE, UNKNOWN).astype(np.uint8)
    states[occupancy > metadata.occupied_threshold] = OCCUPIED
    if states[UNKNOWN_GREY] == FREE and metadata.mode != "scale":
        states[UNKNOWN_GREY] = UNKNOWN
    return states


def _free_unknown_specks(cells: NDArray[np.uint8]) -> None:
    """Mark as free the specks of unknown cells that mapping leaves in open floor.

    An unknown cell is kept only if it is in or beside a 2 by 2 block of cells that are not free.
    """
    in_block = ndimage.minimum_filter(cells, 2) != FREE
    cells[(cells == UNKNOWN) & ~ndimage.maximum_filter(in_block, 3)] = FREE

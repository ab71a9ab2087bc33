"""What the robot's tracker, or another robot, says of where agents are."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gap_monitor.utils import rotations
from gap_monitor.utils.jit import Floats, Ints

#: The columns of a row from an ``Odometry``, whose velocities are along its body's axes.
ODOMETRY_SIGNALS = tuple(
    f"base/{vector}_{axis}"
    for vector in ("position", "orientation", "linear_velocity", "angular_velocity")
    for axis in "xyz"
)


class Sighting(NamedTuple):
    """The agents in one message, or at one time of a table. Times are in ns, as a frame's."""

    source: int  # The topic's position in ``AgentsConfig.sources``.
    time: int = 0  # When they were there.
    arrived: int = 0
    #: (agents, 3) m: their positions. From an ``Odometry``, (1, 12) as in ``ODOMETRY_SIGNALS``.
    rows: Floats = np.zeros((0, 3))
    ids: Ints = np.zeros(0, np.int64)  # (agents,): a hash of each one's id; 0 if it has none.
    kinds: Ints = np.zeros(0, np.int64)  # (agents,): positions in ``config.agents.KINDS``.
    is_on_base: bool = False  # Whether the positions are relative to the robot's base.
    problem: str = ""  # What the topic sent instead, if its message cannot be used.


def planar_motion(row: Floats) -> tuple[float, float, float, float]:
    """The x, y, vx and vy in the world, from a row of ``ODOMETRY_SIGNALS``."""
    x, y, _, roll, pitch, yaw, forward, left, up, *_ = row.tolist()
    vx, vy, _ = rotations.rotated(rotations.from_angles(roll, pitch, yaw), (forward, left, up))
    return x, y, vx, vy


def along_own_axes(row: Floats, world: Collection[str]) -> Floats:
    """A row of ``ODOMETRY_SIGNALS`` as this robot would measure it. ``world`` is the layout's."""
    return _turned(row, world, 1.0)


def along_body_axes(row: Floats, world: Collection[str]) -> Floats:
    """The inverse of ``along_own_axes``."""
    return _turned(row, world, -1.0)


def _turned(row: Floats, world: Collection[str], sense: float) -> Floats:
    row = row.copy()
    for first in 6, 9:
        if ODOMETRY_SIGNALS[first].removesuffix("_x") in world:
            w, x, y, z = rotations.from_angles(*row[3:6].tolist())
            row[first : first + 3] = rotations.rotated(
                (sense * w, x, y, z), tuple(row[first : first + 3])
            )
    return row

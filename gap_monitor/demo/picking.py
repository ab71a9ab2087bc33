"""The arm's task: the goals that take it through picking up the part and putting it elsewhere."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gap_monitor.demo.faults import Floats

OPEN = 0.04  # m of each finger's travel.
CLOSED = 0.01  # m
#: Waist, shoulder, elbow and wrist in rad, and the fingers.
HOME = np.array([0.0, -0.7, 1.4, 0.8, OPEN])

SHOULDER_HEIGHT = 0.2  # m
UPPER_ARM = 0.3  # m
FOREARM = 0.25  # m
HAND = 0.12  # m from the wrist to between the fingertips.

GRASP_HEIGHT = 0.026  # m: the middle of the part, on the table.
APPROACH_HEIGHT = 0.12  # m
MIN_RADIUS = 0.3  # m from the waist's axis at which the part is put down.
MAX_RADIUS = 0.45  # m
MAX_BEARING = 0.9  # rad to either side.

_WRIST = 3


class Move(NamedTuple):
    goal: Floats  # (5,) joint positions.
    duration: float  # s that the arm is given to reach the goal.


def pick_and_place(locate_part: Callable[[], Floats], rng: np.random.Generator) -> Iterator[Move]:
    """Yield pick-and-place moves for ever. ``locate_part`` returns the part's current position."""
    while True:
        yield _random_move(OPEN, rng)
        x, y, _ = locate_part()
        radius = math.hypot(x, y)
        if 0.8 * MIN_RADIUS < radius < 1.1 * MAX_RADIUS and x > 0:  # It may have been dropped.
            yield from visit_table(math.atan2(y, x), radius, OPEN, CLOSED)
            yield _random_move(CLOSED, rng)
            bearing = rng.uniform(-MAX_BEARING, MAX_BEARING)
            yield from visit_table(bearing, rng.uniform(MIN_RADIUS, MAX_RADIUS), CLOSED, OPEN)


def _random_move(fingers: float, rng: np.random.Generator) -> Move:
    """A move to a random point well above the table, with the hand tilted."""
    bearing, radius, height = rng.uniform([-1.2, 0.25, 0.18], [1.2, 0.45, 0.35])
    goal = inverse_kinematics(bearing, radius, height, fingers)
    goal[_WRIST] -= rng.uniform(0.0, 1.0)
    return Move(goal, rng.uniform(0.6, 0.9))


def visit_table(
    bearing: float, radius: float, fingers_before: float, fingers_after: float
) -> list[Move]:
    """Approach, descend, move the fingers, and rise."""

    def goal(height: float, fingers: float) -> Floats:
        return inverse_kinematics(bearing, radius, height, fingers)

    return [
        Move(goal(APPROACH_HEIGHT, fingers_before), 0.9),
        Move(goal(GRASP_HEIGHT, fingers_before), 0.5),
        Move(goal(GRASP_HEIGHT, fingers_after), 0.25),
        Move(goal(APPROACH_HEIGHT, fingers_after), 0.3),
    ]


def inverse_kinematics(bearing: float, radius: float, height: float, fingers: float) -> Floats:
    """The joint positions that put the fingertips at a point, with the hand pointing down.

    The point is in cylindrical coordinates. The elbow's angle comes from the law of cosines.
    """
    drop = SHOULDER_HEIGHT - height - HAND  # From the shoulder down to the wrist.
    cosine = (radius**2 + drop**2 - UPPER_ARM**2 - FOREARM**2) / (2 * UPPER_ARM * FOREARM)
    elbow = math.acos(min(max(cosine, -1.0), 1.0))
    bend = math.atan2(FOREARM * math.sin(elbow), UPPER_ARM + FOREARM * math.cos(elbow))
    shoulder = math.atan2(drop, radius) - bend
    return np.array([bearing, shoulder, elbow, math.pi / 2 - shoulder - elbow, fingers])

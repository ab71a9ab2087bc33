"""The arm's task: the goals that take it through picking up the part and putting it elsewhere."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gap_monitor.demo.faults import Floats

OPEN, CLOSED = 0.04, 0.01  # m of each finger's travel.
HOME = np.array([0.0, -0.7, 1.4, 0.8, OPEN])
#: m. The shoulder's height, the two links, and from the wrist to between the fingertips.
SHOULDER, UPPER_ARM, FOREARM, HAND = 0.2, 0.3, 0.25, 0.12
TABLE, ABOVE = 0.026, 0.12  # m. Heights of the part's middle.
NEAR, FAR, SIDEWAYS = 0.3, 0.45, 0.9  # m and rad within which it is put down.


def _pose(bearing: float, radius: float, height: float, fingers: float) -> Floats:
    """The joints that put the hand there, pointing down."""
    drop = SHOULDER - height - HAND
    cosine = (radius**2 + drop**2 - UPPER_ARM**2 - FOREARM**2) / (2 * UPPER_ARM * FOREARM)
    elbow = math.acos(min(max(cosine, -1.0), 1.0))
    bend = math.atan2(FOREARM * math.sin(elbow), UPPER_ARM + FOREARM * math.cos(elbow))
    shoulder = math.atan2(drop, radius) - bend
    return np.array([bearing, shoulder, elbow, math.pi / 2 - shoulder - elbow, fingers])


def pick_and_place(
    locate: Callable[[], Floats], rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Each goal, and the seconds that the arm gets for it."""

    def wander(fingers: float) -> tuple[Floats, float]:
        bearing, radius, height = rng.uniform([-1.2, 0.25, 0.18], [1.2, 0.45, 0.35])
        goal = _pose(bearing, radius, height, fingers)
        goal[3] -= rng.uniform(0.0, 1.0)
        return goal, rng.uniform(0.6, 0.9)

    def visit(
        bearing: float, radius: float, before: float, after: float
    ) -> list[tuple[Floats, float]]:
        stages = [
            (ABOVE, before, 0.9),
            (TABLE, before, 0.5),
            (TABLE, after, 0.25),
            (ABOVE, after, 0.3),
        ]
        return [(_pose(bearing, radius, height, own), seconds) for height, own, seconds in stages]

    while True:
        yield wander(OPEN)
        x, y, _ = locate()
        if 0.8 * NEAR < math.hypot(x, y) < 1.1 * FAR and x > 0:  # A dropped part may be anywhere.
            yield from visit(math.atan2(y, x), math.hypot(x, y), OPEN, CLOSED)
            yield wander(CLOSED)
            yield from visit(rng.uniform(-SIDEWAYS, SIDEWAYS), rng.uniform(NEAR, FAR), CLOSED, OPEN)

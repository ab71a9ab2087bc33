"""Dropout: holes in surfaces that are still seen, so that open space is none."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.checks.perception import kernels
from gap_monitor.checks.perception.tally import SECTORS
from gap_monitor.checks.perception.views import View
from gap_monitor.utils.jit import Flags, Floats

#: rad. A wider gap in a surface is an opening or a blocked view.
HOLE = 0.12
#: A share is taken over the last second, or over up to ``LONGEST`` s until it has this many rays.
TRIALS, LONGEST = 80, 6.0


class Share(NamedTuple):
    holes: Floats  # By sector.
    trials: Floats

    @property
    def whole(self) -> float:
        return float(self.holes.sum() / max(1, self.trials.sum()))

    def at_least(self) -> tuple[float, Floats]:
        """The lower ends of the intervals: over all sectors, and for each."""
        whole = _wilson(self.holes.sum(), self.trials.sum(), 2.0)
        return float(whole), _wilson(self.holes, self.trials, 3.0)


def surrounded(view: View, *, closely: bool = False) -> Flags:
    """Cells with a surface on both sides; ``closely``, in the very next cells."""
    grid = view.sweep.grid
    inside = np.empty((grid.rows, grid.columns), bool)
    reach = 2 if closely else max(5, round(HOLE / grid.step))
    kernels.bracketed(view.ranges.reshape(inside.shape), grid.step, reach, inside)
    return inside.ravel()


class Holes:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, Floats]] = deque(maxlen=200)
        self._worked = np.ones(1, bool)  # Whether each cell returned when it was last tried.

    def step(
        self, time: float, view: View, judged: Flags, tried: Flags, fill: Floats
    ) -> list[Share]:
        """Holes of one ray that worked before, all of one ray, and all among the ``tried``.

        The first are the finer measure, as no opening and no shadow of a post looks like them.
        """
        single = surrounded(view, closely=True) & judged
        worked = self._worked if len(self._worked) == len(single) else single & False
        self._worked = np.where(single, fill > 0, worked)
        sums = [
            [np.bincount(view.sectors[own], weights, SECTORS) for weights in (1 - fill[own], None)]
            for own in (single & worked, single, tried)
        ]
        self._recent.append((time, np.array(sums, float)))
        total = np.zeros((3, 2, SECTORS))
        for then, own in reversed(self._recent):
            if not 0 <= time - then <= (1.0 if total[0, 1].sum() >= TRIALS else LONGEST):
                break
            total += own
        return [Share(*own) for own in total]


def _wilson(holes: Any, trials: Any, spreads: float) -> Floats:
    holes, square = np.clip(holes, 0, trials), spreads**2
    doubt = spreads * np.sqrt(holes * (trials - holes) / np.maximum(trials, 1) + square / 4)
    found: Floats = (holes + square / 2 - doubt) / (trials + square)
    return found

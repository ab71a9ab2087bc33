"""Parts of a sensor's view that give nothing although they should."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gap_monitor.core.jit import Floats
from gap_monitor.perception.sweeps import Grid

Flags = NDArray[np.bool_]
#: s of returns that a cell must be owed to count in full; and s in which a debt fades.
LONG, FADING = 0.7, 2.0
#: A cell that returned in under this share of the healthy sweeps is a blind spot,
RARELY = 0.01
#: until it returns this many times in a row.
REVIVED = 4
#: rad. A range that outlasts such a turn belongs to something that rides with the sensor.
RIDING = 0.4


class Patch(NamedTuple):
    lost: float  # rad. How wide a surface has vanished in it.
    cells: Flags


class Silence:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._looks = 0.0
        self._returns, self._points = np.zeros(grid.size), np.zeros(grid.size)
        self.blind = np.ones(grid.size, bool)
        self._owed, self._quiet, self._streak = (np.zeros(grid.size) for _ in range(3))
        self._ranges, self._turned = np.zeros(grid.size), np.zeros(grid.size)
        #: Cells under an alert, whose debt stands until they return.
        self.held = np.zeros(grid.size, bool)

    def riding(self, ranges: Floats, turn: float) -> Flags:
        steady = np.abs(ranges - self._ranges) < 0.05
        self._turned = np.where(steady, self._turned + turn, 0.0)
        self._ranges = np.where(steady, self._ranges, np.where(np.isfinite(ranges), ranges, np.nan))
        return np.abs(self._turned) > RIDING

    def note(self, seconds: float, returned: Flags, due: Floats) -> None:
        """``due`` is how surely each cell should have returned."""
        fading = np.where(self.held, 1.0, math.exp(-seconds / FADING))
        self._owed = np.where(returned, 0.0, self._owed * fading + seconds * due)
        self._quiet = np.where(returned, 0.0, self._quiet + seconds)
        self._streak = np.where(returned, self._streak + 1, 0.0)
        self.blind &= self._streak < REVIVED
        self.held &= ~returned

    def learn(self, returned: Flags, counts: Floats) -> None:
        self._looks += 1
        self._returns += returned
        self._points += np.where(returned, counts, 0.0)
        self.blind = self._returns <= RARELY * self._looks

    def fill(self, counts: Floats) -> Floats:
        """The returns in each cell, as a share of those that it has when it sees something."""
        known = self._returns > 0
        return np.where(known, counts * self._returns / self._points.clip(1), counts > 0)

    def worst(self, among: Flags) -> Patch:
        """The silent patch that is owed the most."""
        grid = self.grid
        debts = np.where(among & (self._quiet >= LONG), (self._owed / LONG).clip(max=1), 0.0)
        if debts.sum() < 1:
            return Patch(0.0, np.zeros(grid.size, bool))
        silent = (self._quiet >= LONG).reshape(grid.rows, -1)
        seam = int(silent.sum(axis=0).argmin()) if grid.is_round else 0
        # A stray return does not split a patch.
        labels, _ = ndimage.label(ndimage.maximum_filter(np.roll(silent, -seam, 1), (1, 2)))
        labels = (np.roll(labels, seam, 1) * silent).ravel()
        sums = np.bincount(labels, debts)
        lost = sums.max() ** (1.0 if grid.rows == 1 else 0.5)
        return Patch(float(grid.step * lost), (labels == sums.argmax()) & (debts > 0))

    def saved(self) -> dict[str, Any]:
        arrays = {"returns": self._returns, "points": self._points}
        return {"grid": list(self.grid), "looks": self._looks} | {
            name: own.astype(int).tolist() for name, own in arrays.items()
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Silence":
        """Raises ValueError, TypeError or KeyError on anything that ``saved`` did not give."""
        rows, columns, first, step = saved["grid"]
        grid = Grid(int(rows), int(columns), float(first), float(step))
        returns, points = np.array([saved["returns"], saved["points"]], float).reshape(
            2, max(1, grid.size)
        )
        own = cls(grid)
        own._looks, own._returns, own._points = float(saved["looks"]), returns, points
        own.blind = returns <= RARELY * own._looks
        return own


def span_of(grid: Grid, cells: Flags) -> tuple[float, float]:
    """The azimuth at which cells start, and their width, anticlockwise."""
    angles = np.unique(grid.azimuths[cells])
    gaps = np.diff(angles, append=angles[0] + 2 * math.pi)
    return float(angles[(gaps.argmax() + 1) % len(angles)]), float(2 * math.pi - gaps.max())

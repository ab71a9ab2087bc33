"""Parts of a sensor's view that give nothing although they should."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from gap_monitor.checks.perception.sweeps import Grid
from gap_monitor.utils.jit import Flags, Floats

#: s without a return that make a cell silent.
LONG = 0.45
#: A cell that returned in under this share of the healthy sweeps is a blind spot,
RARELY = 0.01
#: until it returns this many times in a row.
REVIVED = 4
#: rad: of a turn that carries things through a gap, and of its flanks; and their share of returns.
SWEPT, FLANK, BUSY = 2.0, 0.3, 0.2


class Patch(NamedTuple):
    lost: float  # rad. How wide a surface has vanished in it.
    due: Floats  # For each cell; 0 outside it.


class Silence:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._looks = 0.0
        self._returns, self._points = np.zeros(grid.size), np.zeros(grid.size)
        self.blind = np.ones(grid.size, bool)
        self._quiet, self._streak = np.zeros(grid.size), np.zeros(grid.size)
        self._turned_quietly, self._busy = np.zeros(grid.size), np.zeros(grid.size)
        self._ranges, self._turned = np.zeros(grid.size), np.zeros(grid.size)
        #: What the cells under an alert were due, which stands until they return.
        self.held = np.zeros(grid.size)

    def outlasted(self, ranges: Floats, turn: float) -> Floats:
        """The rad that the sensor has turned while each range has stayed the same."""
        steady = np.abs(ranges - self._ranges) < 0.02 + 0.03 * self._ranges
        self._turned = np.where(steady, self._turned + turn, 0.0)
        self._ranges = np.where(steady, self._ranges, np.where(np.isfinite(ranges), ranges, np.nan))
        return np.abs(self._turned)

    def swept(self) -> Floats:
        """For a flat scan: how busy both flanks of each gap are, if a turn has not filled it."""
        due, size = np.zeros(self.grid.size), self.grid.size
        unfilled = np.abs(self._turned_quietly) > SWEPT
        if self.grid.rows == 1 and unfilled.any():
            flank = np.arange(max(2, round(FLANK / self.grid.step)))
            seam = int(unfilled.argmin()) if self.grid.is_round else 0
            for (gap,) in ndimage.find_objects(ndimage.label(np.roll(unfilled, -seam))[0]):
                start, stop = gap.start + seam, gap.stop + seam
                if self.grid.is_round or len(flank) <= start <= stop <= size - len(flank):
                    busy = min(
                        self._busy[own % size].mean() for own in (start - 1 - flank, stop + flank)
                    )
                    due[np.arange(start, stop) % size] = busy * (busy > BUSY)
        return due

    def note(self, seconds: float, turn: float, returned: Flags) -> None:
        self._turned_quietly = np.where(returned, 0.0, self._turned_quietly + turn)
        self._busy += (returned - self._busy) * (1 - math.exp(-seconds / 1.5))
        self._quiet = np.where(returned, 0.0, self._quiet + seconds)
        self._streak = np.where(returned, self._streak + 1, 0.0)
        self.blind &= self._streak < REVIVED
        self.held *= ~returned

    def learn(self, returned: Flags, counts: Floats) -> None:
        self._looks += 1
        self._returns += returned
        self._points += np.where(returned, counts, 0.0)
        self.blind = self._returns <= RARELY * self._looks

    def fill(self, counts: Floats) -> Floats:
        """The returns in each cell, as a share of those that it has when it sees something."""
        known = self._returns > 0
        return np.where(known, counts * self._returns / self._points.clip(1), counts > 0)

    def worst(self, due: Floats) -> Patch:
        """The silent patch that should return the most. ``due`` is how surely each cell should."""
        grid, debts = self.grid, due * (self._quiet >= LONG)
        if debts.sum() < 1:
            return Patch(0.0, np.zeros(grid.size))
        silent = (self._quiet >= LONG).reshape(grid.rows, -1)
        seam = int(silent.sum(axis=0).argmin()) if grid.is_round else 0
        # A stray return does not split a patch.
        labels, _ = ndimage.label(ndimage.maximum_filter(np.roll(silent, -seam, 1), (1, 2)))
        labels = (np.roll(labels, seam, 1) * silent).ravel()
        sums = np.bincount(labels, debts)
        lost = sums.max() ** (1.0 if grid.rows == 1 else 0.5)
        return Patch(float(grid.step * lost), debts * (labels == sums.argmax()))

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

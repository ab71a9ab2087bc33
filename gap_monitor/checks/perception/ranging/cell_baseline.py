"""How each cell of a range sensor returns while the sensor is healthy."""

import numpy as np
from pydantic import BaseModel, model_validator

from gap_monitor.checks.perception.ranging.grid import AngularGrid
from gap_monitor.utils.jit import Flags, Floats
from gap_monitor.utils.json_types import JsonObject

#: A cell that returned in no more than this share of the healthy sweeps is a blind spot.
MAX_BLIND_RETURN_SHARE = 0.01
#: A blind spot stops being one after this many returns in a row. Fewer could be stray returns.
RETURNS_TO_REVIVE = 4


class StoredCellBaseline(BaseModel):
    """The ``cells`` of a range sensor's entry in a baseline file."""

    grid: AngularGrid
    looks: float
    returns: list[float]  # For each cell, the looks in which it returned.
    points: list[float]  # For each cell, its number of points summed over those looks.
    revived: list[int] = []  # The cells that were blind then, and have returned since.

    @model_validator(mode="after")
    def _fits_grid(self) -> "StoredCellBaseline":
        if not 0 < self.grid.size == len(self.returns) == len(self.points):
            raise ValueError("returns and points need an entry for each cell")
        if not all(0 <= cell < self.grid.size for cell in self.revived):
            raise ValueError("a revived cell is not in the grid")
        return self


class CellBaseline:
    """Knows a sensor's blind spots, and how many points each other cell should have."""

    def __init__(self, grid: AngularGrid) -> None:
        self.grid = grid
        self.is_blind = np.ones(grid.size, bool)
        self._looks = 0.0
        self._returns = np.zeros(grid.size)
        self._points = np.zeros(grid.size)
        self._returns_in_a_row = np.zeros(grid.size)

    @classmethod
    def restore(cls, stored: StoredCellBaseline) -> "CellBaseline":
        cells = cls(stored.grid)
        cells._looks = stored.looks
        cells._returns = np.array(stored.returns)
        cells._points = np.array(stored.points)
        cells.is_blind = cells._seldom_returned
        cells.is_blind[stored.revived] = False
        return cells

    def to_json(self) -> JsonObject:
        """The baseline as JSON, in the form of ``StoredCellBaseline``."""
        revived = np.flatnonzero(self._seldom_returned & ~self.is_blind).tolist()
        return {
            "grid": list(self.grid),
            "looks": self._looks,
            "returns": self._returns.astype(int).tolist(),
            "points": self._points.astype(int).tolist(),
        } | ({"revived": revived} if revived else {})

    def update(self, returned: Flags, counts: Floats, *, is_learning: bool) -> None:
        """Update the blind spots from the cells that ``returned`` and their ``Sweep.counts``."""
        self._returns_in_a_row = np.where(returned, self._returns_in_a_row + 1, 0.0)
        if is_learning:
            self._looks += 1
            self._returns += returned
            self._points += np.where(returned, counts, 0.0)
            self.is_blind = self._seldom_returned
        else:
            self.is_blind &= self._returns_in_a_row < RETURNS_TO_REVIVE

    @property
    def _seldom_returned(self) -> Flags:
        return self._returns <= MAX_BLIND_RETURN_SHARE * self._looks

    def fill_ratios(self, counts: Floats) -> Floats:
        """The points in each cell, as a share of those that it has when it sees a surface."""
        has_returned = self._returns > 0
        return np.where(has_returned, counts * self._returns / self._points.clip(1), counts > 0)

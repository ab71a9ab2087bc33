"""Dropout, bias and noise, by sector and by range."""

import math
from typing import Any

import numpy as np

from gap_monitor.utils.jit import Floats, Ints

SECTORS = 12
EDGES = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 1e4])  # m
#: Each has a count of rays, their sum, and the sum of their ranges.
DROPOUT, BIAS, NOISE = QUANTITIES = ("dropout", "bias", "noise")
LEAST_RAYS = 20


def sectors_of(azimuths: Floats) -> Ints:
    return ((azimuths + math.pi) * (SECTORS / 2 / math.pi)).astype(np.int64) % SECTORS


def bins_of(ranges: Floats) -> Ints:
    return (EDGES.searchsorted(ranges, "right") - 1).clip(0, len(EDGES) - 2)


class Tally:
    def __init__(self) -> None:
        self._sums = np.zeros((len(QUANTITIES), 3, SECTORS, len(EDGES) - 1))

    def add(self, quantity: str, sectors: Ints, ranges: Floats, values: Floats) -> None:
        sums = self._sums[QUANTITIES.index(quantity)].reshape(3, -1)
        places = sectors * (len(EDGES) - 1) + bins_of(ranges)
        for into, weights in zip(sums, (None, values, ranges), strict=True):
            into += np.bincount(places, weights, len(into))

    def summary(self) -> dict[str, Any]:
        """Rows with too few rays are left out, and so are such figures."""
        degrees = (np.arange(SECTORS + 1) * 360 // SECTORS - 180).tolist()
        by_sector = [_row(self._sums[:, :, i].sum(axis=2)) for i in range(SECTORS)]
        by_range = [_row(self._sums[..., i].sum(axis=2)) for i in range(len(EDGES) - 1)]
        return _row(self._sums.sum(axis=(2, 3))) | {
            name: [{"from": ends[i], "to": ends[i + 1], **row} for i, row in enumerate(rows) if row]
            for name, ends, rows in (
                ("by_sector", degrees, by_sector),
                ("by_range", EDGES.tolist(), by_range),
            )
        }


def _row(sums: Floats) -> dict[str, Any]:
    row = {
        name: round(total / count, 5)
        for name, (count, total, _) in zip(QUANTITIES, sums.tolist(), strict=True)
        if count >= LEAST_RAYS
    }
    count, _, ranges = max(sums.tolist())
    return row and row | {"rays": int(count), "range": round(ranges / count, 3)}

"""A range sensor's dropout, bias, noise and intensity over a run, by sector and by range."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.ranging.grid import SECTORS
from gap_monitor.utils.jit import Floats, Ints
from gap_monitor.utils.json_types import JsonObject

#: The edges of the range bands, in m. Baselines name the noise of a band by its lower edge.
BAND_EDGES = np.array([0, 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 1e4])
BANDS = len(BAND_EDGES) - 1
#: The fewest rays for which a mean error is reported. With fewer it is too uncertain.
MIN_RAYS = 20


class RayError(IntEnum):
    """The kinds of error that the table sums. Their names, in lower case, are keys in the JSON."""

    DROPOUT = 0  # The share of rays that do not return.
    BIAS = 1  # m
    NOISE = 2  # m
    INTENSITY = 3  # In the sensor's own unit. The twin has none, so all of it is an error.


@dataclass(frozen=True)
class ErrorFigures:
    #: Only the errors that were measured on at least ``MIN_RAYS`` rays.
    means: dict[RayError, float]
    rays: int  # The number of rays of the error that was measured on the most.
    mean_range: float  # m, of those rays.

    def to_json(self) -> JsonObject:
        means = {error.name.lower(): round(mean, 5) for error, mean in self.means.items()}
        return means | {"rays": self.rays, "range": round(self.mean_range, 3)}


class ErrorRow(NamedTuple):
    start: float  # Degrees for a sector, and m for a band of range.
    end: float
    figures: ErrorFigures

    def to_json(self) -> JsonObject:
        return {"from": self.start, "to": self.end, **self.figures.to_json()}


@dataclass(frozen=True)
class ErrorSummary:
    """Mean errors overall, by sector and by range. Entries with too few rays are left out."""

    overall: ErrorFigures | None
    by_sector: list[ErrorRow]
    by_range: list[ErrorRow]

    def to_json(self) -> JsonObject:
        return {
            **(self.overall.to_json() if self.overall else {}),
            "by_sector": [row.to_json() for row in self.by_sector],
            "by_range": [row.to_json() for row in self.by_range],
        }


def bands_of(ranges: Floats) -> Ints:
    """The index of the range band that each range falls in."""
    return (BAND_EDGES.searchsorted(ranges, "right") - 1).clip(0, BANDS - 1)


class ErrorTable:
    """Running sums of each ``RayError``."""

    def __init__(self) -> None:
        # Axis 1 has the number of rays, the sum of their errors and the sum of their ranges.
        self._sums = np.zeros((len(RayError), 3, SECTORS, BANDS))

    def add(self, error: RayError, sectors: Ints, ranges: Floats, values: Floats) -> None:
        """Add measurements of one kind of error. The arrays have an entry for each ray."""
        bins = sectors * BANDS + bands_of(ranges)
        ray_counts, value_sums, range_sums = self._sums[error].reshape(3, -1)
        ray_counts += np.bincount(bins, minlength=SECTORS * BANDS)
        value_sums += np.bincount(bins, values, minlength=SECTORS * BANDS)
        range_sums += np.bincount(bins, ranges, minlength=SECTORS * BANDS)

    def summary(self) -> ErrorSummary:
        sums = self._sums
        sector_edges = [sector * 360 // SECTORS - 180 for sector in range(SECTORS + 1)]
        by_sector = [sums[:, :, sector].sum(axis=2) for sector in range(SECTORS)]
        by_band = [sums[..., band].sum(axis=2) for band in range(BANDS)]
        return ErrorSummary(
            overall=_figures(sums.sum(axis=(2, 3))),
            by_sector=_rows(sector_edges, by_sector),
            by_range=_rows(BAND_EDGES.tolist(), by_band),
        )


def _rows(edges: Sequence[float], sums_by_row: list[Floats]) -> list[ErrorRow]:
    return [
        ErrorRow(start, end, figures)
        for (start, end), sums in zip(pairwise(edges), sums_by_row, strict=True)
        if (figures := _figures(sums))
    ]


def _figures(sums: Floats) -> ErrorFigures | None:
    """The mean errors, from sums of shape (errors, 3); None if no error has enough rays."""
    means = {
        error: value_sum / rays
        for error, (rays, value_sum, _) in zip(RayError, sums.tolist(), strict=True)
        if rays >= MIN_RAYS
    }
    if not means:
        return None
    rays, _, range_sum = max(sums.tolist())
    return ErrorFigures(means, int(rays), range_sum / rays)

"""The feature vectors of both sets, and the distances between them."""

from typing import Any

import numpy as np

from gap_monitor.tools.images import distances
from gap_monitor.tools.images.distances import Array

MOST_PICTURES = 10_000
SIM, REAL = 0, 1


class Sets:
    """Keeps the first ``MOST_PICTURES`` of each side, so give them in a random order."""

    def __init__(self) -> None:
        self._paired: tuple[list[Array], list[Array]] = [], []
        self._single: tuple[list[Array], list[Array]] = [], []

    def size(self, side: int) -> int:
        return len(self._paired[side]) + len(self._single[side])

    def has_room(self, side: int) -> bool:
        return self.size(side) < MOST_PICTURES

    def add(self, vectors: dict[int, Array]) -> None:
        """The vectors of one scene, by side."""
        kept = {side: vector for side, vector in vectors.items() if self.has_room(side)}
        for side, vector in kept.items():
            (self._paired if len(kept) == 2 else self._single)[side].append(vector)

    def result(self, notes: list[str]) -> dict[str, Any] | None:
        if min(self.size(SIM), self.size(REAL)) < 2:
            notes.append("The distances between sets need at least 2 pictures on each side.")
            return None
        sim, real = (np.array(self._paired[side] + self._single[side]) for side in (SIM, REAL))
        pairs, dimensions = len(self._paired[SIM]), sim.shape[1]
        if not (self.has_room(SIM) and self.has_room(REAL)):
            notes.append(f"A set is a random sample of at most {MOST_PICTURES} pictures.")
        few = min(len(sim), len(real)) <= dimensions
        notes.append(
            "The Fréchet distance is biased upward, the more so the fewer the pictures"
            + f", and these are too few for {dimensions} dimensions" * few
            + ". Compare it only at equal counts, or use the kernel distance."
        )
        kernel, error = distances.kernel(sim, real, pairs)
        return {
            "sim": len(sim),
            "real": len(real),
            "frechet": distances.frechet(sim, real),
            "kernel": kernel,
            "kernel_standard_error": error,
        }

"""The feature vectors of the simulated and the real pictures, and the distances between the two."""

import numpy as np

from gap_monitor.tools.images.distances import FeatureArray, frechet_distance, kernel_distance
from gap_monitor.tools.images.pairing import Domain
from gap_monitor.tools.images.results import SetDistances

#: The most pictures in a set. The time to compute the kernel distance grows with its square.
MAX_SET_SIZE = 10_000
#: Pictures that a set needs to have a covariance.
MIN_SET_SIZE = 2


class FeatureSets:
    """Collects the feature vectors of the simulated and of the real pictures.

    Only the first ``MAX_SET_SIZE`` vectors of each domain are kept, so add them in a random order.
    """

    def __init__(self) -> None:
        self._paired: dict[Domain, list[FeatureArray]] = {domain: [] for domain in Domain}
        self._unpaired: dict[Domain, list[FeatureArray]] = {domain: [] for domain in Domain}

    def has_room(self, domain: Domain) -> bool:
        return self._size(domain) < MAX_SET_SIZE

    def add(self, vectors: dict[Domain, FeatureArray]) -> None:
        """Take the vectors of a pair, or of a single picture."""
        domains = [domain for domain in vectors if self.has_room(domain)]
        store = self._paired if len(domains) == len(Domain) else self._unpaired
        for domain in domains:
            store[domain].append(vectors[domain])

    def distances(self) -> SetDistances | None:
        """The Fréchet and kernel distances between the two sets; None if a set is too small."""
        if min(map(self._size, Domain)) < MIN_SET_SIZE:
            return None
        sim = np.array(self._vectors(Domain.SIM))
        real = np.array(self._vectors(Domain.REAL))
        kernel = kernel_distance(sim, real, pairs=len(self._paired[Domain.SIM]))
        return SetDistances(
            sim=len(sim),
            real=len(real),
            frechet=frechet_distance(sim, real),
            kernel=kernel.value,
            kernel_standard_error=kernel.standard_error,
        )

    def notes(self) -> list[str]:
        """What the user should know about the distances, or why there are none."""
        smaller_size = min(map(self._size, Domain))
        if smaller_size < MIN_SET_SIZE:
            return [
                f"The distances between sets need at least {MIN_SET_SIZE} pictures on each side."
            ]
        notes = []
        if not all(map(self.has_room, Domain)):
            notes.append(f"A set is a random sample of at most {MAX_SET_SIZE} pictures.")
        bias = "The Fréchet distance is biased upward, the more so the fewer the pictures"
        dimensions = len(self._vectors(Domain.SIM)[0])
        if smaller_size <= dimensions:
            bias += f", and these are too few for {dimensions} dimensions"
        notes.append(f"{bias}. Compare it only at equal counts, or use the kernel distance.")
        return notes

    def _size(self, domain: Domain) -> int:
        return len(self._paired[domain]) + len(self._unpaired[domain])

    def _vectors(self, domain: Domain) -> list[FeatureArray]:
        """A domain's vectors. The paired ones come first, in the same order in both domains."""
        return self._paired[domain] + self._unpaired[domain]

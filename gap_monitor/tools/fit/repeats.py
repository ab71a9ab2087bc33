"""Finding data that was seen before, as in a cut of a log, or in two logs that overlap."""

from hashlib import blake2b

import numpy as np

from gap_monitor.utils.jit import Flags, Floats

#: Rows repeat if this many in succession have come before, in the same order and to the last bit.
RUN_ROWS = 25
#: Such a run must also have this many different rows. Fewer recur by chance, as when coarse
#: encoders read a robot that is nearly at rest.
MIN_DISTINCT_ROWS = 20
_HASH_BYTES = 8
#: A run's hash is the polynomial of its rows' hashes at this odd number, modulo 2⁶⁴ (Rabin-Karp).
_POWERS = np.full(RUN_ROWS, 0x9E3779B97F4A7C15, np.uint64).cumprod()


class SeenRows:
    """Remembers runs of rows by their values, whatever their time. ``repeated`` counts rows."""

    def __init__(self) -> None:
        self._runs = np.zeros(0, np.uint64)
        self.repeated = 0

    def add(self, *tables: Floats) -> Flags:
        """Remember successive rows, and return which of them repeat earlier ones.

        A row is made of the same row of each of ``tables``, which are (rows, any).
        """
        hashes = np.fromiter(map(_hash, *tables), np.uint64, len(tables[0]))
        if len(hashes) < RUN_ROWS:
            return np.zeros(len(hashes), bool)
        runs = np.convolve(hashes, _POWERS, "valid")
        is_known = np.ones(len(runs), bool)
        is_known[np.unique(runs, return_index=True)[1]] = False
        is_known |= np.isin(runs, self._runs)
        self._runs = np.union1d(self._runs, runs)

        is_repeat = np.convolve(is_known, np.ones(RUN_ROWS)) > 0
        for stretch in stretches(is_repeat):
            is_repeat[stretch] = len(np.unique(hashes[stretch])) >= MIN_DISTINCT_ROWS
        self.repeated += int(is_repeat.sum())
        return is_repeat


def stretches(mask: Flags) -> list[slice]:
    """The slices in which ``mask`` is true throughout."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(first, last) for first, last in edges.reshape(-1, 2).tolist()]


def _hash(*parts: Floats) -> int:
    values = np.concatenate(parts)
    values[np.isnan(values)] = np.nan  # NaN has many bit patterns.
    return int.from_bytes(blake2b(values.tobytes(), digest_size=_HASH_BYTES).digest(), "little")

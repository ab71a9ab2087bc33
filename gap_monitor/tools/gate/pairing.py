"""Matching the candidate's episodes with the incumbent's, so that both meet the same conditions."""

from typing import NamedTuple

import numpy as np

from gap_monitor.tools.gate.clusters import Sample
from gap_monitor.tools.gate.outcomes import CASE, REAL, UNIT
from gap_monitor.tools.gate.sequences import Interval
from gap_monitor.utils.jit import Floats, Ints


class Pairs(NamedTuple):
    differences: Sample | None  # Candidate minus incumbent. None if they share no case.
    cases: Ints  # Of each pair.
    unused: int  # The candidate's episodes that are in none.


def paired(candidate: Floats, incumbent: Floats, bounds: Interval) -> Pairs:
    """Match the episodes of two policies.

    Both are rows of ``Outcomes``. The n-th episodes of a case on one unit are a pair. What is left
    of a case is paired across units, unless one unit would then be in every pair. Any episode that
    is still left is averaged into a pair of its own unit and case.
    """
    sides = candidate, incumbent
    units = int(max(side[:, UNIT].max(initial=0) for side in sides)) + 1
    cells = [(side[:, CASE] * units + side[:, UNIT]).astype(np.int64) for side in sides]
    within = _matched(*cells)
    left = [
        np.delete(np.arange(len(side)), taken) for side, taken in zip(sides, within, strict=True)
    ]
    found = _matched(
        candidate[left[0], CASE].astype(np.int64), incumbent[left[1], CASE].astype(np.int64)
    )
    pairs = np.hstack([within, [left[0][found[0]], left[1][found[1]]]])
    if within.size and _has_one_unit_in_all(_units(sides, pairs)):
        pairs = within
    if not pairs.size:
        return Pairs(None, np.zeros(0, np.int64), len(candidate))
    first, second = (
        _with_leftovers(side[:, REAL], of_side, taken)
        for side, of_side, taken in zip(sides, cells, pairs, strict=True)
    )
    span = bounds.high - bounds.low
    sample = Sample(first - second, _units(sides, pairs), Interval(-span, span))
    unused = int(np.count_nonzero(~np.isin(cells[0], cells[0][pairs[0]])))
    return Pairs(sample, candidate[pairs[0], CASE].astype(np.int64), unused)


def _units(sides: tuple[Floats, Floats], pairs: Ints) -> Ints:
    return np.column_stack([sides[0][pairs[0], UNIT], sides[1][pairs[1], UNIT]]).astype(np.int64)


def _has_one_unit_in_all(units: Ints) -> bool:
    return any((units == unit).any(axis=1).all() for unit in units[0])


def _ranks(keys: Ints) -> Ints:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _matched(first: Ints, second: Ints) -> Ints:
    """(2, pairs): the positions of the n-th occurrence of a key in each."""
    most = max(len(first), len(second))
    codes = first * most + _ranks(first), second * most + _ranks(second)
    return np.array(np.intersect1d(*codes, assume_unique=True, return_indices=True)[1:])


def _with_leftovers(values: Floats, cells: Ints, taken: Ints) -> Floats:
    """For each of ``taken``, the mean of its value and its share of its cell's unpaired ones."""
    left, order = (
        np.delete(np.arange(len(values)), taken),
        np.argsort(cells[taken], kind="stable"),
    )
    starts, ends = (
        np.searchsorted(cells[taken][order], cells[left], side) for side in ("left", "right")
    )
    left, starts, sizes = left[ends > starts], starts[ends > starts], (ends - starts)[ends > starts]
    hosts = order[starts + _ranks(cells[left]) % sizes]
    sums = values[taken] + np.bincount(hosts, values[left], len(taken))
    return np.asarray(sums / (1 + np.bincount(hosts, minlength=len(taken))))

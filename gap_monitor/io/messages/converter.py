"""Applying readings to the raw numbers of a message or a CSV row."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.io.messages.kernels import QUATERNION, SCALAR, convert
from gap_monitor.io.messages.readings import Key, Reading
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.jit import Floats, Ints

#: The gain that acts on each kind of target.
_GAIN_OF = {"position": "kp", "velocity": "kd"}
#: The relative tolerance for matching a raw number to ``Reading.unset``, so that the marker is
#: still recognized after it was rounded to a float32.
_UNSET_TOLERANCE = 1e-6


class _Equation(NamedTuple):
    """One row of a reading's matrix."""

    reading: Reading
    indices: list[int]  # Where the equation's inputs are among the raw numbers.
    weights: Floats  # One weight for each of ``indices``.
    offset: float
    column: int  # The signal's column; -1 if there is none, as for a quaternion's fourth row.


class SignalConverter:
    """Turns one arrangement of raw numbers into the values of a sample.

    ``find`` gives the index of a reading's raw number, or None to leave the reading out.
    """

    def __init__(
        self,
        readings: Sequence[Reading],
        find: Callable[[Reading, Key], int | None],
        layout: Layout,
        group: str,
    ) -> None:
        equations = [equation for reading in readings for equation in _equations(reading, find)]
        #: The columns, in ascending order, of the group's signals that ``values`` returns.
        self.columns = tuple(sorted({equation.column for equation in equations} - {-1}))
        index_of = {column: i for i, column in enumerate(self.columns)}
        self._kernel_tables = _kernel_tables(equations, index_of)

        # For each signal that can be unset: the index of the raw number to test, the marker value
        # that means "unset", and the two outputs to blank then (the signal and its gain).
        marked = [eq for eq in equations if eq.reading.unset is not None and eq.column >= 0]
        self._marker_indices = np.array(
            [equation.indices[np.abs(equation.weights).argmax()] for equation in marked], np.int64
        )
        self._markers = np.array([equation.reading.unset for equation in marked], float)
        self._marker_is_nan = np.isnan(self._markers)
        self._blanked = np.empty((len(marked), 2), np.int64)
        for i, equation in enumerate(marked):
            signal = index_of[equation.column]
            gain = index_of.get(_gain_column(layout, group, equation.column), signal)
            self._blanked[i] = signal, gain

        #: Whether a NaN in the result is the source's way to say that it has no reading now.
        self.lapses = bool(marked) and group == "state"

    def values(self, raw: Floats) -> Floats:
        """Convert raw numbers to one value for each of ``columns``.

        A state signal that is unset becomes NaN. An unset command becomes zero, as does its gain.
        """
        values = np.empty(len(self.columns))
        convert(raw, *self._kernel_tables, values)
        if len(self._marker_indices):
            numbers = raw[self._marker_indices]
            is_unset = np.abs(numbers - self._markers) <= _UNSET_TOLERANCE * np.abs(self._markers)
            is_unset |= np.isnan(numbers) & self._marker_is_nan
            values[self._blanked[is_unset]] = math.nan if self.lapses else 0.0
        return values


def _equations(reading: Reading, find: Callable[[Reading, Key], int | None]) -> Iterator[_Equation]:
    """The rows of a reading's matrix as equations; none if one of its raw numbers is missing.

    A row whose signal the robot lacks is left out, except in a quaternion, which needs all four.
    """
    indices = [index for key in reading.keys if (index := find(reading, key)) is not None]
    if len(indices) < len(reading.keys):
        return
    columns = (*reading.columns, -1) if reading.is_quaternion else reading.columns
    for weights, offset, column in zip(reading.matrix, reading.offset, columns, strict=True):
        if column >= 0 or reading.is_quaternion:
            yield _Equation(reading, indices, weights, offset, column)


def _kernel_tables(
    equations: Sequence[_Equation], index_of: dict[int, int]
) -> tuple[Ints, Floats, Ints]:
    """The ``indices``, ``weights`` and ``targets`` of ``kernels.convert``."""
    most_terms = max((len(equation.indices) for equation in equations), default=0)
    indices = np.zeros((len(equations), most_terms), np.int64)
    weights = np.zeros((len(equations), most_terms + 1))
    targets = np.zeros((len(equations), 2), np.int64)
    for i, equation in enumerate(equations):
        terms = len(equation.indices)
        indices[i, :terms] = equation.indices
        weights[i, :terms] = equation.weights
        weights[i, -1] = equation.offset
        targets[i, 0] = QUATERNION if equation.reading.is_quaternion else SCALAR
        targets[i, 1] = index_of.get(equation.column, -1)
    return indices, weights, targets


def _gain_column(layout: Layout, group: str, column: int) -> int:
    """The column of the gain on this target, such as a position's kp; -1 if there is none."""
    joint, _, quantity = layout.signals(group)[column].rpartition("/")
    if quantity not in _GAIN_OF:
        return -1
    return layout.index[group].get(f"{joint}/{_GAIN_OF[quantity]}", -1)

"""A Jacobian that stores only its dense blocks. It runs on the robot, where SciPy is too heavy."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gap_monitor.utils.jit import Flags, Floats, Ints


class Block(NamedTuple):
    """The derivatives of some residuals. They are zero along all other directions."""

    residuals: Ints
    directions: Ints
    derivatives: Floats  # (directions, residuals)


class Jacobian:
    """J, of shape (residuals, directions). Each residual is in exactly one of ``blocks``.

    Attributes:
        gram: (directions, directions) JᵀJ.
    """

    def __init__(self, blocks: Sequence[Block], direction_count: int) -> None:
        self._blocks = blocks
        self._residual_count = sum(len(block.residuals) for block in blocks)
        #: The direction of the blocks that each column stands for.
        self._columns = np.arange(direction_count)
        self._direction_count = direction_count
        #: The rank-one terms that are added to the blocks: a column and a row for each.
        self._corrections: list[tuple[Floats, Floats]] = []
        self.gram = np.zeros((direction_count, direction_count))
        for _, directions, derivatives in blocks:
            self.gram[np.ix_(directions, directions)] += derivatives @ derivatives.T

    @property
    def is_by_limbs(self) -> bool:
        """Whether some derivatives were taken to be zero, and not measured."""
        return any(len(block.directions) < self._direction_count for block in self._blocks)

    @property
    def column_norms(self) -> Floats:
        """(directions,): how much a step along each direction changes the residuals."""
        return np.asarray(np.sqrt(np.maximum(self.gram.diagonal(), 0)))

    def times(self, move: Floats) -> Floats:
        """J move: (residuals,)."""
        whole_move = np.zeros(self._direction_count)
        whole_move[self._columns] = move
        product = np.zeros(self._residual_count)
        for residuals, directions, derivatives in self._blocks:
            product[residuals] = whole_move[directions] @ derivatives
        for column, row in self._corrections:
            product += column * (row @ move)
        return product

    def transposed_times(self, values: Floats) -> Floats:
        """Jᵀ values: (directions,)."""
        whole_product = np.zeros(self._direction_count)
        for residuals, directions, derivatives in self._blocks:
            whole_product[directions] += derivatives @ values[residuals]
        product = whole_product[self._columns]
        for column, row in self._corrections:
            product += row * (column @ values)
        return product

    def along(self, is_kept: Flags) -> "Jacobian":
        """The same with only some of the directions."""
        narrower = copy.copy(self)
        narrower._columns = self._columns[is_kept]
        narrower._corrections = [(column, row[is_kept]) for column, row in self._corrections]
        narrower.gram = self.gram[np.ix_(is_kept, is_kept)]
        return narrower

    def corrected(self, move: Floats, change: Floats) -> "Jacobian":
        """Broyden's rank-one update, by the ``change`` of the residuals that ``move`` has brought.

        Measuring the Jacobian again would take many simulations. The update is spread over the
        columns in proportion to their effect on the residuals.
        """
        blame = move * (self.gram.diagonal() + 1)
        column, row = change - self.times(move), blame / (blame @ move)
        half_update = np.outer(self.transposed_times(column) + row * (column @ column) / 2, row)
        updated = copy.copy(self)
        updated._corrections = [*self._corrections, (column, row)]
        updated.gram = self.gram + half_update + half_update.T
        return updated

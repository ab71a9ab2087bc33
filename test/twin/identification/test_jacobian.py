"""The Jacobian in blocks, against the dense matrix that it stands for."""

import numpy as np
import pytest

from gap_monitor.twin.identification.jacobian import Block, Jacobian

RESIDUALS, DIRECTIONS = 30, 7


def random_jacobian(rng):
    blocks, dense = [], np.zeros((RESIDUALS, DIRECTIONS))
    for residuals in np.array_split(rng.permutation(RESIDUALS), 3):
        directions = np.flatnonzero(rng.random(DIRECTIONS) < 0.6)
        derivatives = rng.normal(size=(len(directions), len(residuals)))
        blocks.append(Block(residuals, directions, derivatives))
        dense[np.ix_(residuals, directions)] = derivatives.T
    return Jacobian(blocks, DIRECTIONS), dense


def assert_stands_for(jacobian, dense, rng):
    values, move = (rng.normal(size=size) for size in dense.shape)
    np.testing.assert_allclose(jacobian.times(move), dense @ move, atol=1e-10)
    np.testing.assert_allclose(jacobian.transposed_times(values), values @ dense, atol=1e-10)
    np.testing.assert_allclose(jacobian.gram, dense.T @ dense, atol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_blocks_corrections_and_selections_act_as_one_matrix(seed):
    rng = np.random.default_rng(seed)
    jacobian, dense = random_jacobian(rng)
    assert_stands_for(jacobian, dense, rng)
    for _ in range(3):
        move, change = rng.normal(size=dense.shape[1]), rng.normal(size=RESIDUALS)
        jacobian = jacobian.corrected(move, change)
        assert jacobian.times(move) == pytest.approx(change)
        is_kept = np.arange(len(move)) != rng.integers(len(move))
        dense = np.column_stack([jacobian.times(unit) for unit in np.eye(len(move))])[:, is_kept]
        jacobian = jacobian.along(is_kept)
        assert_stands_for(jacobian, dense, rng)

"""Small least-squares problems as numba kernels.

At these sizes a call into LAPACK costs far more than the arithmetic, and numba's own would load
SciPy into the node.
"""

import math

import numpy as np

from gap_monitor.utils.jit import Floats, inner_kernel

#: Jacobi's method converges quadratically, so a few columns need fewer sweeps than this.
MAX_SWEEPS = 8
#: A vector depends on the earlier ones if less than this share of its length is left beside them.
DEPENDENT_SHARE = 1e-9
#: Two columns are orthogonal once the cosine between them is below this.
ORTHOGONAL_COSINE = 1e-12


@inner_kernel
def _rotate_columns(matrix: Floats, p: int, q: int, cosine: float, sine: float) -> None:
    for i in range(len(matrix)):
        first, second = matrix[i, p], matrix[i, q]
        matrix[i, p], matrix[i, q] = cosine * first - sine * second, sine * first + cosine * second


@inner_kernel
def _column_product(matrix: Floats, p: int, q: int) -> float:
    product = 0.0
    for i in range(len(matrix)):
        product += matrix[i, p] * matrix[i, q]
    return product


@inner_kernel
def truncated_least_squares(matrix: Floats, target: Floats, cutoff: float) -> Floats:
    """As ``numpy.linalg.lstsq(matrix, target, cutoff)[0]``. It overwrites ``matrix``.

    Pairs of columns are rotated until all are orthogonal (Hestenes 1958). Their lengths are then
    the singular values, and the rotations together are the right singular vectors.
    """
    columns = matrix.shape[1]
    axes, solution = np.zeros((columns, columns)), np.zeros(columns)
    for p in range(columns):
        axes[p, p] = 1.0
    for _ in range(MAX_SWEEPS):
        is_orthogonal = True
        for p in range(columns):
            for q in range(p + 1, columns):
                pp, qq = _column_product(matrix, p, p), _column_product(matrix, q, q)
                pq = _column_product(matrix, p, q)
                if pq * pq > ORTHOGONAL_COSINE**2 * pp * qq:
                    is_orthogonal, angle = False, 0.5 * math.atan2(2 * pq, qq - pp)
                    _rotate_columns(matrix, p, q, math.cos(angle), math.sin(angle))
                    _rotate_columns(axes, p, q, math.cos(angle), math.sin(angle))
        if is_orthogonal:
            break

    largest_square = 0.0
    for p in range(columns):
        largest_square = max(largest_square, _column_product(matrix, p, p))
    for p in range(columns):
        square, along = _column_product(matrix, p, p), 0.0
        if square > cutoff**2 * largest_square:
            for i in range(len(target)):
                along += matrix[i, p] * target[i]
            for i in range(columns):
                solution[i] += axes[i, p] * along / square
    return solution


@inner_kernel
def _row_product(rows: Floats, first: int, second: int) -> float:
    product = 0.0
    for i in range(rows.shape[1]):
        product += rows[first, i] * rows[second, i]
    return product


@inner_kernel
def distance_from_span(rows: Floats) -> float:
    """The distance of the last of ``rows`` from the span of the others. It overwrites ``rows``.

    This is modified Gram-Schmidt, which moves each independent row to the front at unit length.
    """
    rank, length = 0, 0.0
    for r in range(len(rows)):
        whole_length = math.sqrt(_row_product(rows, r, r))
        for earlier in range(rank):
            along = _row_product(rows, r, earlier)
            for i in range(rows.shape[1]):
                rows[r, i] -= along * rows[earlier, i]
        length = math.sqrt(_row_product(rows, r, r))
        if length > DEPENDENT_SHARE * whole_length:
            for i in range(rows.shape[1]):
                rows[rank, i] = rows[r, i] / length
            rank += 1
    return length

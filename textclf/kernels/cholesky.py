"""Solves a large positive definite system in its own memory.

SciPy's Cholesky holds the GIL and cannot be cancelled, and NumPy's makes two copies in double
precision. By blocks, nearly all of the work is matrix products.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.jobs import check_cancelled

_BLOCK = 256


def solve_in_place(matrix: Array, right: Array) -> Array:
    """The solution of matrix @ x = right. Reads only the lower triangle, and overwrites it."""
    blocks = [slice(first, first + _BLOCK) for first in range(0, len(matrix), _BLOCK)]
    inverses = []  # of the factor's blocks on the diagonal
    for block in blocks:
        check_cancelled()
        done, rest = slice(block.start), slice(block.stop, None)
        diagonal = np.tril(matrix[block, block]) - matrix[block, done] @ matrix[block, done].T
        inverses.append(np.linalg.inv(np.linalg.cholesky(diagonal)))
        below = matrix[rest, block] - matrix[rest, done] @ matrix[block, done].T
        matrix[rest, block] = below @ inverses[-1].T
    solution = right.astype(matrix.dtype)
    for block, inverse in zip(blocks, inverses, strict=True):
        done = slice(block.start)
        solution[block] = inverse @ (solution[block] - matrix[block, done] @ solution[done])
    for block, inverse in zip(blocks[::-1], inverses[::-1], strict=True):
        rest = slice(block.stop, None)
        solution[block] = inverse.T @ (solution[block] - matrix[rest, block].T @ solution[rest])
    return solution

"""Sparse times dense, and the vector operations that optimizers repeat."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import gather, scatter
from textclf.kernels.jit import at, kernel


@kernel
def multiply(indptr: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    """out = X @ dense."""
    for row in range(len(out)):
        gather(indices, values, indptr[row], indptr[row + 1], dense, out[row])


@kernel
def add_transposed(indptr: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    """out += X.T @ dense."""
    for row in range(len(dense)):
        scatter(indices, values, indptr[row], indptr[row + 1], out, dense[row])


@kernel
def add_by_label(
    indptr: Array, indices: Array, values: Array, targets: Array, weights: Array, out: Array
) -> None:
    """out += X.T @ (targets * weights), at the cost of the few labels that each row has."""
    for row in range(len(targets)):
        for label in range(targets.shape[1]):
            if targets[row, label]:
                for entry in range(at(indptr[row]), at(indptr[row + 1])):
                    out[at(indices[entry]), label] += weights[row] * values[entry]


@kernel
def squared_lengths(indptr: Array, values: Array, out: Array) -> None:
    """Each row's squared Euclidean length."""
    for row in range(len(out)):
        total = 0.0
        for entry in range(at(indptr[row]), at(indptr[row + 1])):
            total += np.float64(values[entry]) * np.float64(values[entry])
        out[row] = total


@kernel
def centre_and_scale(gradient: Array, means: Array, scales: Array, out: Array) -> None:
    """out = T diag(scales) T' gradient, where T takes weights on centred columns to plain ones.

    The last row is the intercept's. `out` may be `gradient`.
    """
    last = len(means)
    intercept = gradient[last].copy()
    step = scales[last] * intercept
    for column in range(last):
        mean, scale = means[column], scales[column]
        for k in range(len(step)):
            moved = scale * (gradient[column, k] - mean * intercept[k])
            out[column, k] = moved
            step[k] -= mean * moved
    out[last] = step


@kernel
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for position in range(len(left)):
        total += np.float64(left[position]) * np.float64(right[position])
    return total


@kernel
def _combine(target: Array, keep: float, source: Array, scale: float) -> None:
    for position in range(len(target)):
        target[position] = keep * target[position] + scale * source[position]


def dot(left: Array, right: Array) -> float:
    """The dot product of two arrays.

    Summed in double precision, on one thread, so that it is the same in every worker.
    """
    return _dot(left.ravel(), right.ravel())


def add_scaled(target: Array, source: Array, scale: float, keep: float = 1.0) -> None:
    """target = keep * target + scale * source, in place. `target` must be contiguous."""
    number = target.dtype.type
    _combine(target.reshape(-1), number(keep), source.ravel(), number(scale))


@kernel
def add_rows(total: Array, rows: Array, values: Array) -> None:
    """total[rows] += values, which NumPy does in three passes."""
    for place in range(len(rows)):
        for column in range(values.shape[1]):
            total[at(rows[place]), column] += values[place, column]

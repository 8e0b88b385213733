"""Coordinate descent on quadratic models with an elastic-net penalty, for all classes at once."""

from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import gather, weighted_scatter
from textclf.kernels.jit import helper, kernel


@helper
def _minimum(pull: Any, curvature: Any, l1: Any) -> Any:
    """Of curvature * w^2 / 2 - pull * w + l1 * |w|: soft thresholding."""
    return (pull - min(max(pull, -l1), l1)) / curvature


@kernel
def sweep(
    indptr: Array,
    rows: Array,
    values: Array,
    order: Array,
    curvatures: Array,
    masses: Array,
    squares: Array,
    penalties: Array,
    slopes: Array,
    weights: Array,
    intercept: Array,
) -> float:
    """Minimise over each column of `order` in turn. Returns about twice the decrease.

    The matrix is stored by columns. `slopes` and `curvatures` are the models' derivatives, rows by
    classes; `masses` and `squares` sum a column's curvatures times its values, and their squares.
    `penalties` are the weights' L1 and L2, and the intercept's L1. The rows of `intercept` are its
    pull, its curvature, and its value when `slopes` were taken.

    The intercept is at its optimum throughout, which centres the columns and keeps them sparse.
    """
    l1, l2, intercept_l1 = penalties[0], penalties[1], penalties[2]
    pulls, totals, starts = intercept[0], intercept[1], intercept[2]
    sums, steps = np.empty_like(pulls), np.empty_like(pulls)
    zero, least = weights.dtype.type(0), weights.dtype.type(1e-5)
    gain = 0.0
    for column in order:
        start, end = indptr[column], indptr[column + 1]
        gather(rows, values, start, end, slopes, sums)
        gained = zero
        for k in range(len(sums)):
            old, mass, plain = weights[column, k], masses[column, k], squares[column, k]
            before = _minimum(pulls[k], totals[k], intercept_l1)
            slope = sums[k] + mass * (before - starts[k])
            centred = max(plain - mass * mass / totals[k], least * plain)
            new = _minimum(centred * old - slope, centred + l2, l1)
            after = _minimum(pulls[k] - mass * (new - old), totals[k], intercept_l1)
            # At its kink the intercept cannot follow, and only the uncentred step is safe.
            at_kink = (intercept_l1 > zero) & (before * after <= zero)
            curvature = plain if at_kink else centred
            new = _minimum(curvature * old - slope, curvature + l2, l1)
            weights[column, k], steps[k] = new, new - old
            pulls[k] -= mass * (new - old)
            gained += (curvature + l2) * (new - old) * (new - old)
        if gained:
            weighted_scatter(rows, values, start, end, slopes, steps, curvatures)
            gain += gained
    return gain

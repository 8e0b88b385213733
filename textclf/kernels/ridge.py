"""Dual coordinate descent for ridge regression, on rows that are centred implicitly."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.intrinsics import prefetch
from textclf.kernels.jit import at, kernel


@kernel
def ridge_pass(
    indptr: Array,
    indices: Array,
    values: Array,
    targets: Array,
    penalties: Array,
    curvatures: Array,
    on_mean: Array,
    mean_square: float,
    order: Array,
    duals: Array,
    sums: Array,
) -> float:
    """One exact step on each row's dual. Returns the duality gap that it met, over alpha.

    With m the mean row, the weights are `sums` - m * sum(`duals`). `on_mean` is each row's product
    with m, `mean_square` is m . m, and `curvatures` are the centred rows' squared lengths.
    """
    total, along_mean, gap = duals.sum(), (duals * on_mean).sum(), 0.0
    for place in range(len(order)):
        row, ahead = order[place], order[min(place + 2, len(order) - 1)]
        prefetch(indices, indptr[ahead])
        prefetch(values, indptr[ahead])
        entries, product = range(at(indptr[row]), at(indptr[row + 1])), np.float32(0)
        for entry in entries:
            product += values[entry] * sums[at(indices[entry])]
        error = targets[row] - (product - along_mean + total * (mean_square - on_mean[row]))
        residual = error - penalties[row] * duals[row]
        step = residual / (curvatures[row] + penalties[row])
        for entry in entries:
            sums[at(indices[entry])] += np.float32(step) * values[entry]
        duals[row] += step
        total += step
        along_mean += step * on_mean[row]
        gap += residual**2 / penalties[row]
    return gap

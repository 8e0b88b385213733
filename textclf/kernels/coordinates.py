"""Coordinate descent on a quadratic model with an elastic-net penalty, for one class."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.jit import at, kernel

_MAX_SWEEPS = 100


@kernel
def descend(
    indptr: Array,
    rows: Array,
    values: Array,
    active: Array,
    slopes: Array,
    curvatures: Array,
    l1: float,
    l2: float,
    free_intercept: bool,
    weights: Array,
) -> float:
    """Move `weights`, those of the `active` columns, towards the model's minimum.

    The matrix is stored by columns. `slopes` and `curvatures` are each row's first and second
    derivative; `slopes` is used up. A free intercept is kept at its optimum throughout, which
    centres the columns without densifying them. Returns the intercept's step.
    """
    total_curvature = total_slope = 0.0
    for row in range(len(slopes)):
        total_curvature += curvatures[row]
        total_slope += slopes[row]
    inverse = 1 / total_curvature if free_intercept else 0.0
    masses, diagonal = np.empty(len(active)), np.empty(len(active))
    for place in range(len(active)):
        mass = square = 0.0
        for entry in range(at(indptr[active[place]]), at(indptr[active[place] + 1])):
            weighted = curvatures[at(rows[entry])] * values[entry]
            mass += weighted
            square += weighted * values[entry]
        masses[place], diagonal[place] = mass, max(square - mass * mass * inverse, 1e-9 * square)
    gained = 0.0
    for sweep in range(_MAX_SWEEPS):
        gain = 0.0
        for place in range(len(active)):
            old = weights[place]
            # Most zeros stay zero, so they are checked on every fourth sweep only.
            if diagonal[place] == 0 or (old == 0 and sweep % 4):
                continue
            entries = range(at(indptr[active[place]]), at(indptr[active[place] + 1]))
            slope = -masses[place] * total_slope * inverse
            for entry in entries:
                slope += slopes[at(rows[entry])] * values[entry]
            pull = diagonal[place] * old - slope
            new = (max(pull - l1, 0.0) + min(pull + l1, 0.0)) / (diagonal[place] + l2)
            if new != old:
                weights[place] = new
                total_slope += (new - old) * masses[place]
                gain += (diagonal[place] + l2) * (new - old) ** 2
                for entry in entries:
                    row = at(rows[entry])
                    slopes[row] += (new - old) * curvatures[row] * values[entry]
        gained += gain
        if gain <= 0.003 * gained:
            break
    return -total_slope * inverse

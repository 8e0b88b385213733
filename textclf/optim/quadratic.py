"""The minimum of a quadratic model of the loss, plus the penalty: a proximal Newton step."""

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.coordinates import sweep
from textclf.kernels.sparse import Sparse
from textclf.optim.objective.problem import Problem

_MAX_SWEEPS = 100
_ZEROS_EVERY = 4  # sweeps; most columns whose weights are all zero stay so
_SOLVED = 0.02  # a sweep that adds under this share of the gain so far is the last


def minimize_model(
    problem: Problem,
    columns: Sparse,
    start: Array,
    slopes: Array,
    curvatures: Array,
    random: np.random.Generator,
) -> Array:
    """New weights for these `columns` and, last, the intercept, by coordinate descent.

    `slopes` and `curvatures` are the loss's derivatives at `start`, rows by classes. Each class
    has a model of its own.
    """
    slopes, curvatures = problem.weighed(slopes), problem.weighed(curvatures)
    masses, squares = columns @ curvatures, columns.squared() @ curvatures + 1e-30
    intercept_l1, intercept_l2 = (problem.l1, problem.l2) if problem.penalize_intercept else (0, 0)
    total_slope, total_curvature = (
        np.einsum("ij->j", by_row, dtype=np.float64) for by_row in (slopes, curvatures)
    )
    pull = total_curvature * start[-1] - total_slope
    intercept = np.array([pull, total_curvature + intercept_l2, start[-1]], start.dtype)
    penalties = np.array([problem.l1, problem.l2, intercept_l1], start.dtype)
    model = curvatures, masses, squares, penalties

    weights, gained = start.copy(), 0.0
    for number in range(_MAX_SWEEPS):
        order = random.permutation(len(columns))
        if problem.l1 and number % _ZEROS_EVERY:
            order = order[weights[order].any(axis=1)]
        gain = sweep(*columns.arrays, order, *model, slopes, weights, intercept)
        gained += gain
        if gain <= _SOLVED * gained:
            break
    pull, curvature, _ = intercept
    weights[-1] = (pull - np.clip(pull, -intercept_l1, intercept_l1)) / curvature
    return weights

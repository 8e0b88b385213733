"""Newton's method, each step solved loosely by preconditioned conjugate gradients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.line_search import advance
from textclf.optim.problem import Point, Problem

_MAX_INNER = 200
_FORCING = 0.5
# The Hessian's full diagonal would scatter the many eigenvalues that equal the penalty.
_DIAGONAL_SHARE = 0.01


@dataclass(frozen=True)
class NewtonCg(Optimizer):
    """optimizer=newton_cg: Newton's method, with each step found by conjugate gradients."""

    name = "newton_cg"
    handles = frozenset({Trait.UNPENALIZED})
    merges = centers = True

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        squares = problem.design.features.squared()
        point: Point | None = problem.at(weights)
        while point is not None:
            gradient = problem.gradient(weights, point.slopes)
            yield State.at(problem, weights, point, gradient)
            by_row = problem.weighed(problem.loss.curvature(point.slopes, problem.targets))
            # One scale a column keeps a softmax's rows of weights summing to zero.
            by_row = by_row.mean(axis=1, keepdims=True)
            diagonal = np.vstack([squares.transposed_times(by_row), by_row.sum(keepdims=True)])
            floor = problem.l2 or 1e-3 * float(diagonal.mean()) + 1e-30
            scales = 1 / (floor + _DIAGONAL_SHARE * diagonal)
            if not problem.penalize_intercept:
                scales[-1] = max(scales[-1, 0], 1 / (diagonal[-1, 0] + 1e-30))
            point = advance(problem, weights, point, _solve(problem, point, gradient, scales))


def _solve(problem: Problem, point: Point, gradient: Array, scales: Array) -> Array:
    """Stops when an iteration adds little to the decrease that the quadratic model predicts."""
    step, residual = np.zeros_like(gradient), -gradient
    search = residual * scales
    scaled = np.empty_like(search)
    size, decrease = dot(residual, search), 0.0
    for iteration in range(1, _MAX_INNER + 1):
        bent = problem.loss.bend(point.slopes, problem.targets, problem.design.scores(search))
        product = problem.gradient(search, bent)
        if not (curvature := dot(search, product)) > 0:
            return step if iteration > 1 else search
        add_scaled(step, search, size / curvature)
        gain = size * size / curvature
        decrease += gain
        if iteration * gain <= _FORCING * decrease:
            break
        add_scaled(residual, product, -size / curvature)
        np.multiply(residual, scales, out=scaled)
        size, previous = dot(residual, scaled), size
        add_scaled(search, scaled, 1.0, keep=size / previous)
    return step

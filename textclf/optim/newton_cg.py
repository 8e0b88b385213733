"""Newton's method, each step solved loosely by preconditioned conjugate gradients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.line_search import advance
from textclf.optim.objective.problem import Point, Problem
from textclf.optim.preconditioner import Preconditioner

_MAX_INNER = 200
_FORCING = 0.5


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
            direction = _solve(problem, point, gradient, Preconditioner.at(problem, point, squares))
            point = advance(problem, weights, point, direction)


def _solve(problem: Problem, point: Point, gradient: Array, precondition: Preconditioner) -> Array:
    """Stops when an iteration adds little to the decrease that the quadratic model predicts."""
    step, residual = np.zeros_like(gradient), -gradient
    search = precondition(residual)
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
        precondition(residual, out=scaled)
        size, previous = dot(residual, scaled), size
        add_scaled(search, scaled, 1.0, keep=size / previous)
    return step

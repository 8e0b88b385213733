"""Proximal Newton steps solved by coordinate descent: the optimizer for L1 and elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.coordinates import descend
from textclf.kernels.products import dot
from textclf.kernels.sparse import Sparse
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.problem import Point, Problem

_HALVINGS = 30
_LEAST_CURVATURE = 1e-6


@dataclass(frozen=True)
class Coordinate(Optimizer):
    """optimizer=coordinate: coordinate descent, for penalties with an L1 part."""

    name = "coordinate"
    handles = frozenset({Trait.L1})

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        columns = _penalized_columns(problem)
        point = problem.at(weights)
        random = np.random.default_rng(seed)
        while True:
            gradient = problem.gradient(weights, point.slopes)
            state = State.at(problem, weights, point, gradient)
            step = _Step(problem, columns, weights, point, gradient, random)
            assert state.objective is not None
            yield replace(state, gap=step.promised / state.objective)
            if (reached := step.take()) is None:
                return
            point = reached


class _Step:
    """The minimum of each class's quadratic model, over the columns that are or want to be used."""

    def __init__(
        self,
        problem: Problem,
        columns: Sparse,
        weights: Array,
        point: Point,
        gradient: Array,
        random: np.random.Generator,
    ) -> None:
        self.problem, self.weights, self.point = problem, weights, point
        self.direction = np.zeros_like(weights)
        curvatures = problem.loss.curvature(point.slopes, problem.targets) + _LEAST_CURVATURE
        slopes, curvatures = (
            np.ascontiguousarray(problem.weighed(by_row).T, np.float64)
            for by_row in (point.slopes, curvatures)
        )
        wanted = problem.penalized((weights != 0) | (np.abs(gradient) > problem.l1))
        free = not problem.penalize_intercept
        for k, flags in enumerate(np.ascontiguousarray(wanted.T)):
            active = random.permutation(np.flatnonzero(flags))
            moved = weights[active, k].astype(np.float64)
            model = *columns.arrays, active, slopes[k], curvatures[k]
            self.direction[-1, k] = descend(*model, problem.l1, problem.l2, free, moved)
            self.direction[active, k] = moved - weights[active, k]
        self.changed = np.flatnonzero(problem.penalized(self.direction))
        self.promised = -dot(gradient, self.direction) - self._penalty_rise(1.0, smooth=False)

    def take(self) -> Point | None:
        change, size = self.problem.design.scores(self.direction), 1.0
        for _ in range(_HALVINGS):
            reached = self.problem.at_scores(self.point.scores + size * change)
            rise = reached.data_loss - self.point.data_loss + self._penalty_rise(size, smooth=True)
            if rise <= -0.01 * size * self.promised:
                self.weights += size * self.direction
                return reached
            size /= 2
        return None

    def _penalty_rise(self, size: float, smooth: bool) -> float:
        old = self.weights.ravel()[self.changed].astype(np.float64)
        new = old + size * self.direction.ravel()[self.changed]
        squares = self.problem.l2 / 2 * (new**2 - old**2).sum() if smooth else 0.0
        return float(self.problem.l1 * (np.abs(new) - np.abs(old)).sum() + squares)


def _penalized_columns(problem: Problem) -> Sparse:
    """The matrix by columns; a penalised intercept is one more column, of ones."""
    columns = problem.design.by_columns
    if not problem.penalize_intercept:
        return columns
    return Sparse(
        np.append(columns.indptr, columns.indptr[-1] + columns.width),
        np.append(columns.indices, np.arange(columns.width, dtype=np.int32)),
        np.append(columns.values, np.ones(columns.width, np.float32)),
        columns.width,
    )

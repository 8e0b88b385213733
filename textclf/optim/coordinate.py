"""Proximal Newton steps solved by coordinate descent: the optimizer for L1 and elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import dot
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.objective.problem import Point, Problem
from textclf.optim.quadratic import minimize_model

_HALVINGS = 30
_LEAST_CURVATURE = 1e-6
# Far from the optimum, a row's curvature is taken as at least this share of its slope.
_MOST_DAMPING = 0.25
_NEAR = 0.01  # a step whose predicted decrease is under this share is near the optimum
# Scales the curvature under momentum, since two rival classes can have twice the diagonal's.
_CAUTION = 1.5
_RATIOS = 0.1, 0.97  # the least and the largest ratio of a decrease to the one before
_WINDOW = 4  # iterations; or a tenth of them, where the fit is slow


@dataclass(frozen=True)
class Coordinate(Optimizer):
    """optimizer=coordinate: coordinate descent, for penalties with an L1 part."""

    name = "coordinate"
    handles = frozenset({Trait.L1})
    merges = True

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        start = _Place.at(problem, weights, problem.design.scores(weights))
        yield start.state()
        steps = _newton_steps if problem.loss.suits_newton else _with_momentum
        yield from steps(start, np.random.default_rng(seed))


def _newton_steps(here: _Place, random: np.random.Generator) -> Iterator[State]:
    """Plain proximal Newton. What is left is the sum of a geometric series of decreases."""
    predicted = 1.0
    while True:
        step = _Step(here, predicted, 1.0, random)
        predicted, before = step.predicted, predicted
        reached = step.take()
        if reached is None:
            yield here.state(predicted)
            return
        here = reached
        ratio = float(np.clip(predicted / (before or 1), *_RATIOS))
        yield here.state(predicted * ratio / (1 - ratio))


def _with_momentum(here: _Place, random: np.random.Generator) -> Iterator[State]:
    """Nesterov's acceleration, with restarts, for a loss on which Newton's steps would crawl.

    One step then says little of what is left, so the last few stand in for it.
    """
    before, predicted, run = here, 1.0, 0
    objectives = [here.objective]
    while True:
        origin = here.beyond(before, run / (run + 3)) if run else here
        step = _Step(origin, predicted, _CAUTION if run else 1.0, random)
        reached, predicted = step.take(), step.predicted
        if reached is None and not run:
            yield here.state(predicted)
            return
        if reached is None or reached.objective > here.objective:
            run = 0
            continue
        here, before = reached, here
        run = run + 1 if predicted < _NEAR else 0
        objectives.append(here.objective)
        window = min(max(_WINDOW, len(objectives) // 10), len(objectives) - 1)
        yield here.state(objectives[-1 - window] / here.objective - 1)


@dataclass(frozen=True, eq=False)
class _Place:
    """Weights, with their scores and objective."""

    problem: Problem
    weights: Array
    point: Point
    objective: float

    @classmethod
    def at(cls, problem: Problem, weights: Array, scores: Array) -> _Place:
        point = problem.at_scores(scores)
        return cls(problem, weights, point, point.data_loss + problem.penalty(weights))

    def beyond(self, before: _Place, share: float) -> _Place:
        """Further along the way from `before`, by this share of it."""
        weights = self.weights + share * (self.weights - before.weights)
        scores = self.point.scores + share * (self.point.scores - before.point.scores)
        return _Place.at(self.problem, weights, scores)

    def state(self, gap: float | None = None) -> State:
        return State(self.weights, gap, self.objective)


class _Step:
    """The minimum of each class's quadratic model, over the columns that are or want to be used.

    `predicted` is the decrease that the slopes foretell, as a share of the objective.
    """

    def __init__(
        self, origin: _Place, last_predicted: float, caution: float, random: np.random.Generator
    ) -> None:
        problem, weights, slopes = origin.problem, origin.weights, origin.point.slopes
        gradient = problem.gradient(weights, slopes)
        wanted = ((weights != 0) | (np.abs(gradient) > problem.l1))[:-1]
        active = np.flatnonzero(wanted.any(axis=1))
        self.origin, self.columns = origin, problem.design.columns(active)
        self.places = np.append(active, len(wanted))  # the intercept is last

        curvatures = problem.loss.curvature(slopes, problem.targets)
        curvatures = np.maximum(curvatures, min(last_predicted, _MOST_DAMPING) * np.abs(slopes))
        curvatures = caution * curvatures + _LEAST_CURVATURE
        self.old = weights[self.places]
        self.new = minimize_model(problem, self.columns, self.old, slopes, curvatures, random)

        rises = problem.penalized(np.abs(self.new) - np.abs(self.old))
        decrease = dot(gradient[self.places], self.old - self.new)
        decrease -= problem.l1 * float(rises.sum(dtype=np.float64))
        self.predicted = max(decrease, 0.0) / origin.objective

    def take(self) -> _Place | None:
        """Halves the step until it lowers the objective (Armijo's rule); None if it never does."""
        origin, problem, step = self.origin, self.origin.problem, self.new - self.old
        change = self.columns.transposed_times(step[:-1]) + step[-1]
        for halvings in range(_HALVINGS):
            size = 0.5**halvings
            moved = self.old + size * step
            point = problem.at_scores(origin.point.scores + size * change)
            objective = point.data_loss + problem.penalty(moved)
            if objective < origin.objective * (1 - 0.01 * size * self.predicted):
                weights = np.zeros_like(origin.weights)
                weights[self.places] = moved
                return _Place(problem, weights, point, objective)
        return None

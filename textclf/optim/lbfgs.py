"""Limited-memory BFGS."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.line_search import advance
from textclf.optim.problem import Problem

_MEMORY = 5
# A step, the change in the gradient over it, and their dot product.
History = deque[tuple[Array, Array, float]]


@dataclass(frozen=True)
class Lbfgs(Optimizer):
    """optimizer=lbfgs: limited-memory BFGS."""

    name = "lbfgs"
    handles = frozenset({Trait.UNPENALIZED})
    merges = centers = True

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        history: History = deque(maxlen=_MEMORY)
        point = problem.at(weights)
        gradient = problem.gradient(weights, point.slopes)
        while True:
            yield State.at(problem, weights, point, gradient)
            step = weights.copy()
            reached = advance(problem, weights, point, _direction(problem, gradient, history))
            if reached is None:
                return
            point, change = reached, gradient
            gradient = problem.gradient(weights, point.slopes)
            add_scaled(step, weights, 1.0, keep=-1.0)
            add_scaled(change, gradient, 1.0, keep=-1.0)
            if (curvature := dot(step, change)) > 0:
                history.append((step, change, curvature))


def _direction(problem: Problem, gradient: Array, history: History) -> Array:
    """The two-loop recursion."""
    direction = -gradient
    if not history:
        return direction / gradient.dtype.type(problem.total_weight)
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(dot(step, direction) / curvature)
        add_scaled(direction, change, -shares[-1])
    _, change, curvature = history[-1]
    direction *= curvature / dot(change, change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        add_scaled(direction, step, share - dot(change, direction) / curvature)
    return direction

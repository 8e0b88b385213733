"""Limited-memory BFGS."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.line_search import advance
from textclf.optim.objective.problem import Problem
from textclf.optim.preconditioner import Preconditioner

MEMORY = 5
_RESCALE_EVERY = 4  # iterations; the curvature changes slowly
# A step, the change in the gradient over it, and their dot product.
History = deque[tuple[Array, Array, float]]


@dataclass(frozen=True)
class Lbfgs(Optimizer):
    """optimizer=lbfgs: limited-memory BFGS."""

    name = "lbfgs"
    handles = frozenset({Trait.UNPENALIZED})
    merges = centers = True

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        history: History = deque(maxlen=MEMORY)
        squares = problem.design.features.squared()
        point = problem.at(weights)
        gradient = problem.gradient(weights, point.slopes)
        for iteration in count():
            yield State.at(problem, weights, point, gradient)
            if iteration % _RESCALE_EVERY == 0:
                precondition = Preconditioner.at(problem, point, squares)
            step = quasi_newton_step(gradient, history, precondition)
            if (reached := advance(problem, weights, point, step)) is None:
                return
            point, change = reached, gradient
            gradient = problem.gradient(weights, point.slopes)
            add_scaled(change, gradient, 1.0, keep=-1.0)
            if (curvature := dot(step, change)) > 0:
                history.append((step, change, curvature))


def quasi_newton_step(gradient: Array, history: History, precondition: Preconditioner) -> Array:
    """The two-loop recursion, with the preconditioner as its first guess at the inverse Hessian."""
    direction = -gradient
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(dot(step, direction) / curvature)
        add_scaled(direction, change, -shares[-1])
    precondition(direction, out=direction)
    if not history:
        return direction * direction.dtype.type(precondition.scales[-1])
    _, change, curvature = history[-1]
    direction *= curvature / dot(change, precondition(change))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        add_scaled(direction, step, share - dot(change, direction) / curvature)
    return direction

"""L-BFGS on a loss that is summed over parts, so their mix of classes cannot matter."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import add_scaled, dot
from textclf.optim.base import Optimizer, State
from textclf.optim.lbfgs import MEMORY, History, quasi_newton_step
from textclf.optim.objective.problem import Problem
from textclf.optim.preconditioner import Preconditioner

_TRIALS, _SUFFICIENT = 12, 1e-4
_RECENT = 5  # iterations, whose gain stands for what is left


class SummedLoss(Protocol):
    """A loss of which only sums over the rows are seen. Each takes one round of the workers."""

    def at(self, weights: Array) -> tuple[float, Array]:
        """The loss, and its gradient."""

    @property
    def moments(self) -> tuple[float, Array, Array]:
        """The rows' summed weight, and each feature's weighted sum and sum of squares."""


@dataclass(frozen=True)
class SummedLbfgs(Optimizer):
    """Its `Problem` gives the penalty and the shapes. The rows there are only a sample."""

    name = "lbfgs"

    loss: SummedLoss

    def __post_init__(self) -> None:
        """No user sets it."""

    def pose(self, problem: Problem) -> Problem:
        """So that the curves are means over all the rows."""
        scale = self.loss.moments[0] / problem.total_weight
        return replace(problem, row_weights=scale * problem.row_weights)

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        history: History = deque(maxlen=MEMORY)
        # A loss bends most at the start, and about half as much near the optimum.
        bent = (moment * problem.loss.most_curvature / 2 for moment in self.loss.moments)
        precondition = Preconditioner.of_moments(problem, weights.dtype, *bent)  # type: ignore[arg-type]
        objective, gradient = self._penalized(problem, weights)
        earlier = deque([np.inf], maxlen=_RECENT)
        while True:
            gap = problem.relative_gap(earlier[0] - objective, objective)
            yield State(weights, gap, objective, float(np.sqrt(dot(gradient, gradient))))
            step = quasi_newton_step(gradient, history, precondition)
            earlier.append(objective)
            if (
                reached := self._search(problem, weights, step, objective, dot(gradient, step))
            ) is None:
                return
            change, (objective, gradient) = gradient, reached
            add_scaled(change, gradient, 1.0, keep=-1.0)
            if (curvature := dot(step, change)) > 0:
                history.append((step, change, curvature))

    def _search(
        self, problem: Problem, weights: Array, step: Array, objective: float, slope: float
    ) -> tuple[float, Array] | None:
        """Backtracks `step` in place, and takes it. None if rounding hides any further gain."""
        for _ in range(_TRIALS):
            trial = weights + step
            value, gradient = self._penalized(problem, trial)
            if value < objective + _SUFFICIENT * slope:
                weights[:] = trial
                return value, gradient
            # To the least of the parabola through both ends.
            factor = float(
                np.clip(np.nan_to_num(-slope / (2 * (value - objective - slope))), 0.02, 0.5)
            )
            step *= factor
            slope *= factor
        return None

    def _penalized(self, problem: Problem, weights: Array) -> tuple[float, Array]:
        loss, gradient = self.loss.at(weights)
        add_scaled(problem.penalized(gradient), problem.penalized(weights), problem.l2)
        return loss + problem.penalty(weights), gradient

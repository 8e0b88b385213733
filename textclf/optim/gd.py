"""Full-batch gradient descent at a fixed rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from textclf.base.settings import Count, NonNegative, Positive, Range
from textclf.base.strings import Array
from textclf.kernels.products import add_scaled
from textclf.optim.base import EarlyStops, Optimizer, State, Trait
from textclf.optim.problem import Problem


@dataclass(frozen=True)
class RateOptimizer(Optimizer):
    """An optimizer with a learning rate, and rules for stopping short of the optimum."""

    handles = frozenset({Trait.UNPENALIZED})

    lr: Positive
    grad_change: NonNegative
    loss_change: NonNegative
    patience: Count | None
    validation_fraction: Annotated[float, Range(0, 0.5, above=True)]

    @property
    def early_stops(self) -> EarlyStops:
        fraction = self.validation_fraction if self.patience else 0.0
        return EarlyStops(self.grad_change, self.loss_change, self.patience, fraction)

    def advice_on_divergence(self) -> str:
        return f"The rate optimizer.lr={self.lr:g} is too large; try optimizer.lr={self.lr / 10:g}."


@dataclass(frozen=True)
class GradientDescent(RateOptimizer):
    name = "gd"
    merges = centers = True

    reduction: Literal["mean", "sum"]

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        rate = self.lr / problem.total_weight if self.reduction == "mean" else self.lr
        while True:
            point = problem.at(weights)
            gradient = problem.gradient(weights, point.slopes)
            yield State.at(problem, weights, point, gradient)
            add_scaled(weights, gradient, -rate)

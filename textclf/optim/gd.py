"""Full-batch gradient descent at a fixed rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from textclf.base.arrays import Array
from textclf.base.settings import Count, NonNegative, Positive, Range
from textclf.kernels.products import add_scaled
from textclf.optim.base import EarlyStops, Optimizer, State, Trait
from textclf.optim.problem import Problem


@dataclass(frozen=True)
class RateOptimizer(Optimizer):
    """An optimizer with a learning rate, and rules for stopping short of the optimum."""

    handles = frozenset({Trait.UNPENALIZED})

    lr: Positive | Literal["auto"]
    grad_change: NonNegative
    loss_change: NonNegative
    patience: Count | None
    validation_fraction: Annotated[float, Range(0, 0.5, above=True)]

    @property
    def overrules(self) -> dict[str, str]:
        return {} if self.patience else {"optimizer.validation_fraction": "optimizer.patience=null"}

    @property
    def early_stops(self) -> EarlyStops:
        fraction = self.validation_fraction if self.patience else 0.0
        return EarlyStops(self.grad_change, self.loss_change, self.patience, fraction)

    @property
    def rate(self) -> float:
        assert self.lr != "auto"
        return self.lr

    def solver(self, problem: Problem) -> Optimizer:
        return (
            replace(self, lr=float(f"{self.stable_rate(problem):.3g}"))
            if self.lr == "auto"
            else self
        )

    def stable_rate(self, problem: Problem) -> float:
        raise NotImplementedError

    def advice_on_divergence(self) -> str:
        return (
            f"The rate optimizer.lr={self.rate:g} is too large; try "
            f"optimizer.lr={self.rate / 10:g}."
        )


@dataclass(frozen=True)
class GradientDescent(RateOptimizer):
    """optimizer=gd: full-batch gradient descent."""

    name = "gd"
    merges = centers = True

    reduction: Literal["mean", "sum"]

    def stable_rate(self, problem: Problem) -> float:
        """Descent diverges from 2 over the objective's greatest curvature."""
        rows = len(problem.targets) * float(problem.row_weights.max())
        curvature = problem.loss.most_curvature * problem.design.stretch() * rows + problem.l2
        return 1.5 / curvature * (problem.total_weight if self.reduction == "mean" else 1)

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        rate = self.rate / (problem.total_weight if self.reduction == "mean" else 1)
        while True:
            point = problem.at(weights)
            gradient = problem.gradient(weights, point.slopes)
            yield State.at(problem, weights, point, gradient)
            add_scaled(weights, gradient, -rate)

"""Full-batch gradient descent at a fixed rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import SettingError
from textclf.base.settings import Count, NonNegative, Positive, Range
from textclf.kernels.products import add_scaled
from textclf.optim.base import EarlyStops, Optimizer, State, Trait
from textclf.optim.objective.problem import Problem
from textclf.optim.preconditioner import Preconditioner

SAFE_STEP = 1.5  # over the greatest curvature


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
        """The rate that lr=auto stands for."""
        raise SettingError(
            f"optimizer={self.name} cannot choose a rate. Give optimizer.lr a number."
        )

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
    center: bool | Literal["auto"]

    def solver(self, problem: Problem) -> Optimizer:
        if self.center == "auto":
            return replace(self, center=self.lr == "auto").solver(problem)
        return super().solver(problem)

    def stable_rate(self, problem: Problem) -> float:
        """Descent diverges from 2 over the objective's greatest curvature."""
        if self.center:
            stretch = problem.design.centered.stretch(intercept=0.0)
            curvature = _most_curvature(problem) * stretch + problem.l2
            if problem.penalize_intercept:  # which the weights now move too
                curvature += 2 * problem.l2 * float(np.square(problem.design.means).sum())
        else:
            curvature = _most_curvature(problem) * problem.design.stretch() + problem.l2
        return SAFE_STEP / max(curvature, 1e-6) * self._divisor(problem)

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        rate = self.rate / self._divisor(problem)
        centre = _centring(problem, rate, weights.dtype) if self.center else None
        while True:
            point = problem.at(weights)
            gradient = problem.gradient(weights, point.slopes)
            yield State.at(problem, weights, point, gradient)
            if centre is not None:
                centre(gradient, out=gradient)
            add_scaled(weights, gradient, -rate)

    def _divisor(self, problem: Problem) -> float:
        return problem.total_weight if self.reduction == "mean" else 1.0


def _most_curvature(problem: Problem) -> float:
    """Of the summed loss, along a column of ones."""
    return problem.loss.most_curvature * len(problem.targets) * float(problem.row_weights.max())


def _centring(problem: Problem, rate: float, dtype: np.dtype[Any]) -> Preconditioner:
    """Steps on centred columns, with the intercept at a rate of its own.

    The intercept is in every row and a word in few, so its rate would hold the words back.
    """
    design, scales = problem.design, np.ones(problem.design.features.width + 1, dtype)
    scales[-1] = SAFE_STEP / (_most_curvature(problem) + 2 * problem.l2) / rate
    means = design.means - (0 if design.center is None else design.center)
    return Preconditioner(means.astype(dtype), scales)

"""The objective: sum of row_weight * loss, + l2 / 2 * |W|^2 + l1 * |W|_1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels.products import dot
from textclf.optim.objective.design import Design
from textclf.optim.objective.losses import Loss

_FULL_PROGRESS, _LEAST_PROGRESS = 0.4, 0.005


@dataclass(frozen=True, eq=False)
class Point:
    """The objective's parts at some scores. `slopes` are not yet weighed by row."""

    scores: Array
    slopes: Array
    data_loss: float


@dataclass(frozen=True, eq=False)
class Problem:
    """A penalised loss on a design matrix: what an optimizer minimises."""

    design: Design
    targets: Array
    loss: Loss
    row_weights: Array
    l2: float = 0.0
    l1: float = 0.0
    penalize_intercept: bool = False
    exclusive: bool = False  # each row is in exactly one of the targets' columns
    dtype: type[np.floating] = np.float32

    @cached_property
    def total_weight(self) -> float:
        return float(self.row_weights.sum())

    def relative_gap(self, gap: float, objective: float) -> float:
        """`gap` as a share of the objective; or of less, where the fit has barely lowered that.

        Under a strong penalty all scores are nearly equal, and a small error changes the winner.
        """
        progress = 1 - objective / self._objective_at_zero
        return gap / objective / min(max(progress / _FULL_PROGRESS, _LEAST_PROGRESS) ** 2, 1.0)

    @cached_property
    def _objective_at_zero(self) -> float:
        return (
            float(self.loss.evaluate(np.zeros((1, self.targets.shape[1])), self.targets[:1])[0][0])
            * self.total_weight
        )

    def zeros(self) -> Array:
        return np.zeros((self.design.features.width + 1, self.targets.shape[1]), self.dtype)

    def penalized(self, weights: Array) -> Array:
        return weights if self.penalize_intercept else weights[:-1]

    def penalty(self, weights: Array) -> float:
        part = self.penalized(weights)
        absolute = float(np.abs(part).sum(dtype=np.float64)) if self.l1 else 0.0
        return self.l2 / 2 * dot(part, part) + self.l1 * absolute

    def at_scores(self, scores: Array) -> Point:
        losses, slopes = self.loss.evaluate(scores, self.targets)
        return Point(scores, slopes, dot(losses.astype(np.float64), self.row_weights))

    def at(self, weights: Array) -> Point:
        return self.at_scores(self.design.scores(weights))

    def weighed(self, by_row: Array) -> Array:
        return np.asarray(by_row * self.row_weights.astype(by_row.dtype)[:, None])

    def gradient(self, weights: Array, slopes: Array) -> Array:
        """Of the smooth part. It is linear, so a direction and its bend give a Hessian product."""
        gradient = weights * weights.dtype.type(self.l2)
        if not self.penalize_intercept:
            gradient[-1] = 0
        self.design.add_gradient(self.weighed(slopes), gradient)
        return np.asarray(gradient)

    def intercept_gap(self, point: Point, gradient: Array) -> float:
        """What a Newton step on a free intercept would gain: no penalty bounds that."""
        if self.penalize_intercept:
            return 0.0
        curvature = np.einsum(
            "ij->j", self.weighed(self.loss.curvature(point.slopes, self.targets))
        )
        return float((np.square(gradient[-1], dtype=np.float64) / (curvature + 1e-30)).sum() / 2)

    def gradient_norm(self, weights: Array, gradient: Array) -> float:
        """With an L1 penalty, the norm of the shortest subgradient."""
        if self.l1:
            gradient = gradient.copy()
            part, signs = self.penalized(gradient), np.sign(self.penalized(weights))
            part += self.l1 * signs - (signs == 0) * np.clip(part, -self.l1, self.l1)
        return float(np.sqrt(dot(gradient, gradient)))

    def accuracy(self, scores: Array) -> float:
        if self.exclusive:
            return float(self.targets[np.arange(len(scores)), scores.argmax(axis=1)].mean())
        return float(((scores > 0) == self.targets).mean())

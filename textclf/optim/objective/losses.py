"""Losses over scores and targets, both laid out rows by classes."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array, row_max, row_sum
from textclf.kernels import dual


class Loss(ABC):
    """A loss of each row's scores, with its slope and curvature."""

    dual_kind: ClassVar[int]
    most_curvature: ClassVar[float]
    # Its second derivative is continuous, and does not couple the classes.
    suits_newton: ClassVar[bool] = True

    @abstractmethod
    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """Each row's loss, and its derivative in the scores."""

    def curvature(self, slopes: Array, targets: Array) -> Array:
        """The diagonal of each row's second derivative, from its first."""
        size = np.abs(slopes)
        return np.asarray(size * (1 - size))

    def bend(self, slopes: Array, targets: Array, direction: Array) -> Array:
        """Each row's second derivative times `direction`."""
        return np.asarray(self.curvature(slopes, targets) * direction)


class Softmax(Loss):
    """log(sum(exp(scores))) - the true class's score."""

    dual_kind = dual.SOFTMAX
    most_curvature = 0.5
    suits_newton = False

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        shifted = scores - row_max(scores)[:, None]
        slopes = np.exp(shifted)
        totals = row_sum(slopes)
        slopes /= totals[:, None]
        slopes -= targets
        return np.log(totals) - row_sum(shifted * targets), slopes

    def bend(self, slopes: Array, targets: Array, direction: Array) -> Array:
        probabilities = slopes + targets
        centred = direction - row_sum(probabilities * direction)[:, None]
        return np.asarray(probabilities * centred)


class Sigmoid(Loss):
    """log(1 + exp(-margin)) for each column: binary, one-vs-rest and multi-label."""

    dual_kind = dual.SIGMOID
    most_curvature = 0.25

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        signs = _signs(targets, scores)
        margins = signs * scores
        losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return row_sum(losses), signs * np.expm1(-losses)


class SquaredHinge(Loss):
    """max(0, 1 - margin) squared, for each column."""

    dual_kind = dual.SQUARED_HINGE
    most_curvature = 2.0
    suits_newton = False

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        signs = _signs(targets, scores)
        slack = np.maximum(1 - signs * scores, 0)
        return row_sum(slack * slack), -2 * signs * slack

    def curvature(self, slopes: Array, targets: Array) -> Array:
        return np.asarray(2 * (slopes != 0).astype(slopes.dtype))


class Hinge(SquaredHinge):
    """max(0, 1 - margin), for each column.

    Has a kink, so it is solved in the dual; the slope here is a subgradient.
    """

    dual_kind = dual.HINGE

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        signs = _signs(targets, scores)
        slack = np.maximum(1 - signs * scores, 0)
        return row_sum(slack), -signs * (slack > 0)


class SquaredError(Loss):
    """Half the squared distance to real-valued targets: the LASSO selectors' loss."""

    def evaluate(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        slopes = (scores - targets).astype(scores.dtype)
        return row_sum(slopes * slopes) / 2, slopes

    def curvature(self, slopes: Array, targets: Array) -> Array:
        return np.ones_like(slopes)


def _signs(targets: Array, like: Array) -> Array:
    return 2 * targets.astype(like.dtype) - 1

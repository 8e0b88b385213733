"""Gaussian naive Bayes on sparse rows: the zeros' share of each sum is folded into a constant."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Smoothing
from textclf.features.feature_map import column_moments
from textclf.inference.scorers import Quadratic
from textclf.models.base import Context, Examples, Fitted, Model

_LEAST_VARIANCE = 1e-24  # keeps a constant feature finite when both smoothings are 0


@dataclass(frozen=True)
class Gaussian(Model):
    """model=gnb: Gaussian naive Bayes."""

    handles_weights = True

    var_smoothing: Smoothing  # this share of the largest variance is added to each
    std_smoothing: Smoothing  # added to each standard deviation

    def fit(self, train: Examples, context: Context) -> Fitted:
        matrix = train.design.matrix
        added = self.var_smoothing * column_moments(matrix)[1].max()
        parts = self._describe(train, train.targets, added)
        if train.task.is_multilabel:
            others = self._describe(train, ~train.targets, added)
            parts = [inside - outside for inside, outside in zip(parts, others, strict=True)]
        return Fitted(Quadratic(*parts))

    def _describe(self, train: Examples, targets: Array, added: float) -> list[Array]:
        matrix, rows = train.design.matrix, train.row_weights @ targets
        mean = matrix.sums_by_label(targets, train.weights)
        mean /= rows
        variance = matrix.squared().sums_by_label(targets, train.weights)
        variance /= rows
        variance -= np.square(mean)
        np.maximum(variance, 0, out=variance)
        variance += added
        if self.std_smoothing:
            variance = np.square(np.sqrt(variance) + self.std_smoothing)
        precision = np.reciprocal(np.maximum(variance, _LEAST_VARIANCE), out=variance)
        weights = mean * precision
        at_zero = np.einsum("jk->k", np.log(precision)) - np.einsum("jk,jk->k", weights, mean)
        precision *= -0.5
        return [weights, precision, np.log(rows / train.row_weights.sum()) + at_zero / 2]

"""Gaussian naive Bayes on sparse rows: the zeros' share of each sum is folded into a constant."""

from dataclasses import dataclass

import numpy as np

from textclf.base.settings import Smoothing
from textclf.base.strings import Array
from textclf.features.feature_map import column_moments
from textclf.inference.scorers import Quadratic
from textclf.kernels.sparse import Sparse
from textclf.models.base import Context, Examples, Fitted, Model

_LEAST_VARIANCE = 1e-24  # keeps a constant feature finite when both smoothings are 0


@dataclass(frozen=True)
class Gaussian(Model):
    var_smoothing: Smoothing  # this share of the largest variance is added to each
    std_smoothing: Smoothing  # added to each standard deviation

    def fit(self, train: Examples, context: Context) -> Fitted:
        matrix = train.design.matrix
        added = self.var_smoothing * column_moments(matrix)[1].max()
        parts = self._describe(matrix, train.targets, added)
        if train.multilabel:
            others = self._describe(matrix, ~train.targets, added)
            parts = [own - other for own, other in zip(parts, others, strict=True)]
        return Fitted(Quadratic(*parts))

    def _describe(self, matrix: Sparse, targets: Array, added: float) -> list[Array]:
        rows = targets.sum(axis=0)
        mean = matrix.sums_by_label(targets)
        mean /= rows
        variance = matrix.squared().sums_by_label(targets)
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
        return [weights, precision, np.log(rows / len(targets)) + at_zero / 2]

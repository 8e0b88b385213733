"""Multinomial, complement and Bernoulli naive Bayes. Each is linear in its features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.base.settings import Smoothing
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.scorers import Linear
from textclf.models.base import Context, Examples, Fitted, Model

_LEAST_ALPHA = 1e-10  # with none, one unseen term would rule out every class


def log_shares(sums: Array, alpha: float, repeats: Array | None = None) -> Array:
    """Terms by classes: the log of each term's smoothed share of its class.

    A row of `sums` may stand for several terms, as many as its `repeats`.
    """
    repeats = np.ones(len(sums)) if repeats is None else repeats
    totals = np.einsum("j,jk->k", repeats, sums) + alpha * repeats.sum()
    logs = np.maximum(sums, 0, dtype=np.float32)
    logs += np.float32(alpha)
    np.log(logs, out=logs)
    logs -= np.log(totals).astype(np.float32)
    return np.asarray(logs)


@dataclass(frozen=True)
class CountingBayes(Model):
    """Naive Bayes from each class's summed counts, with additive smoothing."""

    handles_weights = True
    binarize: ClassVar[bool] = False

    alpha: Smoothing

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        return frozenset({FeatureTrait.SIGNED})

    def describe(
        self, sums: Array, rows: Array, totals: Array, alpha: float
    ) -> tuple[Array, Array]:
        """Weights and intercepts of classes with these term sums and numbers of rows."""
        raise NotImplementedError

    def fit(self, train: Examples, context: Context) -> Fitted:
        matrix = train.design.matrix.presence() if self.binarize else train.design.matrix
        sums, rows = matrix.sums_by_label(train.targets, train.weights), train.class_sizes
        totals = row_sum(sums) if train.labels.has_one_a_row else matrix.column_sums(train.weights)
        totals, alpha = totals[:, None], max(self.alpha, _LEAST_ALPHA)
        weights, intercept = self.describe(sums, rows, totals, alpha)
        if train.task.is_multilabel:
            other_rows = train.row_weights.sum() - rows
            against, offset = self.describe(totals - sums, other_rows, totals, alpha)
        else:
            # What all classes share cancels out; without it a weight shows what the term favours.
            against, offset = row_sum(weights)[:, None] / len(rows), intercept.mean(keepdims=True)
        weights -= against
        return Fitted(Linear(weights, intercept - offset, self.binarize))


@dataclass(frozen=True)
class Multinomial(CountingBayes):
    """model=mnb: multinomial naive Bayes."""

    def describe(
        self, sums: Array, rows: Array, totals: Array, alpha: float
    ) -> tuple[Array, Array]:
        return log_shares(sums, alpha), np.log(rows)


@dataclass(frozen=True)
class Complement(CountingBayes):
    """model=cnb: complement naive Bayes."""

    def describe(
        self, sums: Array, rows: Array, totals: Array, alpha: float
    ) -> tuple[Array, Array]:
        return -log_shares(totals - sums, alpha), np.zeros(len(rows))


@dataclass(frozen=True)
class Bernoulli(CountingBayes):
    """model=bnb: Bernoulli naive Bayes."""

    binarize = True

    def describe(
        self, sums: Array, rows: Array, totals: Array, alpha: float
    ) -> tuple[Array, Array]:
        absent = np.log(rows - sums + alpha)
        intercept = np.log(rows) + np.einsum("jk->k", absent) - len(sums) * np.log(rows + 2 * alpha)
        return (np.log(sums + alpha) - absent).astype(np.float32), intercept

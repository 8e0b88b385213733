"""Multinomial, complement and Bernoulli naive Bayes. Each is linear in its features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.base.settings import Smoothing
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.scorers import Linear
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.optim.objective.parts import Part, Sums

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


def term_sums(train: Examples, context: Context, binarize: bool) -> Sums:
    """Each term's sums by class, and over all rows; and the same of the rows' weights."""
    return context.parts.sum(_of_part, binarize) if context.parts else _term_sums(train, binarize)


def _of_part(part: Part, binarize: bool) -> Sums:
    return _term_sums(part.examples, binarize)


def _term_sums(rows: Examples, binarize: bool) -> Sums:
    matrix = rows.design.matrix.presence() if binarize else rows.design.matrix
    sums = matrix.sums_by_label(rows.targets, rows.weights)
    totals = row_sum(sums) if rows.labels.has_one_a_row else matrix.column_sums(rows.weights)
    return [sums, totals[:, None]], np.append(rows.class_sizes, rows.row_weights.sum())


@dataclass(frozen=True)
class CountingBayes(Model):
    """Naive Bayes from each class's summed counts, with additive smoothing."""

    handles_weights = handles_parts = True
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
        (sums, totals), sizes = term_sums(train, context, self.binarize)
        rows, alpha = sizes[:-1], max(self.alpha, _LEAST_ALPHA)
        weights, intercept = self.describe(sums, rows, totals, alpha)
        if train.task.is_multilabel:
            other_rows = sizes[-1] - rows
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

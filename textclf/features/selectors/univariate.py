"""Selectors that score each column alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Count
from textclf.features.feature_map import column_moments
from textclf.features.selectors.base import Selection, Selector, TrainingRows, largest
from textclf.features.vectorizers import FeatureTrait
from textclf.kernels.columns import ColumnTransform


@dataclass(frozen=True)
class Supervised(Selector):
    """Regresses on the label, or on a rating where the data set has one."""

    k: Count
    against: Literal["label", "rating"]

    @property
    def needs_ratings(self) -> bool:
        return self.against == "rating"

    def responses(self, training: TrainingRows) -> Array:
        """Rows by outcomes: one column for a rating or for two classes, else one a class."""
        if self.needs_ratings:
            assert training.ratings is not None
            return training.ratings.astype(np.float64)[:, None]
        binary = training.task.is_binary(training.labels.n_labels)
        return training.targets[:, int(binary) :].astype(np.float64)


@dataclass(frozen=True)
class ZScore(Supervised):
    """z = correlation * sqrt(rows), the test statistic of a simple linear regression."""

    def select(self, training: TrainingRows) -> Selection:
        matrix, responses = training.matrix, self.responses(training)
        spread = responses.std(axis=0)
        standard = (responses - responses.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        variance = column_moments(matrix)[1]
        by_outcome = matrix.transposed_times(standard)
        strongest = by_outcome[np.arange(matrix.width), np.abs(by_outcome).argmax(axis=1)]
        scores = strongest / np.sqrt(np.where(variance > 0, variance, np.inf) * len(matrix))
        return Selection(
            ColumnTransform.keeping(largest(np.abs(scores), self.k), matrix.width), scores
        )


@dataclass(frozen=True)
class MutualInformation(Selector):
    """The union of each class's top `k`, by the information between presence and that class."""

    rejects = frozenset({FeatureTrait.SIGNED})

    k: Count

    def select(self, training: TrainingRows) -> Selection:
        presence, rows = training.matrix.presence(), len(training.matrix)
        both_by_class = presence.sums_by_label(training.targets).T.astype(np.int64, order="C")
        with_term = presence.column_sums().astype(np.int64)
        # Every cell is a count of rows, so n log n comes from a table.
        table = np.arange(rows + 1) * np.log(np.maximum(np.arange(rows + 1), 1))
        of_term = table[rows] - table[with_term] - table[rows - with_term]
        kept, best = np.zeros(presence.width, np.bool_), np.zeros(presence.width)
        for both, in_class in zip(both_by_class, training.targets.sum(axis=0), strict=True):
            only_term = with_term - both
            cells = table[both] + table[only_term] + table[in_class - both]
            cells += table[rows - in_class - only_term]
            information = (cells + of_term - table[in_class] - table[rows - in_class]) / rows
            kept[largest(information, self.k)] = True
            np.maximum(best, information, out=best)
        return Selection(ColumnTransform.keeping(np.flatnonzero(kept), presence.width), best)


@dataclass(frozen=True)
class ChiSquared(Selector):
    """selector=chi2: the terms with the largest chi-squared statistic."""

    rejects = frozenset({FeatureTrait.SIGNED})

    k: Count

    def select(self, training: TrainingRows) -> Selection:
        matrix = training.matrix
        observed, shares = matrix.sums_by_label(training.targets), training.targets.mean(axis=0)
        sums = np.einsum("jk->j", observed)
        totals = sums if training.labels.has_one_a_row else matrix.column_sums()
        # sum((O - E)^2 / E) with E = total * share, expanded so that E is never formed.
        squares = np.einsum("jk,jk,k->j", observed, observed, 1 / np.where(shares, shares, np.inf))
        scores = squares / np.where(totals, totals, np.inf) - 2 * sums + totals * shares.sum()
        return Selection(ColumnTransform.keeping(largest(scores, self.k), matrix.width), scores)


@dataclass(frozen=True)
class Random(Selector):
    """selector=random: `k` terms by chance, as a baseline."""

    k: Count

    def select(self, training: TrainingRows) -> Selection:
        draws: Array = np.random.default_rng(training.seed).random(training.matrix.width)
        return Selection(ColumnTransform.keeping(largest(draws, self.k), training.matrix.width))

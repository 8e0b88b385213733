"""NBSVM (Wang and Manning 2012): an SVM on presence, scaled by naive Bayes log-count ratios."""

from dataclasses import dataclass, replace
from typing import Annotated, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Range, Strength
from textclf.base.targets import Targets
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.scorers import Linear
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse
from textclf.models.base import Context, Examples, Fitted
from textclf.models.class_weights import weights_of_rows
from textclf.models.linear import LinearModel
from textclf.models.naive_bayes import log_shares, term_sums
from textclf.optim.loop import Report
from textclf.optim.objective.design import Design, Merged
from textclf.optim.objective.losses import Loss, SquaredHinge
from textclf.optim.objective.parts import Part
from textclf.optim.objective.problem import Problem


@dataclass(frozen=True)
class Nbsvm(LinearModel):
    """model=nbsvm: an SVM on features scaled by naive Bayes log-count ratios."""

    alpha: Strength
    beta: Annotated[float, Range(0, 1)]
    normalize: bool

    @property
    def rejects(self) -> frozenset[FeatureTrait]:
        return frozenset({FeatureTrait.SIGNED})

    def loss_for(self, exclusive: bool) -> Loss:
        return SquaredHinge()

    def penalized(self, problem: Problem) -> Problem:
        return replace(problem, l2=1 / self.C, penalize_intercept=True)

    def fit(self, train: Examples, context: Context) -> Fitted:
        # The terms that one row alone has share their ratios, and are most of the vocabulary.
        presence = train.design.matrix.presence()
        merged = Merged.unmerged(presence) if context.parts else Merged.of(presence)
        train = replace(train, design=merged.design)
        ratios = self._ratios(train, context, merged)
        model = self
        if isinstance(self.class_weight, dict):
            # The binary problems below no longer know the classes' names.
            train, model = self._weighted(train), replace(self, class_weight=None)

        # Each class has its own features, so each is a binary problem of its own.
        first_label = train.targets.shape[1] - ratios.shape[1]
        fits = []
        for label, ratio in enumerate(np.ascontiguousarray(ratios.T), first_label):
            watched = context.watched and self._watched(context.watched, merged, ratio, label)
            examples = _one_against_rest(train, self._scaled(train.design.matrix, ratio), label)
            parts = context.parts and context.parts.changed(self._for_class, ratio, label)
            fits.append(
                LinearModel.fit(model, examples, replace(context, watched=watched, parts=parts))
            )
        reports = [fit.report for fit in fits if fit.report]
        return Fitted(self._scorer(fits, ratios, merged), _combined(reports))

    def _ratios(self, train: Examples, context: Context, merged: Merged) -> Array:
        """Columns by classes: log(a term's share of the class / its share of the other classes)."""
        (sums, totals), _ = term_sums(train, context, binarize=True)
        inside = sums[:, int(train.task.is_binary(train.labels.n_labels)) :]
        outside = totals - inside
        ratios = log_shares(inside, self.alpha, merged.sizes)
        ratios -= log_shares(outside, self.alpha, merged.sizes)
        return ratios

    def _weighted(self, rows: Examples) -> Examples:
        weights = weights_of_rows(rows.targets, rows.weights, rows.classes, self.class_weight)
        return replace(rows, labels=replace(rows.labels, weights=weights))

    def _for_class(self, part: Part, ratio: Array, label: int) -> Examples:
        rows = self._weighted(part.examples) if self.class_weight else part.examples
        return _one_against_rest(
            rows, self._scaled(rows.design.matrix.presence(), ratio[part.columns]), label
        )

    def _scaled(self, presence: Sparse, ratio: Array) -> Sparse:
        columns = np.arange(len(ratio), dtype=np.int32)
        return ColumnTransform(columns, ratio, unit_length=float(self.normalize))(presence)

    def _watched(self, watched: Examples, merged: Merged, ratio: Array, label: int) -> Examples:
        scaled = self._scaled(watched.design.matrix.presence(), ratio[merged.columns[:-1]])
        return _one_against_rest(watched, merged.project(scaled), label)

    def _scorer(self, fits: list[Fitted], ratios: Array, merged: Merged) -> Linear:
        """The SVMs' weights, drawn towards their mean size by 1 - beta, times the ratios."""
        svms = [cast(Linear, fit.scorer) for fit in fits]
        weights = np.ascontiguousarray(np.array([svm.weights[:, 0] for svm in svms]).T)
        sizes = merged.sizes.astype(np.float32)
        weights /= np.sqrt(np.maximum(sizes, 1))[:, None]  # now those of each term in the column
        mean_size = np.einsum("j,jk->k", sizes / sizes.sum(), np.abs(weights))
        weights = ratios * ((1 - self.beta) * mean_size + self.beta * weights)
        intercept = self.beta * np.concatenate([svm.intercept for svm in svms])
        of_terms = merged.columns[:-1]
        norms = np.square(ratios).take(of_terms, axis=0) if self.normalize else None
        return Linear(weights.take(of_terms, axis=0), intercept, binarize=True, norms=norms)


def _one_against_rest(examples: Examples, features: Sparse, label: int) -> Examples:
    labels = replace(Targets.one_a_row(examples.targets[:, label], 2), weights=examples.weights)
    return Examples(Design(features), labels=labels)


def _combined(reports: list[Report]) -> Report:
    """The slowest class's report, with each curve averaged over the classes."""
    slowest = max(reports, key=lambda report: (report.unfinished, report.iterations))
    length = max(report.iterations for report in reports) + 1

    def mean_curve(name: str) -> list[float]:
        curves = [report.curves[name] for report in reports]
        return list(np.mean([np.pad(c, (0, length - len(c)), "edge") for c in curves], axis=0))

    return replace(
        slowest,
        curves={name: mean_curve(name) for name in slowest.curves},
        tracing_seconds=sum(report.tracing_seconds for report in reports),
    )

"""NBSVM (Wang and Manning 2012): an SVM on presence, scaled by naive Bayes log-count ratios."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from textclf.base.arrays import Array
from textclf.base.settings import Range, Strength
from textclf.base.targets import Targets
from textclf.features.vectorizers import FeatureTrait
from textclf.inference.scorers import Linear
from textclf.kernels.columns import ColumnTransform
from textclf.models.base import Context, Examples, Fitted
from textclf.models.class_weights import weights_of_rows
from textclf.models.linear import LinearModel
from textclf.models.naive_bayes import log_shares
from textclf.optim.design import Design
from textclf.optim.loop import Report
from textclf.optim.losses import Loss, SquaredHinge
from textclf.optim.problem import Problem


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
        presence = train.design.matrix.presence()
        binary = train.targets.shape[1] == 2 and not train.multilabel
        inside = presence.sums_by_label(train.targets, train.weights)[:, int(binary) :]
        outside = presence.column_sums(train.weights)[:, None] - inside
        ratios = log_shares(inside, self.alpha) - log_shares(outside, self.alpha)
        train = replace(train, design=Design(presence))
        model = self
        if isinstance(self.class_weight, dict):
            # The binary problems below no longer know the classes' names.
            weights = weights_of_rows(
                train.targets, train.weights, train.classes, self.class_weight
            )
            train = replace(train, labels=replace(train.labels, weights=weights))
            model = replace(self, class_weight=None)
        watched = context.watched
        if watched:
            watched = replace(watched, design=Design(watched.design.matrix.presence()))
        weights, intercept, reports = np.empty_like(ratios), np.empty(ratios.shape[1]), []
        # Each class has its own features, so each is a binary problem of its own.
        for k, ratio in enumerate(np.ascontiguousarray(ratios.T)):
            label = k + binary
            binary_context = replace(
                context, watched=watched and self._scaled(watched, ratio, label)
            )
            fitted = LinearModel.fit(model, self._scaled(train, ratio, label), binary_context)
            assert isinstance(fitted.scorer, Linear) and fitted.report is not None
            svm = fitted.scorer.weights[:, 0]
            weights[:, k] = ratio * ((1 - self.beta) * np.abs(svm).mean() + self.beta * svm)
            intercept[k] = self.beta * fitted.scorer.intercept[0]
            reports.append(fitted.report)
        norms = np.square(ratios) if self.normalize else None
        return Fitted(Linear(weights, intercept, binarize=True, norms=norms), _combined(reports))

    def _scaled(self, examples: Examples, ratio: Array, label: int) -> Examples:
        scale = ColumnTransform(
            np.arange(len(ratio), dtype=np.int32), ratio, unit_length=float(self.normalize)
        )
        labels = replace(Targets.one_a_row(examples.targets[:, label], 2), weights=examples.weights)
        return Examples(Design(scale(examples.design.matrix)), labels=labels)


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

"""Predictions for rows whose labels are known, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.metrics.intervals import Clusters, Estimate
from textclf.metrics.scores import (
    Scores,
    calibration_error,
    class_calibration_errors,
    class_scores,
    rows_right,
)
from textclf.outputs.predictions import Predictions
from textclf.rules.rule import Rule
from textclf.tasks.base import Task


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions by models that never saw the rows."""

    labels: Targets
    predictions: Predictions
    clusters: Clusters

    def take(self, places: Array) -> HeldOut:
        labels, predictions = self.labels.take(places), self.predictions.take(places)
        return HeldOut(labels, predictions, self.clusters.take(places))

    def under(self, rule: Rule) -> HeldOut:
        return HeldOut(self.labels, rule.apply(self.predictions), self.clusters)

    @property
    def truth(self) -> Array:
        """The rows' labels, in the form of the predictions' `chosen`."""
        return self.predictions.flags_of(self.labels)

    @property
    def predicted(self) -> Targets:
        return self.predictions.labels(self.labels.n_labels)

    @cached_property
    def right(self) -> Array:
        return rows_right(self.labels, self.predicted)


@dataclass(frozen=True, eq=False)
class Scored(HeldOut):
    """The same for some of a corpus's `rows`, with their scores."""

    rows: Array
    values: dict[str, float]
    influences: dict[str, Array]
    by_class: dict[str, Array]
    by_fold: Sequence[dict[str, float]] = ()  # empty for a test set
    fold_sizes: Sequence[int] = ()  # the first repeat's folds, which follow one another in `rows`

    @classmethod
    def of(cls, task: Task, rows: Array, held: HeldOut, positive: int | None = None) -> Scored:
        """Scores on a test set. A row whose label the model lacks counts as an error."""
        labels, predictions = held.labels, held.predictions
        known = predictions.chosen.shape[1]
        if predictions.columns is None and known < labels.n_labels:
            predictions = predictions.renumbered(np.arange(known), labels.n_labels)
        scores = task.score(labels, predictions, positive)
        values = weighted_means([scores])
        scored = cls(
            labels, predictions, held.clusters, rows, values, scores.influences, scores.by_class
        )
        return scored.with_calibration_errors()

    def relabelled(self, task: Task, predictions: Predictions) -> Scored:
        """The same rows and probabilities, with the labels that a rule gave and their scores."""
        if predictions.value is None and np.array_equal(
            predictions.chosen, self.predictions.chosen
        ):
            return replace(
                self, predictions=replace(self.predictions, withheld=predictions.withheld)
            )
        scores = task.label_scores(self.labels, predictions)
        by_fold = [
            values | task.label_scores(self.labels.take(part), predictions.take(part)).values
            for values, part in zip(self.by_fold, self.parts, strict=False)
        ]
        return replace(
            self,
            predictions=predictions,
            values=self.values | scores.values,
            influences=self.influences | scores.influences,
            by_class=self.by_class | scores.by_class,
            by_fold=by_fold,
        ).with_calibration_errors()

    def with_calibration_errors(self) -> Scored:
        """Over all rows at once, since a calibration error is biased upwards on few."""
        predictions, n_labels = self.predictions, self.labels.n_labels
        values = {"ece": calibration_error(predictions.confidence, self.right)}
        if predictions.columns is None:
            errors = class_calibration_errors(self.truth, predictions.probabilities)
            values["class_ece"] = 0.0 if np.isnan(errors).all() else float(np.nanmean(errors))
            expected = np.einsum("ij->j", predictions.probabilities, dtype="f8")
        else:
            errors = np.full(n_labels, np.nan)
            places = zip(predictions.columns.T, predictions.probabilities.T, strict=True)
            expected = sum(np.bincount(labels, chances, n_labels) for labels, chances in places)
        by_class = {"expected": expected, "ece": errors}
        return replace(self, values=self.values | values, by_class=self.by_class | by_class)

    @property
    def parts(self) -> list[Array]:
        """The places of each fold's rows."""
        return np.split(np.arange(len(self.rows)), np.cumsum(self.fold_sizes[:-1], dtype=int))

    @cached_property
    def by_class_as_labelled(self) -> dict[str, Array]:
        """Each class's scores, where a row that is withheld counts as not found."""
        if self.predictions.withheld is None:
            return self.by_class
        given, support = np.flatnonzero(~self.predictions.withheld), self.by_class["support"]
        labels, predicted = self.labels.take(given), self.predicted.take(given)
        hits = labels.shared_with(predicted).counts()
        scores = class_scores(hits, support, predicted.counts())
        return self.by_class | scores | {"withheld": support - labels.counts()}

    @cached_property
    def errors(self) -> dict[str, float]:
        """Standard errors."""
        return {
            name: self.clusters.standard_error(rows, name) for name, rows in self.influences.items()
        }

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {
            name: Estimate(value, self.errors.get(name, np.nan))
            for name, value in self.values.items()
        }

    @property
    def spreads(self) -> dict[str, float]:
        """Standard deviations across the folds; for a test set, the standard errors."""
        if not self.by_fold:
            return self.errors
        columns = {
            name: np.array([fold[name] for fold in self.by_fold]) for name in self.by_fold[0]
        }
        return {
            name: 0.0 if np.isnan(values).all() else float(np.nanstd(values))
            for name, values in columns.items()
        }


def weighted_means(folds: list[Scores]) -> dict[str, float]:
    """Each fold weighs as its rows do. An AUROC that no fold can define is chance."""
    means = {}
    sizes = np.array([len(fold.influences["accuracy"]) for fold in folds])
    for name in folds[0].values:
        values = np.array([fold.values[name] for fold in folds])
        defined = ~np.isnan(values)
        means[name] = 0.5
        if defined.any():
            means[name] = float(np.average(values[defined], weights=sizes[defined]))
    return means

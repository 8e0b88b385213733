"""What a task is. The rest of textclf asks it, and does not test which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.base.errors import IncompatibleError
from textclf.base.targets import Targets
from textclf.calibration.base import Calibration, Calibrator
from textclf.calibration.votes import VotesCalibrator
from textclf.metrics.curves import areas_under_curves
from textclf.metrics.scores import Scores, calibration_error, label_scores, rows_right
from textclf.outputs.predictions import Predictions
from textclf.tasks.costs import CostTable

CLASSES_TO_RANK = 20  # from this many on, the scores of a ranking are shown


@dataclass(frozen=True)
class Task(ABC):
    """How a kind of labels is predicted, calibrated and scored."""

    noun: ClassVar[str]  # for the labels, after their number
    calibrator: ClassVar[type[Calibrator[Any]]]
    costs: ClassVar[type[CostTable]]
    is_multilabel: ClassVar[bool] = False
    shortlist_length: ClassVar[int | None] = None  # if each row keeps only its best few labels
    label_metrics: ClassVar[tuple[str, ...]] = "accuracy", "f1_macro"  # need no probabilities
    default_model: ClassVar[str] = "logreg"
    # What a precision with no positive class makes the most of: `coverage`, by abstaining on rows,
    # or `recall`, by a threshold for each label.
    precision_gains: ClassVar[str] = "coverage"
    unsupported: ClassVar[Mapping[str, str]] = {}  # each feature that cannot work, with the reason

    def require(self, feature: str) -> None:
        """Raise if the feature cannot work with such labels."""
        if feature in self.unsupported:
            raise IncompatibleError(self.unsupported[feature])

    def check(self, n_classes: int) -> None:  # noqa: B027
        """Raise ValueError if it was loaded with parts that do not fit the classes."""

    # Fitting

    @property
    def level_values(self) -> Array | None:
        """The number that each class stands for, if a member's score is its estimate of that."""
        return None

    def as_weighted_rows(self, votes: Targets) -> tuple[Array, Targets]:
        return votes.as_weighted_rows(is_exclusive=not self.is_multilabel)

    def calibrator_of(
        self, logits: Sequence[Any], labels: Targets, weights: Array | None
    ) -> Calibrator[Any]:
        of_labels = self.calibrator(logits, labels, weights)
        if labels.shares is None:
            return of_labels
        rows, votes = self.as_weighted_rows(replace(labels, weights=weights))
        of_votes = self.calibrator([member[rows] for member in logits], votes, votes.weights)
        return VotesCalibrator(of_labels, of_votes, rows)

    def uncalibrated(self, n_classes: int, metric: str) -> Calibration:
        """For one member with no held-out scores."""
        return cast(Calibration, self.calibrator.identity(n_classes))

    def is_binary(self, n_classes: int) -> bool:
        """Whether one column of log odds stands for both of two classes."""
        return False

    @property
    def has_rival_classes(self) -> bool:
        """Whether every class has a logit, and the lead of the best says how sure a model is."""
        return False

    def can_standardize(self, n_classes: int) -> bool:
        """Whether a row's logits are still of use at mean 0 and standard deviation 1."""
        return False

    def strata(self, labels: Targets) -> Array:
        """One group for each row, by which a column's association with the labels is judged."""
        return labels.rarest(labels.counts()).astype(np.int64)

    @abstractmethod
    def link(self, one_vs_rest: bool) -> str:
        """The name of the function from a model's scores to its own probabilities."""

    @abstractmethod
    def logits_of(self, shares: Array) -> Array:
        """The logits that give these probabilities."""

    @abstractmethod
    def margins(self, logits: Any) -> Array:
        """How sure a model is of each row."""

    # Predicting

    def probabilities(self, predictions: Predictions, n_labels: int) -> Array:
        """Rows by all labels."""
        return predictions.probabilities

    @abstractmethod
    def confidence(self, chosen: Array, probabilities: Array) -> Array:
        """The chance that each row's chosen labels are right."""

    @abstractmethod
    def certainty(self, predictions: Predictions) -> Array:
        """For each row, a probability that is low if the text is unlike any label's."""

    @abstractmethod
    def choose(self, predictions: Predictions, is_set: Array, passes: Array) -> Array:
        """Flags for the labels, where some have a threshold that each row `passes` or not."""

    def with_labels(self, predictions: Predictions, chosen: Array) -> Predictions:
        """With the labels that a rule chose."""
        confidence = self.confidence(chosen, predictions.probabilities)
        if predictions.columns is None:  # where the labels stand, so does any curve on it
            n_changed = row_sum((chosen ^ predictions.chosen).astype(np.float32))
            confidence = np.where(n_changed > 0, confidence, predictions.confidence)
        return replace(predictions, chosen=chosen, confidence=confidence)

    def class_at(self, name: str) -> int | None:
        """The class that a rule means by a name which is none of theirs."""
        return None

    def positive_name(self, k: int, classes: Sequence[str]) -> str:
        """What a rule with this positive class looks for."""
        return classes[k]

    def estimates(self, predictions: Predictions) -> dict[str, Array]:
        """Further columns of a table of predictions. Whole numbers in them stand for classes."""
        return {}

    @abstractmethod
    def names(self, labels: Targets, classes: Sequence[str]) -> list[Any]:
        """Each row's labels, as users get them."""

    def exclusive_sets(self, n_labels: int) -> list[int | None]:
        """What has shares that sum to 1: all classes (None), or each label and its absence."""
        return [*range(n_labels)] if self.is_multilabel else [None]

    # Scoring

    @property
    @abstractmethod
    def default_metric(self) -> str: ...

    @abstractmethod
    def metrics(self, n_labels: int) -> list[str]:
        """Those that can pick a winner."""

    @abstractmethod
    def printed_metrics(self, n_labels: int) -> list[str]:
        """The few that a summary shows."""

    @abstractmethod
    def row_scores(self, labels: Targets, predictions: Predictions) -> dict[str, Array]:
        """The metrics that are a mean over the rows, for each row."""

    def plainest_score(self, labels: Targets, predictions: Predictions) -> tuple[str, Array]:
        """The name of the metric by which a sentence compares some rows, and each row's part."""
        return "accuracy", rows_right(labels, predictions.labels(labels.n_labels))

    def baseline(self, labels: Targets, metric: str) -> tuple[str, float] | None:
        """The best answer that ignores the text, and its score."""
        if labels.has_one_a_row and metric == "accuracy":
            return "the commonest class", labels.counts().max() / len(labels)
        return None

    def positive_class(self, sizes: Array) -> int | None:
        """The class that matters if none is named: the rarer of two, or the second of equals."""
        return int(sizes[1] <= sizes[0]) if self.is_binary(len(sizes)) else None

    def label_scores(self, labels: Targets, predictions: Predictions) -> Scores:
        """The metrics that need no probabilities."""
        scores = label_scores(labels, predictions.labels(labels.n_labels))
        for name in set(scores.values) - set(self.metrics(labels.n_labels)):
            del scores.values[name], scores.influences[name]
        return scores

    def score(self, labels: Targets, predictions: Predictions, positive: int | None) -> Scores:
        """Every metric. The average precision is the `positive` class's, or else the mean."""
        scores, wanted = self.label_scores(labels, predictions), self.metrics(labels.n_labels)
        values, influences = scores.values, scores.influences
        for name, by_row in self.row_scores(labels, predictions).items():
            if name in wanted:
                values[name] = float(by_row.mean())
                influences[name] = by_row - values[name]
        scores.by_class["auroc"] = np.full(labels.n_labels, np.nan)
        if predictions.columns is None and "auroc" in wanted:
            is_binary = self.is_binary(labels.n_labels)
            areas = areas_under_curves(
                labels.dense(), predictions.probabilities, is_binary, positive
            )
            scores.by_class["auroc"] = areas.auroc_by_class
            values |= areas.values
            influences |= areas.influences
        right = influences["accuracy"] + values["accuracy"] > 0.5
        values["ece"] = calibration_error(predictions.confidence, right)
        return scores

"""One class a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from textclf.base.arrays import Array, row_sum
from textclf.base.targets import Targets
from textclf.calibration.base import Calibrator
from textclf.calibration.softmax import SoftmaxCalibrator
from textclf.metrics.ranking import cutoffs, top_k_accuracies
from textclf.metrics.scores import log_losses
from textclf.outputs.predictions import Predictions
from textclf.tasks.base import CLASSES_TO_RANK, Task
from textclf.tasks.costs import ClassCosts

_CLASSES_TO_STANDARDIZE = 5


@dataclass(frozen=True)
class SingleLabel(Task):
    """The probabilities are a softmax, and the label is one class."""

    noun = "classes"
    calibrator: ClassVar[type[Calibrator[Any]]] = SoftmaxCalibrator
    costs = ClassCosts
    unsupported: ClassVar[Mapping[str, str]] = {
        "metric=f1_micro": "With one label a row, metric=f1_micro is metric=accuracy. Use that.",
        "recall of all classes": "A recall is of one class: name it as the positive class.",
    }

    def is_binary(self, n_classes: int) -> bool:
        return n_classes == 2

    @property
    def has_rival_classes(self) -> bool:
        return self.shortlist_length is None and self.level_values is None

    def can_standardize(self, n_classes: int) -> bool:
        return n_classes >= _CLASSES_TO_STANDARDIZE

    def link(self, one_vs_rest: bool) -> str:
        return "one_vs_rest" if one_vs_rest else "softmax"

    def logits_of(self, shares: Array) -> Array:
        return np.log(shares)

    def margins(self, logits: Array) -> Array:
        return SoftmaxCalibrator.margins(logits)[:, 0]

    def confidence(self, chosen: Array, probabilities: Array) -> Array:
        return row_sum(chosen * probabilities)

    def certainty(self, predictions: Predictions) -> Array:
        return predictions.confidence

    def choose(self, predictions: Predictions, is_set: Array, passes: Array) -> Array:
        """A class that passes comes first, then the model's label, then the most probable."""
        of_others = predictions.probabilities + predictions.chosen
        merits = np.where(is_set, np.where(passes, 3, -1), of_others)
        return np.arange(merits.shape[1]) == merits.argmax(axis=1)[:, None]

    def names(self, labels: Targets, classes: Sequence[str]) -> list[Any]:
        return [classes[k] for k in labels.codes.tolist()]

    @property
    def default_metric(self) -> str:
        return "accuracy"

    def metrics(self, n_labels: int) -> list[str]:
        of_ranks = [f"top_{k}_accuracy" for k in cutoffs(n_labels)[1:]]
        return ["accuracy", "f1_macro", "log_loss", "auroc", "average_precision", *of_ranks]

    def printed_metrics(self, n_labels: int) -> list[str]:
        return ["accuracy", "f1_macro", "auroc" if n_labels < CLASSES_TO_RANK else "top_5_accuracy"]

    def row_scores(self, labels: Targets, predictions: Predictions) -> dict[str, Array]:
        truth = predictions.flags_of(labels)
        scores = {"log_loss": log_losses(self.likelihoods(labels, truth, predictions))}
        if labels.shares is not None and predictions.columns is None:
            scores["log_loss"] = row_sum(labels.shares * log_losses(predictions.probabilities))
        if len(cutoffs(labels.n_labels)) > 1:
            scores |= top_k_accuracies(truth, predictions.probabilities)
        return scores

    def likelihoods(self, labels: Targets, truth: Array, predictions: Predictions) -> Array:
        """The probability of each row's label, which `truth` flags."""
        return np.einsum("ij,ij->i", predictions.probabilities, truth)

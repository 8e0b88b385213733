"""Any number of labels a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from textclf.base.arrays import Array, row_max, row_sum
from textclf.base.targets import Targets
from textclf.calibration.base import Calibrator
from textclf.calibration.sigmoid import SigmoidCalibrator
from textclf.metrics.ranking import cutoffs, scores_at_k
from textclf.metrics.scores import log_losses
from textclf.outputs.logits import log_odds
from textclf.outputs.predictions import Predictions, chance_of_all_labels
from textclf.tasks.base import Task
from textclf.tasks.costs import LabelCosts


@dataclass(frozen=True)
class MultiLabel(Task):
    """Each label has its own probability, and its own threshold."""

    noun = "labels, several a row"
    calibrator: ClassVar[type[Calibrator[Any]]] = SigmoidCalibrator
    costs = LabelCosts
    is_multilabel = True
    precision_gains = "recall"
    unsupported: ClassVar[Mapping[str, str]] = {
        "decision.by=probability": "decision.by=probability picks one class, and this data is "
        "multi-label: each label has a threshold. Leave it out.",
        "dataset.unlabelled_path": "dataset.unlabelled_path guesses one label a row, and this data "
        "is multi-label. Leave it out.",
    }

    def link(self, one_vs_rest: bool) -> str:
        return "multilabel"

    def logits_of(self, shares: Array) -> Array:
        return log_odds(shares)

    def margins(self, logits: Array) -> Array:
        return logits.max(axis=1)

    def confidence(self, chosen: Array, probabilities: Array) -> Array:
        return chance_of_all_labels(chosen, probabilities)

    def certainty(self, predictions: Predictions) -> Array:
        return row_max(predictions.probabilities)

    def choose(self, predictions: Predictions, is_set: Array, passes: Array) -> Array:
        return np.where(is_set, passes, predictions.chosen)

    def names(self, labels: Targets, classes: Sequence[str]) -> list[Any]:
        names = [classes[k] for k in labels.codes.tolist()]
        return [names[start:stop] for start, stop in pairwise(labels.offsets.tolist())]

    @property
    def default_metric(self) -> str:
        return "f1_macro"

    def metrics(self, n_labels: int) -> list[str]:
        kinds = "precision", "recall", "ndcg"
        of_ranks = [f"{kind}_at_{k}" for kind in kinds for k in cutoffs(n_labels)]
        of_labels = ["accuracy", "f1_macro", "log_loss", "f1_micro"]
        return [*of_labels, "auroc", "average_precision", *of_ranks]

    def printed_metrics(self, n_labels: int) -> list[str]:
        return ["accuracy", "f1_macro", "f1_micro"]

    def row_scores(self, labels: Targets, predictions: Predictions) -> dict[str, Array]:
        """A true label that is off a shortlist has the last one's probability."""
        truth, probabilities = predictions.flags_of(labels), predictions.probabilities
        losses = log_losses(np.where(truth, probabilities, 1 - probabilities)).sum(axis=1)
        losses += (np.diff(labels.offsets) - truth.sum(axis=1)) * log_losses(probabilities[:, -1])
        if labels.shares is not None and predictions.columns is None:
            shares = labels.shares
            losses = row_sum(
                shares * log_losses(probabilities) + (1 - shares) * log_losses(1 - probabilities)
            )
        return {"log_loss": losses / labels.n_labels} | scores_at_k(labels, truth, probabilities)

"""So many labels that each row keeps only a shortlist of its best few."""

from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.calibration.shortlist_fitting import (
    ShortlistSigmoidCalibrator,
    ShortlistSoftmaxCalibrator,
)
from textclf.outputs.predictions import Predictions
from textclf.outputs.shortlist import LENGTH
from textclf.tasks.base import Task
from textclf.tasks.multi_label import MultiLabel
from textclf.tasks.single_label import SingleLabel

_MANY_LABELS = 500
_SEVERAL_LABELS, _MANY_CELLS = 100, 50_000_000
_NEED_EVERY_LABEL = {
    "shares": f"Shares need a probability for every label, and this model keeps each text's best "
    f"{LENGTH}. Merge the labels into {_SEVERAL_LABELS} or fewer.",
    "export": f"ONNX takes models that score every label, and this one keeps each text's best "
    f"{LENGTH}. Models do so past {_MANY_LABELS} labels, or past {_SEVERAL_LABELS} if they trained "
    f"on over {_MANY_CELLS:,} rows times labels. Serve it with MLflow, or use it from Python.",
}


def are_many(n_rows: int, n_labels: int) -> bool:
    """Whether logits for every label would take too much time and memory."""
    is_large = n_labels > _SEVERAL_LABELS and n_rows * n_labels > _MANY_CELLS
    return n_labels > _MANY_LABELS or is_large


class _OnShortlists(Task):
    shortlist_length = LENGTH
    default_model = "tree"

    def can_standardize(self, n_classes: int) -> bool:
        return False

    def margins(self, logits: Any) -> Array:
        return super().margins(logits.scores)  # type: ignore[safe-super]

    def metrics(self, n_labels: int) -> list[str]:
        names = super().metrics(n_labels)  # type: ignore[safe-super]
        return [name for name in names if name not in ("auroc", "average_precision")]

    def probabilities(self, predictions: Predictions, n_labels: int) -> Array:
        assert predictions.columns is not None
        everything = np.repeat(self.of_unlisted(predictions, n_labels)[:, None], n_labels, axis=1)
        np.put_along_axis(everything, predictions.columns, predictions.probabilities, axis=1)
        return everything

    def of_unlisted(self, predictions: Predictions, n_labels: int) -> Array:
        """The probability of each label that is off a row's shortlist."""
        return np.zeros(len(predictions))


class ManyClasses(_OnShortlists, SingleLabel):
    """One class a row. Those off a row's shortlist share the probability that is left."""

    calibrator = ShortlistSoftmaxCalibrator
    unsupported = {**SingleLabel.unsupported, **_NEED_EVERY_LABEL}  # noqa: RUF012

    def of_unlisted(self, predictions: Predictions, n_labels: int) -> Array:
        left = np.maximum(1 - predictions.probabilities.sum(axis=1, dtype=np.float64), 0)
        return left / max(n_labels - predictions.probabilities.shape[1], 1)

    def likelihoods(self, labels: Targets, truth: Array, predictions: Predictions) -> Array:
        listed = predictions.probabilities.sum(axis=1, where=truth)
        return np.where(truth.any(axis=1), listed, self.of_unlisted(predictions, labels.n_labels))


class ManyLabels(_OnShortlists, MultiLabel):
    """Several labels a row."""

    calibrator = ShortlistSigmoidCalibrator
    unsupported = {**MultiLabel.unsupported, **_NEED_EVERY_LABEL}  # noqa: RUF012

    @property
    def default_metric(self) -> str:
        return "ndcg_at_5"

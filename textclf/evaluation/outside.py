"""Another tool's predicted labels, put to the same tests as textclf's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.base.targets import Targets
from textclf.data.predictions import targets_of
from textclf.metrics.scores import label_scores
from textclf.outputs.predictions import Predictions
from textclf.rules.rule import Rule
from textclf.tasks.base import Task

LABEL_METRICS = "accuracy", "f1_macro"  # those that need no probabilities


@dataclass(frozen=True, eq=False)
class OutsideModel:
    """Stands for a model of which only the predictions for one file are known."""

    chosen: Targets
    classes: tuple[str, ...]
    task: Task
    training_texts: Array | None = None
    expected: Array | None = None  # of ordered labels, where it is not the predicted value

    def predictions(self, rows: Rows, rule: Rule | None) -> Predictions:
        """As a shortlist that holds each row's labels, padded with the first class."""
        labels, sizes = self.chosen, np.diff(self.chosen.offsets)
        chosen = np.arange(sizes.max()) < sizes[:, None]
        columns = np.zeros(chosen.shape, np.int32)
        columns[chosen] = labels.codes
        expected = labels.values if self.expected is None else self.expected
        sure = chosen.astype(np.float64), chosen, np.ones(len(rows))
        return Predictions(*sure, columns, labels.values, expected)


def scores_by_fold(
    truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]], folds: Array
) -> tuple[dict[str, float], dict[str, Array]]:
    """Each score as the folds' weighted mean, as in cross-validation; and the influences."""
    labels, _ = targets_of([*truth, *predicted])
    true, chosen = labels.slice(0, len(truth)), labels.slice(len(truth), len(labels))
    values = dict.fromkeys(LABEL_METRICS, 0.0)
    influences = {metric: np.zeros(len(truth)) for metric in LABEL_METRICS}
    for metric in LABEL_METRICS:
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            scores = label_scores(true.take(rows), chosen.take(rows))
            values[metric] += scores.values[metric] * len(rows) / len(folds)
            influences[metric][rows] = scores.influences[metric] + scores.values[metric]
        influences[metric] -= values[metric]
    return values, influences

"""Another tool's predicted labels, put to the same tests as textclf's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.data.predictions import flags_of
from textclf.evaluation.metrics import score_of_labels
from textclf.inference.calibration import Decisions

LABEL_METRICS = "accuracy", "f1_macro"  # those that need no probabilities


@dataclass(frozen=True, eq=False)
class OutsideModel:
    """Stands for a model of which only the predictions for one file are known."""

    chosen: Array
    classes: tuple[str, ...]
    multilabel: bool
    training_texts: None = None

    def decide(self, texts: Strings) -> Decisions:
        return Decisions(self.chosen.astype(np.float64), self.chosen, np.ones(len(texts)))


def scores_by_fold(
    truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]], folds: Array
) -> tuple[dict[str, float], dict[str, Array]]:
    """Each score as the folds' weighted mean, as in cross-validation; and the influences."""
    flags, _ = flags_of([*truth, *predicted])
    true, chosen = flags[: len(truth)], flags[len(truth) :]
    values = dict.fromkeys(LABEL_METRICS, 0.0)
    influences = {metric: np.zeros(len(truth)) for metric in LABEL_METRICS}
    for metric in LABEL_METRICS:
        for fold in np.unique(folds):
            rows = folds == fold
            value, by_row = score_of_labels(true[rows], chosen[rows], metric)
            values[metric] += value * rows.mean()
            influences[metric][rows] = by_row + value
        influences[metric] -= values[metric]
    return values, influences

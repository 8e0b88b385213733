"""For multi-label: the probability from which each label is given."""

from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.metrics.scores import label_scores
from textclf.outputs.predictions import Predictions

_EVEN = 0.5
# Below these, the best F1 comes from giving a label to most rows, which spoils every other score.
_FEWEST_POSITIVES, _LEAST_F1 = 3, 0.1
_SHARED_CHOICES = sorted(np.arange(1, 20) / 20, key=lambda choice: abs(choice - _EVEN))
_COARSE_CHOICES = 0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1


def best_thresholds(probabilities: Array, truth: Array, metric: str) -> Array:
    """One for all labels under `accuracy` and `f1_micro`; otherwise each label's best F1."""
    if metric == "accuracy":
        shared = _for_whole_rows(probabilities, truth)
    elif metric == "f1_micro":
        shared = _for_f1(probabilities.ravel(), truth.ravel())
    else:
        return np.array([_for_f1(*pair) for pair in zip(probabilities.T, truth.T, strict=True)])
    return np.full(truth.shape[1], shared)


def shared_threshold(predictions: Predictions, labels: Targets, metric: str) -> float:
    """For shortlists: the best for `accuracy` or `f1_macro`, and otherwise for micro-F1."""
    metric = metric if metric in ("accuracy", "f1_macro") else "f1_micro"

    def score(bar: float) -> float:
        chosen = replace(predictions, chosen=predictions.probabilities >= bar)
        return label_scores(labels, chosen.labels(labels.n_labels)).values[metric]

    return float(max(_COARSE_CHOICES, key=score))


def _for_whole_rows(probabilities: Array, truth: Array) -> float:
    lowest_true = probabilities.min(axis=1, where=truth, initial=1)
    highest_false = probabilities.max(axis=1, where=~truth, initial=0)
    return float(
        max(_SHARED_CHOICES, key=lambda bar: ((highest_false < bar) & (bar <= lowest_true)).sum())
    )


def _for_f1(probabilities: Array, truth: Array) -> float:
    positives = np.sort(probabilities[truth])
    if len(positives) < _FEWEST_POSITIVES:
        return _EVEN
    everything = np.sort(probabilities)
    below = np.searchsorted(everything, positives)
    hits = len(positives) - np.searchsorted(positives, positives)
    scores = 2 * hits / (len(everything) - below + len(positives))
    best = scores.argmax()
    if scores[best] < _LEAST_F1:
        return _EVEN
    return float((positives[best] + (everything[below[best] - 1] if below[best] else 0)) / 2)

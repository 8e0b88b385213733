"""Finds the labels that are likely wrong, by confident learning (Northcutt et al. 2021).

A model is less sure of a rare class, so one threshold for all would list most of its rows. Each
class has its own: the mean probability that its own rows get for it. A row is suspect if the model
would label it differently, and reaches the threshold of the class that it would give, or gives the
row's label next to nothing of that label's threshold.
"""

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.scored import Scored
from textclf.tasks.base import Task

_NEXT_TO_NOTHING = 0.01


def suspects(scored: Scored, task: Task) -> tuple[Array, Array]:
    """Their places among the scored rows, the likeliest error first; and each label's probability.

    With several labels a row, having and lacking a label are two classes.
    """
    predictions, truth, n_labels = scored.predictions, scored.truth, scored.labels.n_labels
    chances = predictions.probabilities
    labels = predictions.columns
    if labels is None:
        labels = np.broadcast_to(np.arange(n_labels), chances.shape)
    sizes = scored.labels.counts()
    of_own_rows = np.bincount(labels[truth], chances[truth], n_labels) / np.maximum(sizes, 1)
    is_missing = predictions.chosen & ~truth & (chances >= of_own_rows[labels])
    if task.is_multilabel:
        sums = np.bincount(labels[~truth], chances[~truth], n_labels)
        of_others = sums / np.maximum(len(truth) - sizes, 1)
        is_wrong = is_missing | (truth & ~predictions.chosen & (chances <= of_others[labels]))
        likelihood = np.where(truth, chances, 1 - chances).min(axis=1)
        order = np.argsort(likelihood, kind="stable")
    else:
        is_wrong, likelihood = is_missing, chances.sum(axis=1, where=truth)
        of_threshold = likelihood / np.maximum(of_own_rows[scored.labels.codes], 1e-12)
        # A shortlist gives 0 to each label that it lacks, so those rows go by the rival's chance.
        if predictions.columns is None:
            is_wrong |= predictions.chosen & ~truth & (of_threshold < _NEXT_TO_NOTHING)[:, None]
        order = np.lexsort((-chances.max(axis=1, where=~truth, initial=0), of_threshold))
    places = order[is_wrong.any(axis=1)[order]]
    return places, likelihood[places]

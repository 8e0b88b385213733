"""Scores of a ranking: top-k accuracy, and precision, recall and nDCG at k."""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets

_CUTOFFS = 1, 3, 5
_DISCOUNTS = 1 / np.log2(np.arange(max(_CUTOFFS)) + 2)


def cutoffs(n_labels: int) -> list[int]:
    """Each k that is under the number of labels."""
    return [k for k in _CUTOFFS if k < n_labels]


def top_k_accuracies(truth: Array, probabilities: Array) -> dict[str, Array]:
    """For each row of one label, which `truth` flags among its `probabilities`."""
    places = truth.argmax(axis=1)[:, None]
    of_label = np.take_along_axis(probabilities, places, axis=1)
    is_earlier = np.arange(truth.shape[1]) < places
    is_ahead = (probabilities > of_label) | ((probabilities == of_label) & is_earlier)
    ranks = np.count_nonzero(is_ahead, axis=1)
    can_count = np.take_along_axis(truth, places, axis=1)[:, 0] & (of_label[:, 0] > 0)
    return {f"top_{k}_accuracy": 1.0 * (can_count & (ranks < k)) for k in _CUTOFFS}


def scores_at_k(labels: Targets, truth: Array, probabilities: Array) -> dict[str, Array]:
    """For each row of several labels: precision, recall and nDCG."""
    order = np.argsort(-probabilities, kind="stable")[:, : max(_CUTOFFS)]
    hits, sizes = np.take_along_axis(truth, order, axis=1), np.maximum(np.diff(labels.offsets), 1)
    scores = {}
    for k in _CUTOFFS:
        found, ideal = hits[:, :k], np.cumsum(_DISCOUNTS)[np.minimum(sizes, k) - 1]
        scores[f"precision_at_{k}"] = found.sum(axis=1) / k
        scores[f"recall_at_{k}"] = found.sum(axis=1) / sizes
        scores[f"ndcg_at_{k}"] = found @ _DISCOUNTS[: found.shape[1]] / ideal
    return scores

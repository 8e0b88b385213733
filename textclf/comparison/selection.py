"""The winner's curse: how much the best of several CV scores owes to having been chosen.

A parametric bootstrap estimates it. Each draw adds to the candidates' scores an error with the
covariance of their influences, and picks the best again; the optimism is the mean error of the
candidate picked. It is 0 for a clear winner, and for candidates that predict alike.

Choosing on the other folds instead would leave about half of the optimism, because those folds'
models were trained on the fold that is scored.
"""

from collections.abc import Sequence

import numpy as np

from textclf.base.arrays import Array
from textclf.metrics.scores import oriented

CONTENDERS = 500  # the best of a board, among which the winner might have been another
_BUCKETS, _DRAWS = 256, 1000
# Two rows in different folds each help to predict the other, which can double a score's variance.
_CV_VARIANCE = 2.0


def error_sketches(influences: dict[str, Array], split_groups: Array) -> dict[str, Array]:
    """For each metric, a short vector. Two candidates' dot product is their scores' covariance.

    It is a count sketch, so a sweep of any size needs only a few numbers for each trial.
    """
    mixed = split_groups.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xD1342543DE82EF95)
    cells = (mixed >> np.uint64(40)).astype(np.int64) % (2 * _BUCKETS)
    sketches = {}
    for name, by_row in influences.items():
        added, subtracted = np.bincount(cells, by_row, 2 * _BUCKETS).reshape(2, -1)
        sketches[name] = (added - subtracted) / len(by_row)
    return sketches


def optimism(
    scores: Sequence[float], sketches: Sequence[dict[str, Array]], metric: str
) -> dict[str, float]:
    """For each metric, the winner's expected error when `metric` picks it.

    The candidates come best first, each with its score and its sketch for every metric.
    """
    scores, sketches = scores[:CONTENDERS], sketches[:CONTENDERS]
    half = np.random.default_rng(0).normal(0, _CV_VARIANCE**0.5, (_DRAWS // 2, _BUCKETS))
    draws = np.concatenate([half, -half])
    names = [name for name in sketches[0] if all(name in sketch for sketch in sketches)]
    by_metric = {name: np.array([sketch[name] for sketch in sketches]) for name in names}
    disturbed = np.array(scores) + draws @ by_metric[metric].T
    picked = (oriented(metric, 1.0) * disturbed).argmax(axis=1)
    return {
        name: float(np.einsum("ij,ij->", draws, stacked[picked]) / _DRAWS)
        for name, stacked in by_metric.items()
    }

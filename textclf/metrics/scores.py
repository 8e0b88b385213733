"""Scores, each with every row's influence on it.

Values equal scikit-learn's. `intervals.py` turns the influences into intervals and paired tests.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets

Metric = Literal[
    "mae",
    "rmse",
    "r2",
    "spearman",
    "qwk",
    "accuracy",
    "f1_macro",
    "f1_micro",
    "auroc",
    "average_precision",
    "log_loss",
    "top_3_accuracy",
    "top_5_accuracy",
    "precision_at_1",
    "precision_at_3",
    "precision_at_5",
    "recall_at_1",
    "recall_at_3",
    "recall_at_5",
    "ndcg_at_1",
    "ndcg_at_3",
    "ndcg_at_5",
]
MAIN_METRICS: tuple[str, ...] = get_args(Metric)
LOWER_IS_BETTER = "mae", "rmse", "log_loss", "ece", "class_ece"
_EPSILON = float(np.finfo(np.float64).eps)
_BINS = 15
_CELLS_A_STEP = 1 << 16


@dataclass(frozen=True, eq=False)
class Scores:
    """Every metric on some rows, with each row's influence on it."""

    values: dict[str, float]
    influences: dict[str, Array]
    by_class: dict[str, Array]


def oriented(metric: str, value: float) -> float:
    """A score with its sign set so that larger is better. NaN is the worst."""
    return -np.inf if np.isnan(value) else -value if metric in LOWER_IS_BETTER else value


def rows_right(labels: Targets, predicted: Targets) -> Array:
    """Flags for the rows whose labels are all right."""
    if labels.has_one_a_row and predicted.has_one_a_row:
        return np.asarray(labels.codes == predicted.codes)
    hits = np.diff(labels.shared_with(predicted).offsets)
    return np.asarray((hits == np.diff(labels.offsets)) & (hits == np.diff(predicted.offsets)))


def label_scores(labels: Targets, predicted: Targets) -> Scores:
    """The metrics that need no probabilities: accuracy, and macro and micro F1."""
    right = rows_right(labels, predicted)
    by_class, on_macro, on_micro = _f1(labels, predicted)
    sizes = by_class["support"] + by_class["predicted"]
    values = {
        "accuracy": float(right.mean()),
        "f1_macro": float(by_class["f1"][sizes > 0].mean()) if sizes.any() else 0.0,
        "f1_micro": float(by_class["f1"] @ sizes / max(sizes.sum(), 1)),
    }
    influences = {"accuracy": right - right.mean(), "f1_macro": on_macro, "f1_micro": on_micro}
    return Scores(values, influences, by_class)


def reliability(confidence: Array, right: Array) -> tuple[Array, Array, Array]:
    """For each bin of confidence that has rows: how many, their confidence and their accuracy."""
    bins = np.minimum((confidence * _BINS).astype(np.int64), _BINS - 1)
    rows = np.bincount(bins)
    used = rows > 0
    claimed, reached = (
        np.bincount(bins, values)[used] / rows[used] for values in (confidence, right)
    )
    return rows[used], claimed, reached


def calibration_error(confidence: Array, right: Array) -> float:
    """The expected calibration error (ECE) of the confidences."""
    rows, claimed, reached = reliability(confidence, right)
    return float(rows @ np.abs(claimed - reached) / rows.sum())


def class_calibration_errors(truth: Array, probabilities: Array) -> Array:
    """For each class, how far its probabilities miss its rows, as a share of those rows.

    In each bin of probability, the miss is |sum of probabilities - rows of the class|, less what
    chance alone would give. Unlike ECE, a rare class cannot hide behind a common one. NaN for a
    class without rows.
    """
    classes = truth.shape[1]
    expected, variance, observed = np.zeros((3, classes * _BINS))
    step = max(_CELLS_A_STEP // classes, 1)
    for start in range(0, len(truth), step):
        chances = probabilities[start : start + step]
        cells = np.minimum((chances * _BINS).astype(np.intp), _BINS - 1)
        cells += _BINS * np.arange(classes)
        expected += np.bincount(cells.ravel(), chances.ravel(), len(expected))
        variance += np.bincount(cells.ravel(), (chances * (1 - chances)).ravel(), len(expected))
        observed += np.bincount(cells[truth[start : start + step]], minlength=len(expected))
    misses = np.sqrt(np.maximum((expected - observed) ** 2 - variance, 0))
    rows = observed.reshape(classes, _BINS).sum(axis=1)
    return np.asarray(misses.reshape(classes, _BINS).sum(axis=1) / np.where(rows, rows, np.nan))


def class_scores(hits: Array, support: Array, predicted: Array) -> dict[str, Array]:
    """Each class's precision, recall and F1, from its counts."""
    return {
        "support": support,
        "predicted": predicted,
        "precision": hits / np.maximum(predicted, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + predicted, 1),
    }


def log_losses(likelihoods: Array) -> Array:
    """Minus their log, which is kept finite as scikit-learn keeps it."""
    return -np.log(np.maximum(likelihoods, _EPSILON))


def _f1(labels: Targets, chosen: Targets) -> tuple[dict[str, Array], Array, Array]:
    """Scores by class, and the influences on macro and micro F1 by the delta method."""
    rows, classes = len(labels), labels.n_labels
    cells = [(part.rows, part.codes) for part in (labels.shared_with(chosen), labels, chosen)]
    hits, support, predicted = (np.bincount(columns, minlength=classes) for _, columns in cells)
    sizes = np.maximum(support + predicted, 1)
    by_class = class_scores(hits, support, predicted)
    micro = 2 * hits.sum() / max((support + predicted).sum(), 1)

    def influence(values: Array, scales: Array) -> Array:
        factors = 2 * scales, -values * scales, -values * scales
        parts = [np.bincount(r, f[c], rows) for (r, c), f in zip(cells, factors, strict=True)]
        return np.asarray(rows * np.sum(parts, axis=0))

    on_macro = influence(by_class["f1"], 1 / sizes / max(np.count_nonzero(support + predicted), 1))
    on_micro = influence(np.full(classes, micro), np.full(classes, 1 / sizes.sum()))
    return by_class, on_macro, on_micro

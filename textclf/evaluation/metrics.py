"""Scores, each with every row's influence on it.

Values equal scikit-learn's. `intervals.py` turns the influences into intervals and paired tests.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from textclf.base.arrays import Array

Metric = Literal["accuracy", "f1_macro", "f1_micro", "auroc", "log_loss"]
MAIN_METRICS = get_args(Metric)
LOWER_IS_BETTER = "log_loss", "ece", "class_ece"
_EPSILON = float(np.finfo(np.float64).eps)
_BINS = 15
_CELLS_A_STEP = 1 << 16
_CUTOFFS = 1, 3, 5


@dataclass(frozen=True, eq=False)
class Scores:
    """Every metric on some rows, with each row's influence on it."""

    values: dict[str, float]
    influences: dict[str, Array]
    by_class: dict[str, Array]


def oriented(metric: str, value: float) -> float:
    """A score with its sign set so that larger is better. NaN is the worst."""
    return -np.inf if np.isnan(value) else -value if metric in LOWER_IS_BETTER else value


def default_metric(multilabel: bool) -> str:
    """The metric that picks a winner when none is asked for."""
    return "f1_macro" if multilabel else "accuracy"


def rows_right(truth: Array, chosen: Array) -> Array:
    """Flags for the rows whose labels are all right."""
    return np.asarray(~np.einsum("ij->i", truth != chosen))


def score(
    truth: Array, probabilities: Array, chosen: Array, confidence: Array, multilabel: bool
) -> Scores:
    """Compute every metric of these decisions."""
    right = rows_right(truth, chosen)
    by_row = {"accuracy": 1.0 * right, "log_loss": _log_losses(truth, probabilities, multilabel)}
    if multilabel:
        ranked = np.take_along_axis(truth, np.argsort(-probabilities, kind="stable")[:, :5], axis=1)
        for cutoff in _CUTOFFS:
            if cutoff < truth.shape[1]:
                by_row[f"precision_at_{cutoff}"] = ranked[:, :cutoff].mean(axis=1)
    values = {name: float(rows.mean()) for name, rows in by_row.items()}
    influences = {name: rows - values[name] for name, rows in by_row.items()}
    by_class, influences["f1_macro"], influences["f1_micro"] = _f1(truth, chosen)
    support, predicted = by_class["support"], by_class["predicted"]
    values["f1_macro"] = _mean_f1(by_class)
    if multilabel:
        values["f1_micro"] = float(
            by_class["f1"] @ (support + predicted) / max((support + predicted).sum(), 1)
        )
    else:
        del influences["f1_micro"]
    by_class["auroc"], influences["auroc"] = _auroc(truth, probabilities, multilabel)
    defined = by_class["auroc"][~np.isnan(by_class["auroc"])]
    values["auroc"] = float(defined.mean()) if len(defined) else np.nan
    values["ece"] = calibration_error(confidence, right)
    return Scores(values, influences, by_class)


def score_of_labels(truth: Array, chosen: Array, metric: str) -> tuple[float, Array]:
    """Accuracy or macro-F1, with its influences."""
    if metric == "accuracy":
        right = rows_right(truth, chosen)
        return float(right.mean()), right - right.mean()
    by_class, influences, _ = _f1(truth, chosen)
    return _mean_f1(by_class), influences


def macro_f1(truth: Array, chosen: Array) -> float:
    """The mean of the classes' F1."""
    return _mean_f1(_f1(truth, chosen)[0])


def _mean_f1(by_class: dict[str, Array]) -> float:
    """Over the classes that occur or are predicted."""
    met = by_class["support"] + by_class["predicted"] > 0
    return float(by_class["f1"][met].mean()) if met.any() else 0.0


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


def roc_curve(truth: Array, scores: Array, points: int = 200) -> tuple[Array, Array]:
    """False and true positive rates, at thresholds spread through both kinds of row."""
    negatives, positives = np.sort(scores[~truth]), np.sort(scores[truth])
    spread = [
        side[np.linspace(0, len(side) - 1, points // 2).astype(int)]
        for side in (negatives, positives)
    ]
    thresholds = np.append(np.inf, np.unique(np.concatenate(spread))[::-1])
    false, true = (
        1 - np.searchsorted(side, thresholds) / len(side) for side in (negatives, positives)
    )
    return false, true


def class_scores(hits: Array, support: Array, predicted: Array) -> dict[str, Array]:
    """Each class's precision, recall and F1, from its counts."""
    return {
        "support": support,
        "predicted": predicted,
        "precision": hits / np.maximum(predicted, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + predicted, 1),
    }


def _log_losses(truth: Array, probabilities: Array, multilabel: bool) -> Array:
    if multilabel:
        likelihoods = np.where(truth, probabilities, 1 - probabilities)
        return np.asarray(-np.log(np.maximum(likelihoods, _EPSILON)).mean(axis=1))
    return np.asarray(-np.log(np.maximum(probabilities[truth], _EPSILON)))


def _f1(truth: Array, chosen: Array) -> tuple[dict[str, Array], Array, Array]:
    """Scores by class, and the influences on macro and micro F1 by the delta method."""
    rows, classes = truth.shape
    cells = [np.divmod(np.flatnonzero(flags), classes) for flags in (truth & chosen, truth, chosen)]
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


def _auroc(truth: Array, probabilities: Array, multilabel: bool) -> tuple[Array, Array]:
    """Each class against the rest, NaN where one side is empty; and DeLong's influences."""
    rows, classes = truth.shape
    areas, influence = np.full(classes, np.nan), np.zeros(rows)
    binary = classes == 2 and not multilabel
    for k in range(binary, classes):
        flags, scores = np.ascontiguousarray(truth[:, k]), np.ascontiguousarray(probabilities[:, k])
        levels, level_of, counts = np.unique(scores[flags], return_inverse=True, return_counts=True)
        positives = len(level_of)
        if not 0 < positives < rows:
            continue
        others = scores[~flags]
        below = np.searchsorted(levels, others)
        # Slot 2 i + 1 is a tie with level i, and slot 2 i lies just under it.
        slots = 2 * below + (levels[np.minimum(below, len(levels) - 1)] == others)
        in_slot = np.zeros(2 * len(levels) + 1)
        in_slot[1::2] = counts
        outranked = 1 - (np.cumsum(in_slot) - in_slot / 2) / positives
        negatives = np.bincount(slots, minlength=len(in_slot))
        outranks = ((np.cumsum(negatives) - negatives / 2) / len(others))[1::2][level_of]
        areas[k] = outranks.mean()
        influence[flags] += (outranks - areas[k]) * rows / positives
        influence[~flags] += ((outranked - areas[k]) * rows / len(others))[slots]
    influence /= max(np.count_nonzero(~np.isnan(areas)), 1)
    return (np.full(2, areas[1]) if binary else areas), influence

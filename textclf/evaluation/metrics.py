"""Scores, each with every row's influence on it.

Values equal scikit-learn's. `intervals.py` turns the influences into intervals and paired tests.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.evaluation.curves import areas_under_curves
from textclf.evaluation.ranking import ranking_metrics, ranking_scores
from textclf.inference.decisions import Decisions

Metric = Literal[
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
LOWER_IS_BETTER = "log_loss", "ece", "class_ece"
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


def default_metric(multilabel: bool, many_labels: bool = False) -> str:
    """The metric that picks a winner when none is asked for."""
    if not multilabel:
        return "accuracy"
    return "ndcg_at_5" if many_labels else "f1_macro"


def metrics_of(n_labels: int, multilabel: bool, many_labels: bool) -> list[str]:
    """Those that can pick a winner on such data."""
    names = ["accuracy", "f1_macro", "log_loss"]
    if multilabel:
        names.append("f1_micro")
    if not many_labels:
        names += ["auroc", "average_precision"]
    return names + ranking_metrics(n_labels, multilabel)


def rows_right(labels: Targets, predicted: Targets) -> Array:
    """Flags for the rows whose labels are all right."""
    if labels.has_one_a_row and predicted.has_one_a_row:
        return np.asarray(labels.codes == predicted.codes)
    hits = np.diff(labels.shared_with(predicted).offsets)
    return np.asarray((hits == np.diff(labels.offsets)) & (hits == np.diff(predicted.offsets)))


def label_scores(labels: Targets, predicted: Targets, multilabel: bool) -> Scores:
    """The metrics that need no probabilities: accuracy and F1."""
    right = rows_right(labels, predicted)
    by_class, on_macro, on_micro = _f1(labels, predicted)
    values = {"accuracy": float(right.mean()), "f1_macro": _mean_f1(by_class)}
    influences = {"accuracy": right - right.mean(), "f1_macro": on_macro}
    if multilabel:
        sizes = by_class["support"] + by_class["predicted"]
        values["f1_micro"] = float(by_class["f1"] @ sizes / max(sizes.sum(), 1))
        influences["f1_micro"] = on_micro
    return Scores(values, influences, by_class)


def score(
    labels: Targets, decided: Decisions, multilabel: bool, positive: int | None = None
) -> Scores:
    """Every metric of these decisions. Shortlists have no AUROC or average precision.

    The average precision is the `positive` class's, and otherwise the mean over the classes.
    """
    scores = label_scores(labels, decided.predicted(labels.n_labels), multilabel)
    values, influences, by_class = scores.values, scores.influences, scores.by_class
    truth = decided.flags_of(labels)
    by_row = {"log_loss": _log_losses(labels, truth, decided, multilabel)}
    by_row |= ranking_scores(labels, truth, decided.probabilities, multilabel)
    for name, rows in by_row.items():
        values[name] = float(rows.mean())
        influences[name] = rows - values[name]
    by_class["auroc"] = np.full(labels.n_labels, np.nan)
    if decided.columns is None:
        areas = areas_under_curves(truth, decided.probabilities, multilabel, positive)
        by_class["auroc"] = areas.auroc_by_class
        values |= areas.values
        influences |= areas.influences
    right = influences["accuracy"] + values["accuracy"] > 0.5
    values["ece"] = calibration_error(decided.confidence, right)
    return scores


def macro_f1(labels: Targets, predicted: Targets) -> float:
    """The mean of the classes' F1."""
    return label_scores(labels, predicted, multilabel=False).values["f1_macro"]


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


def class_scores(hits: Array, support: Array, predicted: Array) -> dict[str, Array]:
    """Each class's precision, recall and F1, from its counts."""
    return {
        "support": support,
        "predicted": predicted,
        "precision": hits / np.maximum(predicted, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + predicted, 1),
    }


def _log_losses(labels: Targets, truth: Array, decided: Decisions, multilabel: bool) -> Array:
    """A true label that is off a shortlist has what is left; for multi-label, the last's chance."""
    probabilities = decided.probabilities
    if multilabel:
        likelihoods = np.where(truth, probabilities, 1 - probabilities)
        losses = -np.log(np.maximum(likelihoods, _EPSILON)).sum(axis=1)
        unlisted = np.diff(labels.offsets) - truth.sum(axis=1)
        losses -= unlisted * np.log(np.maximum(probabilities[:, -1], _EPSILON))
        return np.asarray(losses / labels.n_labels)
    if decided.columns is None:
        return np.asarray(-np.log(np.maximum(probabilities[truth], _EPSILON)))
    likelihoods = decided.unlisted_probability(labels.n_labels)
    likelihoods = np.where(truth.any(axis=1), probabilities.sum(axis=1, where=truth), likelihoods)
    return np.asarray(-np.log(np.maximum(likelihoods, _EPSILON)))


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

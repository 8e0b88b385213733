"""ROC and precision-recall curves of each class against the rest, and the areas under them."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, distinct
from textclf.kernels.ranks import slots_among


@dataclass(frozen=True, eq=False)
class Areas:
    """AUROC and average precision, with each row's influence. NaN where no class defines one."""

    values: dict[str, float]
    influences: dict[str, Array]
    auroc_by_class: Array


class _Ranking:
    """One class's rows, counted in slots between the distinct scores of its positive rows.

    Slot 2 i + 1 is a tie with level i, and slot 2 i lies just under it.
    """

    def __init__(self, flags: Array, scores: Array) -> None:
        scores = scores.astype(np.float64)
        self._positive_rows = np.flatnonzero(flags)
        levels = distinct(scores[self._positive_rows])
        self._slots = slots_among(levels, scores)
        self._of_positives = self._slots[self._positive_rows]
        self._positives, everything = (
            np.bincount(slots, minlength=2 * len(levels) + 1)
            for slots in (self._of_positives, self._slots)
        )
        self._negatives = everything - self._positives

    def auroc(self, influences: Array) -> float:
        """Adds DeLong's influences to these."""
        positives, negatives = self._positives.sum(), self._negatives.sum()
        outranked = 1 - (np.cumsum(self._positives) - self._positives / 2) / positives
        outranks = (np.cumsum(self._negatives) - self._negatives / 2) / negatives
        area = float(outranks @ self._positives / positives)
        self._add(influences, (outranks - area) / positives, (outranked - area) / negatives)
        return area

    def average_precision(self, influences: Array) -> float:
        """A row counts in the precision at each positive row that it reaches."""
        hits = np.cumsum(self._positives[::-1])[::-1]
        accepted = np.maximum(hits + np.cumsum(self._negatives[::-1])[::-1], 1)
        precision, shares = hits / accepted, self._positives / hits[0]
        area = float(precision @ shares)
        of_negative = -np.cumsum(shares * precision / accepted)
        of_positive = of_negative + np.cumsum(shares / accepted) + (precision - area) / hits[0]
        self._add(influences, of_positive, of_negative)
        return area

    def _add(self, influences: Array, of_positive: Array, of_negative: Array) -> None:
        by_row = (len(influences) * of_negative)[self._slots]
        by_row[self._positive_rows] = len(influences) * of_positive[self._of_positives]
        influences += by_row


def areas_under_curves(
    truth: Array, probabilities: Array, is_binary: bool, positive: int | None
) -> Areas:
    """Means over the classes that have rows on both sides. Of two classes, one stands for both."""
    rows, classes = truth.shape
    if is_binary and positive is None:
        positive = 1
    areas, influences = np.full((2, classes), np.nan), np.zeros((2, rows))
    for k in [positive] if is_binary else range(classes):
        flags = np.ascontiguousarray(truth[:, k])
        if flags.any() and not flags.all():
            ranking = _Ranking(flags, probabilities[:, k])
            areas[0, k] = ranking.auroc(influences[0])
            if positive in (None, k):
                areas[1, k] = ranking.average_precision(influences[1])
    counts = np.count_nonzero(~np.isnan(areas), axis=1)
    means = np.nansum(areas, axis=1) / np.where(counts, counts, np.nan)
    names = "auroc", "average_precision"
    return Areas(
        dict(zip(names, means.tolist(), strict=True)),
        dict(zip(names, influences / np.maximum(counts, 1)[:, None], strict=True)),
        np.full(2, means[0]) if is_binary else areas[0],
    )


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


def precision_recall_curve(truth: Array, scores: Array, points: int = 200) -> tuple[Array, Array]:
    """Recall and precision, at thresholds spread through the positive rows."""
    everything, positives = np.sort(scores), np.sort(scores[truth])
    thresholds = np.unique(positives[np.linspace(0, len(positives) - 1, points).astype(int)])[::-1]
    accepted, hits = (
        len(side) - np.searchsorted(side, thresholds) for side in (everything, positives)
    )
    return hits / len(positives), hits / accepted

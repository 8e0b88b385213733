"""The held-out evidence behind a decision rule, and the labels that it gives to other rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.evaluation.scored import HeldOut
from textclf.outputs.logits import log_odds, sigmoid
from textclf.outputs.predictions import Predictions
from textclf.rules.curves import ClassCurves, PrecisionCoverageCurve
from textclf.rules.rule import Rule

_MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 400, 8, 20_000
_LEAST_LISTED = 0.01  # a shortlist's probabilities under this set no threshold


@dataclass(frozen=True, eq=False)
class RowsLikeTheFile:
    """Held-out rows among which texts come again as often as they do in the training file."""

    held: HeldOut
    follow_templates: bool  # nearly all are variants of a few texts, so new texts will be rare

    @cached_property
    def curves(self) -> tuple[PrecisionCoverageCurve, ClassCurves]:
        return _curves(self.held, 1.0)


def curves_of(
    held: HeldOut, by_rows: RowsLikeTheFile | None = None, share: float = 1.0
) -> tuple[PrecisionCoverageCurve, ClassCurves]:
    """What thresholds are set by: each new text once and, if given, rows like the file's.

    Where `held` is only a `share` of the rows, each counts for more, so that the thresholds keep
    the margin that all rows would give.
    """
    places = held.clusters.one_of_each_text
    held = held if len(places) == len(held.labels) else held.take(places)
    coverage, curves = _curves(held, share)
    if by_rows is None:
        return coverage, curves
    ceiling, ceilings = 0.0, np.zeros(held.labels.n_labels)
    if not by_rows.follow_templates:
        ceiling = _ceiling(held.predictions.confidence)
        ceilings = np.array([_ceiling(chances) for chances, _ in _by_class(held)])
    of_rows, of_rows_by_class = by_rows.curves
    return (
        replace(coverage, by_rows=of_rows, ceiling=ceiling),
        replace(curves, by_rows=of_rows_by_class, ceilings=ceilings),
    )


def _curves(held: HeldOut, share: float) -> tuple[PrecisionCoverageCurve, ClassCurves]:
    right = held.right
    # Groups also differ in how hard they are, but a threshold on the confidence allows for that.
    design_effect = share * held.clusters.design_effect(right - held.predictions.confidence)
    withheld = held.predictions.is_novel
    usable = ~withheld | withheld.all()
    coverage = PrecisionCoverageCurve.of(held.predictions.confidence[usable], right[usable])
    return replace(coverage, design_effect=design_effect), _class_curves(held, design_effect)


def _ceiling(probabilities: Array) -> float:
    """Out of further texts' reach: as far past the largest as that is past the top tenth."""
    if not len(probabilities):
        return 1.0
    high, largest = log_odds(np.quantile(probabilities.astype("f8"), [0.9, 1]))
    return float(sigmoid(2 * largest - high))


def _class_curves(held: HeldOut, design_effect: float) -> ClassCurves:
    """Precision peaks at a positive row's probability, so the thresholds are spread over those."""
    points = int(np.clip(_POINTS_IN_ALL // held.labels.n_labels, _FEWEST_POINTS, _MOST_POINTS))
    curves = []
    sizes = held.predictions.as_positive(held.labels.counts())
    for size, (chances, truth) in zip(sizes, _by_class(held), strict=True):
        everything, positives = np.sort(chances), np.sort(chances[truth])
        spread = np.linspace(0, len(positives) - 1, min(points, len(positives))).astype(np.int64)
        thresholds = np.unique(positives[spread])[::-1]
        accepted, correct = (
            len(a) - np.searchsorted(a, thresholds) for a in (everything, positives)
        )
        curves.append(
            (
                np.append(thresholds, 0.0),
                np.append(accepted, len(held.labels)),
                np.append(correct, size),
            )
        )
    offsets = offsets_of(np.array([len(thresholds) for thresholds, _, _ in curves]))
    thresholds, accepted, correct = map(np.concatenate, zip(*curves, strict=True))
    return ClassCurves(offsets, thresholds.astype(np.float64), accepted, correct, design_effect)


def _by_class(held: HeldOut) -> Iterator[tuple[Array, Array]]:
    """The probabilities that each class's threshold meets, and flags for the rows that have it."""
    predictions = held.predictions
    by_label = held.truth, predictions.chosen, predictions.probabilities
    truth, chosen, probabilities = map(predictions.as_positive, by_label)
    # A text that is out of distribution keeps its labels at any threshold.
    is_fixed = held.predictions.is_out_of_distribution[:, None]
    chances = np.where(is_fixed, np.where(chosen, np.float32(1), -1), probabilities)
    if (columns := predictions.columns) is None:
        return ((p[p >= 0], has[p >= 0]) for p, has in zip(chances.T, truth.T, strict=True))
    is_kept = chances >= _LEAST_LISTED
    labels = columns[is_kept]
    order, ends = np.argsort(labels), np.cumsum(np.bincount(labels, minlength=held.labels.n_labels))
    return zip(
        *(np.split(values[is_kept][order], ends[:-1]) for values in (chances, truth)), strict=True
    )


def ruled_by_other_folds(
    rule: Rule, held: HeldOut, by_rows: RowsLikeTheFile | None, parts: list[Array], in_time: bool
) -> Predictions:
    """Each of the `parts`, under the rule with thresholds from the others or the earlier ones."""
    ruled = []
    for number, part in enumerate(parts):
        others = parts[:number] if in_time else parts[:number] + parts[number + 1 :]
        tuning = np.concatenate(others or [part])
        curves = curves_of(held.take(tuning), by_rows, len(tuning) / len(held.labels))
        of_others = Rule(rule.goal, rule.classes, rule.task, *curves)
        ruled.append(of_others.apply(held.predictions.take(part)))
    return Predictions.joined(ruled)

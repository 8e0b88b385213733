"""The held-out evidence behind a decision rule, and the labels that it gives to other rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.targets import Targets
from textclf.evaluation.intervals import Clusters
from textclf.evaluation.metrics import rows_right
from textclf.inference.calibration import sigmoid
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.decisions import Decisions
from textclf.inference.rule import Policy
from textclf.inference.shortlist_calibration import log_odds

_MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 400, 8, 20_000
_LEAST_LISTED = 0.01  # a shortlist's probabilities under this set no threshold


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions by models that never saw the rows, with the flags that a rule heeds."""

    labels: Targets
    decisions: Decisions
    clusters: Clusters
    is_doubtful: Array
    lacks_basis: Array

    def take(self, places: Array) -> HeldOut:
        labels, decisions = self.labels.take(places), self.decisions.take(places)
        flags = self.is_doubtful[places], self.lacks_basis[places]
        return HeldOut(labels, decisions, self.clusters.take(places), *flags)

    @property
    def right(self) -> Array:
        return rows_right(self.labels, self.decisions.predicted(self.labels.n_labels))


@dataclass(frozen=True, eq=False)
class RowsLikeTheFile:
    """Held-out rows among which texts come again as often as they do in the training file."""

    held: HeldOut
    follow_templates: bool  # nearly all are variants of a few texts, so new texts will be rare

    @cached_property
    def curves(self) -> tuple[Coverage, ClassCurves]:
        return _curves(self.held, 1.0)


def evidence_of(
    held: HeldOut, by_rows: RowsLikeTheFile | None = None, share: float = 1.0
) -> tuple[Coverage, ClassCurves]:
    """What promises rest on: each new text once and, if given, rows like the file's.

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
        ceiling = _ceiling(held.decisions.confidence)
        ceilings = np.array([_ceiling(chances) for chances, _ in _by_class(held)])
    of_rows, of_rows_by_class = by_rows.curves
    return (
        replace(coverage, by_rows=of_rows, ceiling=ceiling),
        replace(curves, by_rows=of_rows_by_class, ceilings=ceilings),
    )


def _curves(held: HeldOut, share: float) -> tuple[Coverage, ClassCurves]:
    right = held.right
    # Groups also differ in how hard they are, but a threshold on the confidence allows for that.
    design_effect = share * held.clusters.design_effect(right - held.decisions.confidence)
    withheld = held.is_doubtful | held.lacks_basis
    usable = ~withheld | withheld.all()
    coverage = Coverage.of(held.decisions.confidence[usable], right[usable])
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
    for size, (chances, truth) in zip(held.labels.counts(), _by_class(held), strict=True):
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
    decisions, truth = held.decisions, held.decisions.flags_of(held.labels)
    # A text that lacks a basis keeps its labels at any threshold.
    is_fixed = held.lacks_basis[:, None]
    chances = np.where(
        is_fixed, np.where(decisions.chosen, np.float32(1), -1), decisions.probabilities
    )
    if (columns := decisions.columns) is None:
        return ((p[p >= 0], has[p >= 0]) for p, has in zip(chances.T, truth.T, strict=True))
    is_kept = chances >= _LEAST_LISTED
    labels = columns[is_kept]
    order, ends = np.argsort(labels), np.cumsum(np.bincount(labels, minlength=held.labels.n_labels))
    return zip(
        *(np.split(values[is_kept][order], ends[:-1]) for values in (chances, truth)), strict=True
    )


def ruled(policy: Policy, held: HeldOut) -> tuple[Decisions, Array]:
    """The decisions under the rule, and flags for the rows that it withholds."""
    decisions, n_classes = held.decisions, len(policy.classes)
    if decisions.columns is not None or n_classes == held.labels.n_labels:
        return policy.apply(decisions, held.is_doubtful, held.lacks_basis)
    # The rule does not know the classes that only these rows have.
    known = np.s_[:, :n_classes]
    decisions = replace(
        decisions, probabilities=decisions.probabilities[known], chosen=decisions.chosen[known]
    )
    decided, withheld = policy.apply(decisions, held.is_doubtful, held.lacks_basis)
    return decided.renumbered(np.arange(n_classes), held.labels.n_labels), withheld


def ruled_by_other_folds(
    policy: Policy,
    held: HeldOut,
    by_rows: RowsLikeTheFile | None,
    parts: list[Array],
    in_time: bool,
) -> tuple[Decisions, Array]:
    """The same for each of the `parts`, under thresholds from the others or the earlier ones."""
    decisions, withheld = [], []
    for number, part in enumerate(parts):
        others = parts[:number] if in_time else parts[:number] + parts[number + 1 :]
        tuning = np.concatenate(others or [part])
        evidence = evidence_of(held.take(tuning), by_rows, len(tuning) / len(held.labels))
        of_others = Policy(policy.rule, policy.classes, policy.multilabel, *evidence)
        decided, is_withheld = ruled(of_others, held.take(part))
        decisions.append(decided)
        withheld.append(is_withheld)
    return Decisions.joined(decisions), np.concatenate(withheld)

"""The held-out evidence behind a decision rule, and the rule's scores on other rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array, offsets_of
from textclf.base.targets import Targets
from textclf.evaluation.folds import Folds
from textclf.evaluation.intervals import Clusters, Estimate
from textclf.evaluation.metrics import rows_right
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.coverage import ClassCurves, Coverage
from textclf.inference.decisions import Decisions
from textclf.inference.rule import Policy

_MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 400, 8, 20_000
_LEAST_IN_DOUBT = 1.5  # rows, as in intervals.py
_LEAST_LISTED = 0.01  # a shortlist's probabilities under this set no threshold


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions by models that never saw the rows, with flags for the unfamiliar ones."""

    labels: Targets
    decisions: Decisions
    clusters: Clusters
    is_doubtful: Array

    @classmethod
    def of(cls, scored: ScoredPredictions, is_doubtful: Array) -> HeldOut:
        return cls(scored.labels, scored.decisions, scored.clusters, is_doubtful)

    def take(self, places: Array) -> HeldOut:
        labels, decisions = self.labels.take(places), self.decisions.take(places)
        return HeldOut(labels, decisions, self.clusters.take(places), self.is_doubtful[places])

    @property
    def right(self) -> Array:
        return rows_right(self.labels, self.decisions.predicted(self.labels.n_labels))


def evidence_of(held: HeldOut) -> tuple[Coverage, ClassCurves]:
    """What promises rest on: each text once, and less if groups move together."""
    places = held.clusters.one_of_each_text
    held = held if len(places) == len(held.labels) else held.take(places)
    right, design_effect = held.right, 1.0
    if held.clusters.grouped:
        influences = right - right.mean()
        independent = Clusters.independent(len(right)).standard_error(influences)
        design_effect = (held.clusters.standard_error(influences) / independent) ** 2
    usable = ~held.is_doubtful | held.is_doubtful.all()
    coverage = Coverage.of(held.decisions.confidence[usable], right[usable])
    return replace(coverage, design_effect=design_effect), _class_curves(held, design_effect)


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
    """Each class's probabilities, and flags for the rows that have it."""
    chances, columns = held.decisions.probabilities, held.decisions.columns
    truth = held.decisions.flags_of(held.labels)
    if columns is None:
        return zip(chances.T, truth.T, strict=True)
    is_kept = chances >= _LEAST_LISTED
    labels = columns[is_kept]
    order, ends = np.argsort(labels), np.cumsum(np.bincount(labels, minlength=held.labels.n_labels))
    return zip(
        *(np.split(values[is_kept][order], ends[:-1]) for values in (chances, truth)), strict=True
    )


@dataclass(frozen=True, eq=False)
class RuleScores:
    """How a rule did on rows that did not set it. The arrays are by class, and NaN for no rows."""

    estimates: dict[str, Estimate]
    recalls: Array
    precisions: Array


def score_rule(policy: Policy, held: HeldOut) -> RuleScores:
    """On rows that played no part in its thresholds."""
    decisions, n_labels = held.decisions, held.labels.n_labels
    if decisions.columns is None:  # without the classes that only these rows have
        known = np.s_[:, : len(policy.classes)]
        decisions = replace(
            decisions, probabilities=decisions.probabilities[known], chosen=decisions.chosen[known]
        )
    decided, withheld = policy.apply(decisions, held.is_doubtful)
    return scores_of_labels(
        policy, held.labels, decided.predicted(n_labels), withheld, held.clusters
    )


def cross_score_rule(policy: Policy, folds: Folds, rows: Array, held: HeldOut) -> RuleScores:
    """Each fold under the thresholds that the other folds set."""
    places, decisions, withheld = [], [], []
    for scored, tuning in folds.scored_and_tuning(rows, folds.fold_of(rows)):
        part = held.take(np.flatnonzero(scored))
        evidence = evidence_of(held.take(np.flatnonzero(tuning if tuning.any() else scored)))
        of_others = Policy(policy.rule, policy.classes, policy.multilabel, *evidence)
        decided, is_withheld = of_others.apply(part.decisions, part.is_doubtful)
        places.append(np.flatnonzero(scored))
        decisions.append(decided)
        withheld.append(is_withheld)
    predicted = Decisions.joined(decisions).predicted(held.labels.n_labels)
    order = np.concatenate(places)
    labels, clusters = held.labels.take(order), held.clusters.take(order)
    return scores_of_labels(policy, labels, predicted, np.concatenate(withheld), clusters)


def scores_of_labels(
    policy: Policy, labels: Targets, predicted: Targets, withheld: Array, clusters: Clusters
) -> RuleScores:
    """Of the labels that a rule gave. Precision and recall are its positive class's, or pooled."""
    given, ones = ~withheld, np.ones(len(withheld))
    hits = labels.shared_with(predicted)

    def count(targets: Targets) -> Array:
        """Each row's labels that the goal is about."""
        if policy.positive is None:
            return np.diff(targets.offsets)
        return np.bincount(targets.rows[targets.codes == policy.positive], minlength=len(targets))

    ratios = {
        "precision": (count(hits) * given, count(predicted) * given),
        "recall": (count(hits) * given, count(labels)),
        "coverage": (given, ones),
    }
    if policy.costs:
        if policy.multilabel:
            wrong, missing = (
                np.diff(t.offsets) - np.diff(hits.offsets) for t in (predicted, labels)
            )
            costs = policy.costs.of_mistakes(wrong, missing)
        else:
            costs = policy.costs.of_rows(labels.codes, predicted.codes)
        ratios["cost"] = np.where(withheld, policy.costs.of_abstaining or 0, costs), ones
    estimates = {name: _ratio(*pair, clusters) for name, pair in ratios.items()}
    by_class = [
        np.bincount(t.codes[given[t.rows]], minlength=labels.n_labels) for t in (hits, predicted)
    ]
    return RuleScores(estimates, _divided(by_class[0], labels.counts()), _divided(*by_class))


def _ratio(numerators: Array, denominators: Array, clusters: Clusters) -> Estimate:
    """The ratio of their sums, with its standard error by the delta method."""
    if not denominators.any():
        return Estimate(np.nan, np.nan)
    value = numerators.sum() / denominators.sum()
    error = clusters.standard_error((numerators - value * denominators) / denominators.mean())
    return Estimate(float(value), max(error, _LEAST_IN_DOUBT / denominators.sum()))


def _divided(numerators: Array, denominators: Array) -> Array:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.nan))

"""How a decision rule did: its precision, recall, coverage and cost."""

from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.evaluation.scored import HeldOut
from textclf.metrics.intervals import Z_95, Clusters, Estimate
from textclf.rules.goal import Goal
from textclf.rules.rule import Rule

_LEAST_ERRORS = 1.5  # rows, as in intervals.py


@dataclass(frozen=True, eq=False)
class RuleScores:
    """On rows that did not set the rule. `recalls` are by class, and NaN for no rows."""

    estimates: dict[str, Estimate]
    influences: dict[str, Array]
    recalls: Array

    def misses(self, goal: Goal) -> bool:
        """Whether these rows fall short of the goal's precision or recall by more than chance."""
        wanted = goal.precision or goal.recall
        reached = self.estimates["precision" if goal.precision else "recall"]
        return bool(wanted and reached.value + Z_95 * reached.error < wanted)


def score_rule(rule: Rule, held: HeldOut) -> RuleScores:
    """Score labels that are already given, by what this rule is about.

    Precision and recall are the positive class's, or pooled over the classes.
    """
    labels, predicted, given = held.labels, held.predicted, held.predictions.is_labelled
    if rule.positive is not None and not rule.costs and labels.values is not None:
        labels, predicted = (_at_least(rule.positive, part) for part in (labels, predicted))
    hits, ones = labels.shared_with(predicted), np.ones(len(given))

    def count(targets: Targets) -> Array:
        """Each row's labels that the goal is about."""
        if rule.positive is None:
            return np.diff(targets.offsets)
        return np.bincount(targets.rows[targets.codes == rule.positive], minlength=len(targets))

    ratios = {
        "precision": (count(hits) * given, count(predicted) * given),
        "recall": (count(hits) * given, count(labels)),
        "coverage": (given, ones),
    }
    if rule.costs:
        costs = rule.costs.of_rows(labels, predicted)
        ratios["cost"] = np.where(given, costs, rule.costs.of_abstaining or 0), ones
    estimates, influences = {}, {}
    for name, pair in ratios.items():
        estimates[name], influences[name] = _ratio(*pair, held.clusters)
    found, sizes = hits.take(np.flatnonzero(given)).counts(), labels.counts()
    return RuleScores(estimates, influences, found / np.where(sizes > 0, sizes, np.nan))


def _at_least(level: int, targets: Targets) -> Targets:
    """With this level in place of any above it."""
    return replace(targets, codes=np.minimum(targets.codes, level))


def _ratio(numerators: Array, denominators: Array, clusters: Clusters) -> tuple[Estimate, Array]:
    """The ratio of their sums, and each row's influence on it by the delta method."""
    if not denominators.any():
        return Estimate(np.nan, np.nan), np.zeros(len(numerators))
    value = numerators.sum() / denominators.sum()
    influences = (numerators - value * denominators) / denominators.mean()
    error = max(clusters.standard_error(influences), _LEAST_ERRORS / denominators.sum())
    return Estimate(float(value), error), influences

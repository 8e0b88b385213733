"""How a decision rule did: its precision, recall, coverage and cost."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.evaluation.intervals import Z_95, Clusters, Estimate
from textclf.evaluation.rules import HeldOut, ruled
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.rule import Policy, Rule

_LEAST_IN_DOUBT = 1.5  # rows, as in intervals.py


@dataclass(frozen=True, eq=False)
class RuleScores:
    """On rows that did not set the rule. `recalls` are by class, and NaN for no rows."""

    estimates: dict[str, Estimate]
    influences: dict[str, Array]
    recalls: Array

    def misses(self, rule: Rule) -> bool:
        """Whether these rows fall short of the rule's precision or recall by more than chance."""
        goal = rule.precision or rule.recall
        reached = self.estimates["precision" if rule.precision else "recall"]
        return bool(goal and reached.value + Z_95 * reached.error < goal)


def score_rule(policy: Policy, held: HeldOut) -> RuleScores:
    """Apply the rule to these rows, and score its labels."""
    decided, withheld = ruled(policy, held)
    predicted = decided.predicted(held.labels.n_labels)
    return _scores(policy, held.labels, predicted, ~withheld, held.clusters)


def score_labels(policy: Policy, scored: ScoredPredictions) -> RuleScores:
    """Score labels that are already given, by what this rule is about."""
    return _scores(policy, scored.labels, scored.predicted, scored.is_labelled, scored.clusters)


def _scores(
    policy: Policy, labels: Targets, predicted: Targets, given: Array, clusters: Clusters
) -> RuleScores:
    """Precision and recall are the positive class's, or pooled over the classes."""
    hits, ones = labels.shared_with(predicted), np.ones(len(given))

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
        ratios["cost"] = np.where(given, costs, policy.costs.of_abstaining or 0), ones
    estimates, influences = {}, {}
    for name, pair in ratios.items():
        estimates[name], influences[name] = _ratio(*pair, clusters)
    found, sizes = hits.take(np.flatnonzero(given)).counts(), labels.counts()
    return RuleScores(estimates, influences, found / np.where(sizes > 0, sizes, np.nan))


def _ratio(numerators: Array, denominators: Array, clusters: Clusters) -> tuple[Estimate, Array]:
    """The ratio of their sums, and each row's influence on it by the delta method."""
    if not denominators.any():
        return Estimate(np.nan, np.nan), np.zeros(len(numerators))
    value = numerators.sum() / denominators.sum()
    influences = (numerators - value * denominators) / denominators.mean()
    error = max(clusters.standard_error(influences), _LEAST_IN_DOUBT / denominators.sum())
    return Estimate(float(value), error), influences

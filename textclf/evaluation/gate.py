"""Whether a model may replace another: by a metric, and by what their rules promise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.intervals import FALSE_ALARM_RATE, Clusters
from textclf.evaluation.metrics import oriented
from textclf.evaluation.rule_scores import score_labels
from textclf.evaluation.scoring import ScoredPredictions
from textclf.inference.rule import Policy


@dataclass(frozen=True)
class Difference:
    """A candidate's score minus a baseline's, on the same rows."""

    value: float
    error: float
    p_value: float
    gain: float  # the same, signed so that more is better

    @classmethod
    def of(
        cls, candidate: ScoredPredictions, baseline: ScoredPredictions, metric: str
    ) -> Difference:
        value = candidate.values[metric] - baseline.values[metric]
        influences = candidate.influences[metric] - baseline.influences[metric]
        return cls.paired(value, influences, candidate.clusters, oriented(metric, value))

    @classmethod
    def paired(cls, value: float, influences: Array, clusters: Clusters, gain: float) -> Difference:
        p_value = clusters.paired_p_value(value, influences)
        return cls(value, clusters.standard_error(influences), p_value, gain)

    @property
    def verdict(self) -> str:
        return "tie" if self.p_value >= FALSE_ALARM_RATE else "better" if self.gain > 0 else "worse"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A model against a baseline, each under its own rule.

    `differences` has the metric, and what a rule trades for its goal, such as the coverage.
    `broken` are the rules, of either, whose promise the model misses.
    """

    differences: dict[str, Difference]
    broken: list[Policy]
    mends_a_promise: bool  # one that the baseline misses

    @classmethod
    def of(
        cls,
        candidate: ScoredPredictions,
        baseline: ScoredPredictions,
        metric: str,
        policies: Sequence[Policy],
    ) -> Comparison:
        """`policies` are the model's rule and, unless it is a file of labels, the baseline's."""
        differences = {metric: Difference.of(candidate, baseline, metric)}
        ruled = {str(vars(policy.rule)): policy for policy in policies if policy.rule.has_goal}
        broken = [p for p in ruled.values() if score_labels(p, candidate).misses(p.rule)]
        if len(policies) == 1 or not ruled:
            return cls(differences, broken, False)
        # What a baseline gains by breaking its promise is not to be matched.
        if score_labels(policies[1], baseline).misses(policies[1].rule):
            return cls(differences, broken, True)
        for policy in ruled.values():
            name, sign = _traded(policy), -1 if policy.costs else 1
            ours, theirs = (score_labels(policy, scored) for scored in (candidate, baseline))
            before, after = (np.nan_to_num(s.estimates[name].value) for s in (theirs, ours))
            influences = ours.influences[name] - theirs.influences[name]
            change = float(after - before)
            differences[name] = Difference.paired(
                change, influences, candidate.clusters, sign * change
            )
        return cls(differences, broken, False)

    @property
    def verdict(self) -> str:
        """Worse in any respect is worse."""
        verdicts = {difference.verdict for difference in self.differences.values()}
        if self.broken or "worse" in verdicts:
            return "worse"
        return "better" if self.mends_a_promise or "better" in verdicts else "tie"


def _traded(policy: Policy) -> str:
    """The score that a rule makes the most of, while it keeps its goal."""
    if policy.costs:
        return "cost"
    if policy.rule.recall:
        return "precision"
    return "coverage" if policy.positive is None and not policy.multilabel else "recall"

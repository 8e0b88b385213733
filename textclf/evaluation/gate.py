"""Whether a model may replace another: by a metric, and by what their rules promise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.intervals import FALSE_ALARM_RATE, Clusters
from textclf.evaluation.metrics import oriented
from textclf.evaluation.rule_scores import RuleScores, score_labels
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
    `broken` are the rules, of either, whose promise only the model misses; both miss the `shared`.
    """

    differences: dict[str, Difference]
    broken: list[Policy]
    shared: list[Policy]
    mends_a_promise: bool  # the baseline's own, which that misses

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
        broken, shared, is_mended = [], [], False
        for policy in ruled.values():
            ours, theirs = (score_labels(policy, scored) for scored in (candidate, baseline))
            is_missed, was_missed = (scores.misses(policy.rule) for scores in (ours, theirs))
            names = [_traded(policy)] if len(policies) > 1 else []
            if is_missed and was_missed:
                shared.append(policy)
                names.append("precision" if policy.rule.precision else "recall")
            elif is_missed:
                broken.append(policy)
            is_mended |= was_missed and not is_missed and policy in policies[1:]
            differences |= {name: _change(ours, theirs, name, candidate.clusters) for name in names}
        return cls(differences, broken, shared, is_mended)

    @property
    def verdict(self) -> str:
        """Worse in any respect is worse, and a model that misses a promise is never better."""
        verdicts = {difference.verdict for difference in self.differences.values()}
        if self.broken or "worse" in verdicts:
            return "worse"
        is_better = self.mends_a_promise or "better" in verdicts
        return "better" if is_better and not self.shared else "tie"


def _change(ours: RuleScores, theirs: RuleScores, name: str, clusters: Clusters) -> Difference:
    """A rule that gives no label at all has a precision of 0 here."""
    change = float(
        np.nan_to_num(ours.estimates[name].value) - np.nan_to_num(theirs.estimates[name].value)
    )
    influences = ours.influences[name] - theirs.influences[name]
    return Difference.paired(change, influences, clusters, -change if name == "cost" else change)


def _traded(policy: Policy) -> str:
    """The score that a rule makes the most of, while it keeps its goal."""
    if policy.costs:
        return "cost"
    if policy.rule.recall:
        return "precision"
    return "coverage" if policy.positive is None and not policy.multilabel else "recall"

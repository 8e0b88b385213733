"""Whether a model may replace another: by a metric, and by their rules' goals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.evaluation.scored import Scored
from textclf.metrics.intervals import FALSE_ALARM_RATE, Clusters
from textclf.metrics.scores import oriented
from textclf.rules.rule import Rule


@dataclass(frozen=True)
class Difference:
    """A candidate's score minus a baseline's, on the same rows."""

    value: float
    error: float
    p_value: float
    gain: float  # the same, signed so that more is better

    @classmethod
    def of(cls, candidate: Scored, baseline: Scored, metric: str) -> Difference:
        value = candidate.values[metric] - baseline.values[metric]
        influences = candidate.influences[metric] - baseline.influences[metric]
        return cls.paired(value, influences, candidate.clusters, oriented(metric, value), metric)

    @classmethod
    def paired(
        cls, value: float, influences: Array, clusters: Clusters, gain: float, metric: str = ""
    ) -> Difference:
        p_value = clusters.paired_p_value(value, influences, metric)
        return cls(value, clusters.standard_error(influences, metric), p_value, gain)

    @property
    def verdict(self) -> str:
        return "tie" if self.p_value >= FALSE_ALARM_RATE else "better" if self.gain > 0 else "worse"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A model against a baseline, each under its own rule.

    `differences` has the metric, and what a rule trades for its goal, such as the coverage.
    `broken` are the rules, of either, whose goal only the model misses; both miss the `shared`.
    """

    differences: dict[str, Difference]
    broken: list[Rule]
    shared: list[Rule]
    meets_baselines_goal: bool  # which the baseline misses

    @classmethod
    def of(
        cls,
        candidate: Scored,
        baseline: Scored,
        metric: str,
        rules: Sequence[Rule],
    ) -> Comparison:
        """`rules` are the model's rule and, unless it is a file of labels, the baseline's."""
        differences = {metric: Difference.of(candidate, baseline, metric)}
        ruled = {str(vars(rule.goal)): rule for rule in rules if rule.goal.is_set}
        broken, shared, is_mended = [], [], False
        for rule in ruled.values():
            ours, theirs = (score_rule(rule, scored) for scored in (candidate, baseline))
            is_missed, was_missed = (scores.misses(rule.goal) for scores in (ours, theirs))
            names = [rule.gains] if len(rules) > 1 else []
            if is_missed and was_missed:
                shared.append(rule)
                names.append("precision" if rule.goal.precision else "recall")
            elif is_missed:
                broken.append(rule)
            is_mended |= was_missed and not is_missed and rule in rules[1:]
            differences |= {name: _change(ours, theirs, name, candidate.clusters) for name in names}
        return cls(differences, broken, shared, is_mended)

    @property
    def verdict(self) -> str:
        """Worse in any respect is worse, and a model that misses a goal is never better."""
        verdicts = {difference.verdict for difference in self.differences.values()}
        if self.broken or "worse" in verdicts:
            return "worse"
        is_better = self.meets_baselines_goal or "better" in verdicts
        return "better" if is_better and not self.shared else "tie"


def _change(ours: RuleScores, theirs: RuleScores, name: str, clusters: Clusters) -> Difference:
    """A rule that gives no label at all has a precision of 0 here."""
    change = float(
        np.nan_to_num(ours.estimates[name].value) - np.nan_to_num(theirs.estimates[name].value)
    )
    influences = ours.influences[name] - theirs.influences[name]
    return Difference.paired(change, influences, clusters, -change if name == "cost" else change)

"""What a summary and a report say of decision rules and coverage."""

from collections.abc import Sequence

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.intervals import Z_95
from textclf.evaluation.rules import RuleScores, score_rule
from textclf.experiment.result import TrialResult
from textclf.inference.rule import Policy, Rule
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.summary import score_table, validation_name

PRECISIONS = 0.90, 0.95, 0.99
_CLASSES_IN_COLUMNS, _NAME_LENGTH = 3, 24


def describe_rule(policy: Policy) -> str:
    """The rule, in a sentence."""
    rule, k = policy.rule, policy.positive
    goal = (
        f"a precision of {rule.precision:g}"
        if rule.precision
        else f"a recall of {rule.recall or 0:g}"
    )
    if rule.costs:
        what = "takes the action with the least expected cost"
    elif policy.thresholds is None:
        what = f"abstains on unfamiliar texts, and on others as needed for {goal}"
    elif k is None:
        what = f"gives each label its own threshold, for {goal}"
    elif np.isfinite(policy.thresholds[k]):
        threshold = policy.thresholds[k]
        what = f"predicts {policy.classes[k]} from a probability of {threshold:.4g}, for {goal}"
    else:
        what = f"aims for {goal} on {policy.classes[k]}"
    return f"The decision rule {what}."


def rule_blocks(
    policy: Policy, scores: dict[str, RuleScores], labels: Sequence[str]
) -> list[Block]:
    """A rule, with its scores under these titles."""
    blocks: list[Block] = [describe_rule(policy)]
    if policy.warning:
        blocks.append(f"WARNING: {policy.warning}")
    of_class = "" if policy.positive is None else f" of {policy.classes[policy.positive]}"
    names = {"precision": f"precision{of_class}", "recall": f"recall{of_class}"}
    if policy.may_abstain:
        names["coverage"] = "rows labelled"
    if policy.costs:
        names["cost"] = "cost a row"
    columns = {
        title: {shown: part.estimates[name] for name, shown in names.items()}
        for title, part in scores.items()
    }
    blocks.append(score_table(columns, 0))
    last = list(scores.values())[-1]
    if policy.may_abstain:
        blocks.append(f"Rows given their own class: {_by_class(last.recalls, labels)}.")
    goal, reached = (
        policy.rule.precision or policy.rule.recall,
        last.estimates["precision" if policy.rule.precision else "recall"],
    )
    if goal and not policy.unmet and reached.value + Z_95 * reached.error < goal:
        blocks.append(
            "WARNING: the goal is missed on these rows, which differ from the training rows."
        )
    return blocks


def decision_blocks(result: TrialResult, pattern: str = ".1%") -> list[Block]:
    """The run's rule if it has one, and otherwise what some precisions would give."""
    if result.evidence is None:
        return []
    if not result.rule_scores:
        return _coverage(result, pattern)
    titles = {"cv": validation_name(result.folds), "test": "test"}
    scores = {titles[part]: scores for part, scores in result.rule_scores.items()}
    return rule_blocks(result.evidence.policy(), scores, result.corpus.labels)


def _coverage(result: TrialResult, pattern: str) -> list[Block]:
    """How many rows could be labelled automatically at each precision, and of which classes."""
    evidence, corpus = result.evidence, result.corpus
    assert evidence is not None
    header = [
        "At a precision of",
        "labels found" if corpus.multilabel else "rows labelled automatically",
    ]
    is_narrow = sum(map(len, corpus.classes)) <= _NAME_LENGTH
    has_columns = corpus.n_classes <= _CLASSES_IN_COLUMNS and is_narrow
    header += [f"{name} found" for name in corpus.classes] if has_columns else ["class found least"]
    share, rows, is_broken = "recall" if corpus.multilabel else "coverage", [], False
    for precision in PRECISIONS:
        policy = evidence.policy(Rule(precision=precision))
        scores = score_rule(policy, evidence.held)
        row: list[object] = [
            format(precision, pattern),
            Shown(scores.estimates[share].value, pattern),
        ]
        if has_columns:
            row += [Shown(recall, pattern) for recall in scores.recalls]
        else:
            row.append(_least(scores.recalls, corpus.classes))
        if result.held_test is not None:
            test = score_rule(policy, result.held_test).estimates
            row += [Shown(test[name].value, pattern) for name in (share, "precision")]
            is_broken |= test["precision"].value + Z_95 * test["precision"].error < precision
        rows.append(row)
    header += ["of test rows", "test precision"]
    blocks: list[Block] = [Table(header[: len(rows[0])], rows)]
    if is_broken:
        blocks.append(
            "The test rows differ from the training rows: on rows like them, expect the test "
            "precision."
        )
    return blocks


def _by_class(recalls: Array, labels: Sequence[str]) -> str:
    present = np.flatnonzero(~np.isnan(recalls))
    if len(present) > _CLASSES_IN_COLUMNS:
        return f"the least is {_least(recalls, labels)}"
    return ", ".join(f"{recalls[k]:.1%} of {labels[k]}" for k in present.tolist())


def _least(recalls: Array, labels: Sequence[str]) -> str:
    if (never := np.count_nonzero(recalls == 0)) > 1:
        return f"0% of {never:,} classes"
    k = int(np.nanargmin(recalls))
    return f"{recalls[k]:.0%} of {labels[k][:_NAME_LENGTH]}"

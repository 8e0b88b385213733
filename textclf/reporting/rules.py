"""What a summary and a report say of decision rules and coverage."""

from collections.abc import Sequence

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.experiment.result import TrialResult
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.summary import score_table, validation_name
from textclf.rules.goal import Goal
from textclf.rules.rule import Rule

PRECISIONS = 0.90, 0.95, 0.99
_GAINS = {"coverage": "rows labelled automatically", "recall": "labels found"}
_CLASSES_IN_COLUMNS, _NAME_LENGTH = 3, 24


def describe_rule(rule: Rule, subject: str = "decision rule") -> str:
    """The rule, in a sentence."""
    k, goal = rule.positive, rule.goal
    if goal.costs:
        what = "takes the action with the least expected cost"
    elif rule.thresholds is None:
        what = f"abstains on unfamiliar texts, and on others as needed for {goal}"
    elif k is None:
        what = f"gives each label its own threshold, for {goal}"
    elif np.isfinite(rule.thresholds[k]):
        threshold = rule.thresholds[k]
        what = f"predicts {rule.positive_name} from a probability of {threshold:.4g}, for {goal}"
    else:
        what = f"aims for {goal} on {rule.positive_name}"
    return f"The {subject} {what}."


def rule_table(rules: Sequence[Rule], scores: dict[str, RuleScores]) -> Table:
    """Scores under these titles, of what the first of the rules with a goal is about."""
    rule = next(rule for rule in rules if rule.goal.is_set)
    of_class = "" if rule.positive is None else f" of {rule.positive_name}"
    names = {"precision": f"precision{of_class}", "recall": f"recall{of_class}"}
    if any(each.may_abstain for each in rules):
        names["coverage"] = "rows labelled" if rule.thresholds is None else "rows not withheld"
    if rule.costs:
        names["cost"] = "cost a row"
    columns = {
        title: {shown: part.estimates[name] for name, shown in names.items()}
        for title, part in scores.items()
    }
    return score_table(columns, 0)


def rule_blocks(result: TrialResult) -> list[Block]:
    """The run's rule and its scores, if it has one."""
    if (evidence := result.evidence) is None or (rule := result.rule) is None:
        return []
    scores = {validation_name(result.folds): result.rule_scores["cv"]}
    if evidence.by_rows is not None:
        scores["rows like the file's"] = score_rule(rule, evidence.by_rows.held.under(rule))
    if "test" in result.rule_scores:
        scores["test"] = result.rule_scores["test"]
    blocks: list[Block] = [describe_rule(rule)]
    if rule.warning:
        blocks.append(f"WARNING: {rule.warning}")
    blocks.append(rule_table([rule], scores))
    last = list(scores.values())[-1]
    if rule.may_abstain:
        blocks.append(found_by_class(last.recalls, result.corpus.labels))
    if evidence.by_rows and evidence.by_rows.follow_templates and not rule.costs:
        blocks.append("WARNING: the goal is met only on texts that follow the file's templates.")
    if not rule.unmet and last.misses(rule.goal):
        blocks.append(
            "WARNING: the goal is missed on these rows, which differ from the training rows."
        )
    return blocks


def coverage_blocks(result: TrialResult) -> list[Block]:
    """How many rows could be labelled automatically at each precision, and of which classes."""
    evidence, corpus = result.evidence, result.corpus
    if evidence is None:
        return []
    pattern = ".1%"
    share = corpus.task.precision_gains
    header = ["At a precision of", _GAINS[share]]
    is_narrow = sum(map(len, corpus.classes)) <= _NAME_LENGTH
    has_columns = corpus.n_classes <= _CLASSES_IN_COLUMNS and is_narrow
    header += [f"{name} found" for name in corpus.classes] if has_columns else ["class found least"]
    rows, is_broken = [], False
    for precision in PRECISIONS:
        rule = evidence.with_curves.rule_for(Goal(precision=precision))
        scores = score_rule(rule, evidence.held.under(rule))
        row: list[object] = [
            format(precision, pattern),
            Shown(scores.estimates[share].value, pattern),
        ]
        if has_columns:
            row += [Shown(recall, pattern) for recall in scores.recalls]
        else:
            row.append(_least(scores.recalls, corpus.classes))
        if result.held_test is not None:
            test = score_rule(rule, result.held_test.under(rule))
            row += [Shown(test.estimates[name].value, pattern) for name in (share, "precision")]
            is_broken |= test.misses(rule.goal)
        rows.append(row)
    header += ["of test rows", "test precision"]
    blocks: list[Block] = [Table(header[: len(rows[0])], rows)]
    if is_broken:
        blocks.append(
            "The test rows differ from the training rows: on rows like them, expect the test "
            "precision."
        )
    return blocks


def found_by_class(recalls: Array, labels: Sequence[str]) -> str:
    """How much of each class a rule that abstains still finds."""
    present = np.flatnonzero(~np.isnan(recalls))
    if len(present) <= _CLASSES_IN_COLUMNS:
        found = ", ".join(f"{recalls[k]:.1%} of {labels[k]}" for k in present.tolist())
        return f"It finds {found}."
    if (never := np.count_nonzero(recalls == 0)) > 1:
        return f"{never:,} classes of these rows are never predicted."
    return f"Of the class that it finds least, it finds {_least(recalls, labels)}."


def _least(recalls: Array, labels: Sequence[str]) -> str:
    if (never := np.count_nonzero(recalls == 0)) > 1:
        return f"{never:,} classes are never predicted"
    k = int(np.nanargmin(recalls))
    return f"{recalls[k]:.0%} of {labels[k][:_NAME_LENGTH]}"

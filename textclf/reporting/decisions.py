"""What a summary and a report say of decision rules and coverage."""

from collections.abc import Sequence

import numpy as np

from textclf.base.arrays import Array
from textclf.evaluation.rule_scores import RuleScores, score_rule
from textclf.experiment.result import TrialResult
from textclf.inference.rule import Policy, Rule
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.summary import score_table, validation_name

PRECISIONS = 0.90, 0.95, 0.99
_CLASSES_IN_COLUMNS, _NAME_LENGTH = 3, 24


def goal_of(rule: Rule) -> str:
    """Such as `a precision of 0.95`."""
    if rule.precision:
        return f"a precision of {rule.precision:g}"
    return f"a recall of {rule.recall or 0:g}"


def describe_rule(policy: Policy, subject: str = "decision rule") -> str:
    """The rule, in a sentence."""
    rule, k, goal = policy.rule, policy.positive, goal_of(policy.rule)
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
    return f"The {subject} {what}."


def rule_table(policies: Sequence[Policy], scores: dict[str, RuleScores]) -> Table:
    """Scores under these titles, of what the first of the rules with a goal is about."""
    policy = next(policy for policy in policies if policy.rule.has_goal)
    of_class = "" if policy.positive is None else f" of {policy.rule.positive}"
    names = {"precision": f"precision{of_class}", "recall": f"recall{of_class}"}
    if any(each.may_abstain for each in policies):
        names["coverage"] = "rows labelled" if policy.thresholds is None else "rows not withheld"
    if policy.costs:
        names["cost"] = "cost a row"
    columns = {
        title: {shown: part.estimates[name] for name, shown in names.items()}
        for title, part in scores.items()
    }
    return score_table(columns, 0)


def rule_blocks(result: TrialResult) -> list[Block]:
    """The run's rule and its scores, if it has one."""
    if (evidence := result.evidence) is None or not result.rule_scores:
        return []
    policy, scores = evidence.policy(), {validation_name(result.folds): result.rule_scores["cv"]}
    if evidence.by_rows is not None:
        scores["rows like the file's"] = score_rule(policy, evidence.by_rows.held)
    if "test" in result.rule_scores:
        scores["test"] = result.rule_scores["test"]
    blocks: list[Block] = [describe_rule(policy)]
    if policy.warning:
        blocks.append(f"WARNING: {policy.warning}")
    blocks.append(rule_table([policy], scores))
    last = list(scores.values())[-1]
    if policy.may_abstain:
        blocks.append(found_by_class(last.recalls, result.corpus.labels))
    if evidence.by_rows and evidence.by_rows.follow_templates and not policy.costs:
        blocks.append("WARNING: the promise is for texts that follow the file's templates.")
    if not policy.unmet and last.misses(policy.rule):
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
            test = score_rule(policy, result.held_test)
            row += [Shown(test.estimates[name].value, pattern) for name in (share, "precision")]
            is_broken |= test.misses(policy.rule)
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

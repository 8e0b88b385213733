"""What a run's report leads with: the score, whether to trust it, and what to try next."""

import numpy as np

from textclf.evaluation.comparison import Board
from textclf.evaluation.intervals import Z_95, Estimate
from textclf.experiment.result import TrialResult
from textclf.experiment.trial import AutoTrial
from textclf.reporting import summary
from textclf.reporting.page import Block, Shown, Table

_WIDE_MARGIN = 0.03


def verdict(result: TrialResult, board: Board | None, details: list[Block]) -> list[Block]:
    """A few sentences and, for a blend, its members. Warnings are taken from the `details`."""
    metric = result.metric
    cv = result.cv.estimates[metric] if result.cv else None
    if board is not None:
        cv = board.expected.get(metric, cv)
    test = result.test.estimates[metric] if result.test else None
    if cv is None and test is None:
        return ["There is no score: the run has no folds and no test set."]
    scores = []
    if cv is not None:
        scores.append(f"{_with_margin(cv)} by {summary.validation_name(result.folds)}")
    if test is not None:
        scores.append(f"{_with_margin(test)} on the test set")
    blocks: list[Block] = [
        *_under_the_rule(result),
        f"{metric}: {', and '.join(scores)}.{_baseline(result)}",
        *summary.on_other_rows(result),
    ]
    doubts = _doubts(details, cv, test)
    blocks += doubts or ["No check speaks against it, so expect that score on texts like these."]
    return [*blocks, _next_step(result), *_members(result)]


def _under_the_rule(result: TrialResult) -> list[Block]:
    """What the user asked for comes first."""
    if not result.rule_scores:
        return []
    part, scores = list(result.rule_scores.items())[-1]
    where = "on the test set" if part == "test" else f"by {summary.validation_name(result.folds)}"
    precision, recall, coverage = (
        scores.estimates[name].value for name in ("precision", "recall", "coverage")
    )
    if np.isnan(precision):
        return [f"Under its rule, the model gives no label that the rule is about, {where}."]
    positive = result.trial.decision.rule.positive
    does = f"finds {recall:.1%} of {positive or 'the labels'}"
    if positive is None and not result.corpus.multilabel:
        does = f"labels {coverage:.1%} of the rows"
    return [f"Under its rule, the model {does} at a precision of {precision:.4f}, {where}."]


def _with_margin(estimate: Estimate) -> str:
    return f"{estimate.value:.4f} ± {Z_95 * estimate.error:.4f}"


def _baseline(result: TrialResult) -> str:
    scored = result.cv or result.test
    if scored is None or result.corpus.multilabel or result.metric != "accuracy":
        return ""
    share = scored.by_class["support"].max() / len(scored.rows)
    return f" Always giving the commonest class scores {share:.4f}."


def _doubts(details: list[Block], cv: Estimate | None, test: Estimate | None) -> list[str]:
    doubts = [block for block in details if isinstance(block, str) and block.startswith("WARNING")]
    if cv and test and abs(cv.value - test.value) > Z_95 * np.hypot(cv.error, test.error):
        doubts.append(
            "The two differ by more than chance: the refit has more rows, or the test rows are "
            "unlike the training rows. Expect the score of the rows that new texts will resemble."
        )
    surest = min(estimate.error for estimate in (cv, test) if estimate)
    if Z_95 * surest > _WIDE_MARGIN:
        doubts.append("The interval is wide. Four times the labelled rows would halve it.")
    return doubts


def _next_step(result: TrialResult) -> str:
    trial = result.trial
    better_rule = summary.better_by_probability(result.cv, result) if result.cv else []
    if better_rule:
        return f"Next: {better_rule[0]}"
    if not isinstance(trial, AutoTrial):
        return "Next: try model=auto, which tunes and blends models, and read the worst errors."
    if not any(fits.trial.learner.is_pretrained for fits in result.members):
        return "Next: try model.embeddings=true, and look for wrong labels with `textclf audit`."
    return "Next: look for wrong labels with `textclf audit`."


def _members(result: TrialResult) -> list[Block]:
    if not result.shares:
        return []
    by_share = sorted(result.shares.items(), key=lambda member: -member[1])
    return [
        Table(["member of the blend", "weight"], [[name, Shown(share)] for name, share in by_share])
    ]

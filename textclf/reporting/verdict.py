"""A run in a few lines: the score, whether to trust it, and what to try next."""

import numpy as np

from textclf.comparison.boards import Board
from textclf.experiment.result import TrialResult
from textclf.metrics.intervals import Z_95, Estimate
from textclf.reporting import summary
from textclf.reporting.advice import next_step, steps_in
from textclf.reporting.page import Block, Shown, Table
from textclf.reporting.rules import rule_blocks
from textclf.reporting.slices import worse_slices

_WIDE_MARGIN = 0.03


def for_terminal(result: TrialResult, board: Board | None = None) -> list[Block]:
    """What is printed of a run, which may have won a `board`. The report has the rest."""
    corpus = result.corpus
    shown = [result.metric, *corpus.task.printed_metrics(corpus.n_classes)]
    blocks: list[Block] = []
    if result.rule_scores:
        blocks, shown = [*_under_the_rule(result), *rule_blocks(result), ""], [result.metric]
    blocks += summary.scores(result, board, shown)
    blocks += [*_baseline(result), *_disagreement(*_headline(result, board))]
    if corpus.slices and result.slice_scores:
        blocks += worse_slices(result.slice_scores, result.metric)
    return blocks


def verdict(result: TrialResult, board: Board | None, details: list[Block]) -> list[Block]:
    """What the report leads with. Warnings are taken from its `details`."""
    cv, test = _headline(result, board)
    if cv is None and test is None:
        return ["There is no score: the run has no folds and no test set."]
    scores = []
    if cv is not None:
        scores.append(f"{_with_margin(cv)} by {summary.validation_name(result.folds)}")
    if test is not None:
        scores.append(f"{_with_margin(test)} on the test set")
    blocks: list[Block] = [
        *_under_the_rule(result),
        " ".join([f"{result.metric}: {', and '.join(scores)}.", *_baseline(result)]),
        *_why_two_scores(result, board, cv),
        *summary.on_other_rows(result),
    ]
    doubts = [block for block in details if isinstance(block, str) and block.startswith("WARNING")]
    doubts += _disagreement(cv, test)
    if Z_95 * min(estimate.error for estimate in (cv, test) if estimate) > _WIDE_MARGIN:
        doubts.append("The interval is wide. Four times the labelled rows would halve it.")
    blocks += doubts or ["No check speaks against it, so expect that score on texts like these."]
    rivals = [standing.entry.params for standing in board.standings] if board else []
    return [*blocks, next_step(result, steps_in(rivals)), *_members(result)]


def _headline(result: TrialResult, board: Board | None) -> tuple[Estimate | None, Estimate | None]:
    """The run's metric by CV, and on the test set."""
    cv = result.cv.estimates[result.metric] if result.cv else None
    if board is not None:
        cv = board.expected.get(result.metric, cv)
    return cv, result.test.estimates[result.metric] if result.test else None


def _why_two_scores(result: TrialResult, board: Board | None, cv: Estimate | None) -> list[Block]:
    if board is None or cv is None:
        return []
    own = result.metrics[f"cv/{result.metric}"]
    if f"{own:.4f}" == f"{cv.value:.4f}":
        return []
    return [
        f"This run's own cv/{result.metric} is {own:.4f}. It won a sweep of "
        f"{len(board.standings):,}, partly by luck, and the score above allows for that."
    ]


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
    positive = result.rule and result.rule.positive_name
    does = f"finds {recall:.1%} of {positive or 'the labels'}"
    if not positive and result.corpus.task.precision_gains == "coverage":
        does = f"labels {coverage:.1%} of the rows"
    return [f"Under its rule, the model {does} at a precision of {precision:.4f}, {where}."]


def _with_margin(estimate: Estimate) -> str:
    return f"{estimate.value:.4f} ± {Z_95 * estimate.error:.4f}"


def _baseline(result: TrialResult) -> list[str]:
    scored = result.cv or result.test
    if scored is None or not (found := result.corpus.task.baseline(scored.labels, result.metric)):
        return []
    return [f"Always giving {found[0]} scores {found[1]:.4f}."]


def _disagreement(cv: Estimate | None, test: Estimate | None) -> list[str]:
    if not (cv and test and abs(cv.value - test.value) > Z_95 * np.hypot(cv.error, test.error)):
        return []
    return [
        "The two differ by more than chance: the final model has more rows, or the test rows are "
        "unlike the training rows. Expect the score of the rows that new texts will resemble."
    ]


def _members(result: TrialResult) -> list[Block]:
    if not result.shares:
        return []
    by_share = sorted(result.shares.items(), key=lambda member: -member[1])
    return [
        Table(["member of the blend", "weight"], [[name, Shown(share)] for name, share in by_share])
    ]

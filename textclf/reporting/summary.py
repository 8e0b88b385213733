"""What a run's terminal summary and its report both say."""

from collections.abc import Sequence

import numpy as np

from textclf.comparison.boards import Board
from textclf.data.corpus import Corpus
from textclf.evaluation.scored import Scored
from textclf.experiment.result import NEW_GROUPS, WITH_COPIES, TrialResult
from textclf.metrics.intervals import Z_95, Estimate
from textclf.metrics.scores import MAIN_METRICS
from textclf.optim import loop
from textclf.reporting.data_summary import some_names
from textclf.reporting.page import Block, Shown, Table
from textclf.splits.folds import Folds
from textclf.splits.overlap import Overlap
from textclf.tasks.base import CLASSES_TO_RANK

_ROWS_TO_LEARN = 5
_OF_RANKS = ("top_", "recall_at_", "ndcg_at_")
_BANDS = {"frequent": (100, np.inf), "middling": (10, 100), "rare": (0, 10)}  # training rows
_WORTH_SAYING = 0.01  # of a score, or of the test rows
_FAR_FEWER_ROWS = 2 / 3
_STOPS = {
    loop.CONVERGED: "converged",
    loop.GRAD_CHANGE: "stopped on a small change in the gradient",
    loop.LOSS_CHANGE: "stopped on a small change in the loss",
    loop.VALIDATION_ROSE: "stopped on a rise in validation loss",
}


def describe_fit(result: TrialResult) -> list[Block]:
    """Sentences on what was fitted, and how the optimizer stopped."""
    trial, lines = result.trial, list[Block]()
    groups = [
        group
        for group in ("model", "vectorizer", "selector")
        if trial.params.get(group, "none") != "none"
    ]
    features = result.metrics["n_features"]
    inputs = f"{features:,} features" if features else "the texts"
    lines.append(f"Fitted {' '.join(map(trial.choice, groups))} on {inputs}.")
    if result.encoders:
        lines.append(f"Embedded with {' and '.join(result.encoders)}.")
    lines += [*trial.ignored, *result.remarks]
    if report := result.fit_report:
        if report.unfinished:
            lines.append(convergence_warning(report))
        elif len(result.members) == 1:
            kept = ""
            if report.kept_iteration < report.iterations:
                kept = f", keeping iteration {report.kept_iteration}"
            lines.append(
                f"{report.solver} {_STOPS[report.stop_reason]} after {report.iterations} "
                f"iterations{kept}."
            )
    if result.traced and result.traced.gradient_error is not None:
        lines.append(
            f"The gradient differs from finite differences by {result.traced.gradient_error:.1e}."
        )
    return lines


def convergence_warning(report: loop.Report) -> str:
    """What to tell a user whose fit did not converge."""
    return (
        f"WARNING: {report.solver} did not converge in {report.iterations} iterations. "
        f"{remedy_for(report)}."
    )


def remedy_for(report: loop.Report) -> str:
    """The setting to change, for a fit that did not converge."""
    if report.overshot:
        return "The loss went above its start, so lower optimizer.lr"
    if report.stop_reason == loop.STALLED:
        return "No further step lowered the loss; raise optimizer.tol, or lower model.C"
    if report.barely_moved:
        return f"It had barely moved; raise optimizer.lr, or lower optimizer.{report.stop_reason}"
    if report.advice:
        return report.advice
    return (
        "Raise model.max_iter" if report.foreign else "Raise optimizer.max_iter, or lower model.C"
    )


def score_table(
    columns: dict[str, dict[str, Estimate]],
    n_classes: int,
    metric: str = "",
    only: Sequence[str] | None = None,
) -> Table:
    """A column for each set of scores, or of `only` these, and one for its 95% interval."""
    names = [
        name for name in next(iter(columns.values())) if all(name in c for c in columns.values())
    ]
    if only is not None:
        names = [name for name in names if name in only]
    elif n_classes < CLASSES_TO_RANK:
        names = [name for name in names if name == metric or not name.startswith(_OF_RANKS)]
    names.sort(key=lambda name: (*MAIN_METRICS, name).index(name))
    rows = []
    for name in names:
        row: list[object] = [name]
        for estimates in columns.values():
            value, error = estimates[name].value, estimates[name].error
            row += [value, "" if np.isnan(error) else f"± {Z_95 * error:.4f}"]
        rows.append(row)
    return Table(["", *(cell for title in columns for cell in (title, "95%"))], rows)


def scores(
    result: TrialResult, board: Board | None = None, only: Sequence[str] | None = None
) -> list[Block]:
    """The table of scores, or of `only` these, and what qualifies it.

    With the `board` that it won, its CV scores allow for the choice.
    """
    columns = {}
    if result.cv is not None:
        chosen = board is not None and len(board.standings) > 1
        title = validation_name(result.folds) + (", allowing for the choice" if chosen else "")
        columns[title] = result.cv.estimates | (board.expected if board else {})
    if result.test is not None:
        columns["test"] = result.test.estimates
    if not columns:
        return ["No scores: there are no folds and no test set."]
    blocks: list[Block] = [score_table(columns, result.corpus.n_classes, result.metric, only)]
    blocks += on_other_rows(result)
    if missed := never_predicted(result):
        blocks.append(f"WARNING: never predicted: {some_names(missed)}.")
    if result.test is not None and not result.corpus.n_in_parts:
        blocks += _without_copies(result.test, result.folds.overlap)
    return blocks


def on_other_rows(result: TrialResult) -> list[Block]:
    """Which rows the CV scores are of, where the saved model may also meet other kinds."""
    if (cv := result.cv) is None:
        return []
    lines: list[Block] = []
    name, _ = result.corpus.task.plainest_score(cv.labels, cv.predictions)
    score, others = cv.values[name], result.on_other_rows
    with_copies = others.get(f"{name}_{WITH_COPIES}", score)
    if cv.predictions.withheld is not None:
        lines.append("These scores count every row's label, even where the rule would abstain.")
    if abs(with_copies - score) > _WORTH_SAYING:
        share = result.folds.overlap.training_clusters.has_copy.mean()
        lines.append(
            f"On new texts, {name} is {score:.4f}. On rows like the file's, of which "
            f"{share:.0%} copy another, it is {with_copies:.4f}."
        )
    if (on_new_groups := others.get(f"{name}_{NEW_GROUPS}")) is not None:
        count = np.count_nonzero(result.folds.of_new_groups(cv.rows))
        lines.append(
            f"On the {count:,} rows of groups that their fold had not seen, {name} is "
            f"{on_new_groups:.4f}."
        )
    if result.refitted and result.share_of_rows_in_folds < _FAR_FEWER_ROWS:
        lines.append(
            f"The folds trained on {result.share_of_rows_in_folds:.0%} of the final model's rows "
            "on average, so it may do better than they did."
        )
    return lines


def frequency_table(scored: Scored, corpus: Corpus) -> Table:
    """Scores of the frequent, middling and rare labels apart, pooled within each band."""
    n_labels, by_class = scored.labels.n_labels, scored.by_class
    top, _ = scored.predictions.top(5)
    in_top = np.bincount(top[scored.labels.has(top)], minlength=n_labels)
    hits, sizes = by_class["recall"] * by_class["support"], corpus.fitted_counts[:n_labels]
    rows = []
    for band, (low, high) in _BANDS.items():
        inside = (low <= sizes) & (sizes < high)
        support, predicted = (int(by_class[key][inside].sum()) for key in ("support", "predicted"))
        if support:
            span = f"{low} or more" if high == np.inf else f"{low} to {high - 1}"
            precision = hits[inside].sum() / predicted if predicted else np.nan
            shares = precision, hits[inside].sum() / support, in_top[inside].sum() / support
            rows.append(
                [band, span, int(inside.sum()), support, *(Shown(s, ".3f") for s in shares)]
            )
    header = ["labels", "training rows", "how many", "scored", "precision", "recall", "in top 5"]
    return Table(header, rows)


def validation_name(folds: Folds) -> str:
    """What the cv/ scores were measured by."""
    if folds.corpus.n_validation:
        return "holdout" if folds.corpus.n_in_parts else "validation"
    return (
        f"{folds.repeats} x {folds.count}-fold CV"
        if folds.repeats > 1
        else f"{folds.count}-fold CV"
    )


def never_predicted(result: TrialResult) -> list[str]:
    """The classes that have rows enough, and that no held-out row is given."""
    cv, corpus = result.cv, result.corpus
    if cv is None or result.is_baseline or corpus.task.shortlist_length or corpus.layout.order:
        return []
    is_missed = (cv.by_class["predicted"] == 0) & (cv.by_class["support"] >= _ROWS_TO_LEARN)
    is_missed &= corpus.fitted_counts[: corpus.n_classes] > 0
    return [corpus.labels[k] for k in np.flatnonzero(is_missed)]


def _without_copies(test: Scored, overlap: Overlap) -> list[Block]:
    lines: list[Block] = []
    name, by_row = overlap.corpus.task.plainest_score(test.labels, test.predictions)
    repeated, copied = overlap.repeated_in_test, overlap.copied_in_test
    if _WORTH_SAYING < repeated.mean() < 1:
        score = by_row[~repeated].mean()
        lines.append(f"On the test rows whose text is not in training, {name} is {score:.4f}.")
    if copied.mean() - repeated.mean() > _WORTH_SAYING and not copied.all():
        lines.append(
            f"On the {np.count_nonzero(~copied):,} test rows that neither repeat nor nearly copy a "
            f"training row, {name} is {by_row[~copied].mean():.4f}."
        )
    if copied.all():
        lines.append(
            "WARNING: every test row copies a training row, so its scores are not on new texts."
        )
    return lines

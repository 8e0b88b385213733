"""What a run's terminal summary and its report both say."""

import numpy as np

from textclf.experiment.comparison import Z_95
from textclf.experiment.lab import Material
from textclf.experiment.metrics import MAIN_METRICS
from textclf.experiment.outcome import Outcome
from textclf.experiment.scoring import Judged
from textclf.optim import loop
from textclf.reporting.page import Block, Shown, Table

PRECISIONS = 0.90, 0.95, 0.99
_NAMES_SHOWN, _ROWS_TO_LEARN = 10, 5
_LOPSIDED = 1 / 3  # of the rows, in one unit
_STOPS = {
    loop.CONVERGED: "converged",
    loop.GRAD_CHANGE: "stopped on a small change in the gradient",
    loop.LOSS_CHANGE: "stopped on a small change in the loss",
    loop.VALIDATION_ROSE: "stopped on a rise in validation loss",
}


def describe_data(material: Material) -> list[Block]:
    corpus = material.corpus
    tested = f", {corpus.n_test:,} test rows" if corpus.n_test else ""
    kind = "labels, several a row" if corpus.multilabel else "classes"
    lines: list[Block] = [
        f"Data: {corpus.name}. {corpus.n_train:,} training rows{tested}, {corpus.n_classes:,} "
        f"{kind}."
    ]
    lines += [*map(str, corpus.accounts), *corpus.notes]
    lines += _splitting(material)
    if overlap := np.count_nonzero(material.seen_in_training):
        lines.append(
            f"{overlap:,} test rows ({overlap / corpus.n_test:.1%}) have a text that is also in "
            "training."
        )
    if unseen := corpus.labels[corpus.n_classes :]:
        rows = np.count_nonzero(corpus.targets[:, corpus.n_classes :].any(axis=1))
        names = ", ".join(map(repr, unseen[:_NAMES_SHOWN])) + ", ..." * (len(unseen) > _NAMES_SHOWN)
        lines.append(
            f"{rows:,} test rows count as errors, since training never has their label: {names}."
        )
    return lines


def _splitting(material: Material) -> list[Block]:
    corpus, units, lines = material.corpus, material.units, list[Block]()
    identities = material.identities[: corpus.n_train]
    if repeats := corpus.n_train - np.count_nonzero(np.bincount(identities)):
        unit_of = np.empty(identities.max() + 1, np.int64)
        unit_of[identities] = units
        together = corpus.times is None and (unit_of[identities] == units).all()
        rule = (
            "Repeated texts stay in one fold"
            if together
            else "No fold trains on a text that it is scored on"
        )
        lines.append(f"{rule}; repeats: {repeats:,}.")
    sizes = np.bincount(units)
    if corpus.times is not None:
        lines.append("Each fold trains on the past and is scored on the period after it.")
    elif sizes.max() > max(_LOPSIDED * corpus.n_train, 2 * np.median(sizes)):
        row, grouped = (
            corpus.row_numbers[np.argmax(units == sizes.argmax())],
            corpus.groups is not None,
        )
        remedy = "Leave the cell empty for a row with no group" if grouped else "Drop its repeats"
        lines.append(
            f"WARNING: {sizes.max() / corpus.n_train:.0%} of the rows have the "
            f"{'group' if grouped else 'text'} of row {row}. They are one fold, which decides "
            f"much of the CV score and trains on the rest alone. {remedy}."
        )
    return lines


def describe_fit(outcome: Outcome) -> list[Block]:
    trial, lines = outcome.trial, list[Block]()
    groups = [
        group
        for group in ("model", "vectorizer", "selector")
        if trial.params.get(group, "none") != "none"
    ]
    features = outcome.metrics["n_features"]
    lines.append(f"Fitted {' '.join(map(trial.choice, groups))} on {features:,} features.")
    lines += [*trial.ignored, *outcome.remarks]
    if report := outcome.decisive:
        if report.unfinished:
            lines.append(convergence_warning(report))
        elif len(outcome.members) == 1:
            kept = f", keeping iteration {report.kept_iteration}" * (
                report.kept_iteration < report.iterations
            )
            lines.append(
                f"{report.solver} {_STOPS[report.stop_reason]} after {report.iterations} "
                f"iterations{kept}."
            )
    if outcome.traced and outcome.traced.gradient_error is not None:
        lines.append(
            f"The gradient differs from finite differences by {outcome.traced.gradient_error:.1e}."
        )
    return lines


def convergence_warning(report: loop.Report) -> str:
    remedy = (
        "Raise model.max_iter" if report.foreign else "Raise optimizer.max_iter, or lower model.C"
    )
    if report.barely_moved:
        remedy = f"It had barely moved; raise optimizer.lr, or lower optimizer.{report.stop_reason}"
    if report.stop_reason == loop.STALLED:
        remedy = "No further step lowered the loss; raise optimizer.tol, or lower model.C"
    return f"WARNING: {report.solver} did not converge in {report.iterations} iterations. {remedy}."


def score_table(parts: dict[str, Judged | None]) -> Table:
    """A column for each part that has scores, and one for its 95% interval."""
    judged = {title: own for title, own in parts.items() if own is not None}
    names = list(next(iter(judged.values())).values)
    names.sort(
        key=lambda name: MAIN_METRICS.index(name) if name in MAIN_METRICS else len(MAIN_METRICS)
    )
    rows = []
    for name in names:
        row: list[object] = [name]
        for own in judged.values():
            row += [
                own.values[name],
                f"± {Z_95 * own.errors[name]:.4f}" if name in own.errors else "",
            ]
        rows.append(row)
    return Table(["", *(cell for title in judged for cell in (title, "95%"))], rows)


def scores(outcome: Outcome) -> list[Block]:
    if outcome.cv is None and outcome.test is None:
        return ["No scores: there are no folds and no test set."]
    parts = {f"{len(outcome.members[0].held_out)}-fold CV": outcome.cv, "test": outcome.test}
    blocks: list[Block] = [score_table(parts)]
    if outcome.cv and outcome.trial.params["model"] != "majority":
        counts = outcome.cv.by_class
        missed = np.flatnonzero((counts["predicted"] == 0) & (counts["support"] >= _ROWS_TO_LEARN))
        if len(missed):
            names = ", ".join(
                outcome.material.corpus.labels[k] for k in missed[:_NAMES_SHOWN].tolist()
            )
            blocks.append(
                f"WARNING: never predicted: {names}. Try model=svm, model.class_weight=balanced, "
                "or model=auto metric=f1_macro."
            )
    seen = outcome.material.seen_in_training
    if outcome.test and 0.01 < seen.mean() < 1:
        accuracy = outcome.test.right[~seen].mean()
        blocks.append(
            f"On the test rows whose text is not in training, accuracy is {accuracy:.4f}."
        )
    return blocks


def coverage(outcome: Outcome) -> list[Block]:
    if outcome.cv is None or outcome.coverage is None:
        return []
    rows, broken = [], False
    for precision in PRECISIONS:
        threshold = outcome.coverage.threshold_for(precision)
        share = float(np.mean(outcome.cv.decisions.confidence >= threshold))
        row: list[object] = [f"{precision:.0%}", Shown(share, ".1%")]
        if outcome.test:
            right = outcome.test.right[outcome.test.decisions.confidence >= threshold]
            reached = right.mean() if len(right) else np.nan
            row += [Shown(len(right) / len(outcome.test.rows), ".1%"), Shown(reached, ".1%")]
            broken |= (
                reached + Z_95 * np.sqrt(precision * (1 - precision) / max(len(right), 1))
                < precision
            )
        rows.append(row)
    header = ["At a precision of", "rows labelled automatically", "of test rows", "test precision"]
    blocks: list[Block] = [Table(header[: len(rows[0])], rows)]
    if broken:
        blocks.append(
            "The test rows differ from the training rows: on rows like them, expect the test "
            "precision."
        )
    return blocks

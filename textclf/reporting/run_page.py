"""The report of one run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cells import natural_key
from textclf.comparison.boards import Board
from textclf.data.corpus import Corpus
from textclf.evaluation.scored import Scored
from textclf.experiment.result import TrialResult
from textclf.inference.explanation import NoTermsError
from textclf.metrics.curves import precision_recall_curve, roc_curve
from textclf.metrics.scores import reliability
from textclf.reporting import summary
from textclf.reporting.data_summary import describe_data
from textclf.reporting.ordered import furthest_misses, predicted_against_true
from textclf.reporting.page import (
    Block,
    Figure,
    Heatmap,
    Page,
    Panel,
    Section,
    Series,
    Shown,
    Table,
)
from textclf.reporting.rules import coverage_blocks, rule_blocks
from textclf.reporting.run_groups import column_blocks, slice_blocks
from textclf.reporting.verdict import verdict
from textclf.rules.curves import PrecisionCoverageCurve
from textclf.splits.folds import REFIT

_CLASSES_DRAWN, _CLASSES_NAMED, _CLASSES_LISTED = 100, 8, 30
_CLASSES_IN_MATRIX = 20  # with more, its text is too small to read
_ROWS_LISTED, _ROWS_FOR_A_CURVE = 20, 100
_DIAGONAL = Series("", [0, 1], [0, 1], "dashed")


def run_page(result: TrialResult, name: str, command: str, board: Board | None = None) -> Page:
    """A run's report, which leads with the answer. The run may have won a `board`."""
    corpus = result.corpus
    scored, on = (result.test, "test set") if result.test else (result.cv, "out of fold")
    scores = [*summary.describe_fit(result), *summary.scores(result, board)]
    if scored is not None and scored.predictions.columns is not None:
        scores.append(summary.frequency_table(scored, corpus))
    data = describe_data(result.folds.overlap, bool(result.folds.count))
    rule, slices = rule_blocks(result), slice_blocks(result)
    sections = {
        "Result": verdict(result, board, [*data, *scores, *rule, *slices]),
        "Decision rule": rule,
        "Scores": [*scores, f"To run it again: {command}"],
        "Data": data,
        "Slices": slices,
        "Columns": column_blocks(result),
    }
    if scored is not None:
        worst = result.cv or scored, corpus, "out of fold" if result.cv else on
        if corpus.scale is None:
            sections["Worst errors"] = _worst_errors(*worst)
        else:
            sections["Predicted against true"] = predicted_against_true(scored, corpus, on)
            sections["Furthest misses"] = furthest_misses(*worst)
    sections["Convergence"] = _convergence(result)
    if corpus.scale is not None and corpus.scale.is_continuous:  # its levels are of no interest
        sections["Top terms"] = _top_terms(result)
    elif scored is not None:
        sections |= {
            "Classes": [
                class_table(corpus.labels, {"cv": result.cv, "test": result.test}),
                *([_curves(scored, result, on)] if "auroc" in scored.values else []),
            ],
            "Confusions": []
            if corpus.task.is_multilabel
            else _confusions(scored, corpus.labels, on),
            "Top terms": _top_terms(result),
            "Calibration and coverage": [
                _confidence(result),
                *([] if rule else coverage_blocks(result)),
            ],
        }
    return Page(name, [Section(title, blocks) for title, blocks in sections.items() if blocks])


def class_table(labels: Sequence[str], parts: dict[str, Scored | None]) -> Table:
    """Each class's scores."""
    by_part = {part: scored.by_class_as_labelled for part, scored in parts.items() if scored}
    columns = {
        f"{part} {key}".strip(): by_class[key].tolist()
        for part, by_class in by_part.items()
        for key in ("support", "withheld", "expected", "precision", "recall", "f1", "auroc")
        if key in by_class
    }
    rows: list[list[Any]] = [
        [label, *(values[k] if k < len(values) else None for values in columns.values())]
        for k, label in enumerate(labels)
    ]
    minor = [name for name in columns if name.endswith((" expected", " auroc"))]
    if any(scored and scored.labels.values is not None for scored in parts.values()):
        return Table(["class", *columns], rows, "per_class", None, minor)  # in the levels' order
    rows.sort(key=lambda row: natural_key(row[0]))
    if len(labels) > _CLASSES_LISTED:  # the page then shows the largest
        rows.sort(key=lambda row: -(row[1] or 0))
    return Table(["class", *columns], rows, "per_class", _CLASSES_LISTED, minor)


def curve_panels(curves: dict[str, list[float]]) -> list[Panel]:
    """An optimizer's curves, a panel for each kind."""

    def series(*names: str) -> list[Series]:
        return [
            Series(name, range(len(curves[name])), curves[name]) for name in names if name in curves
        ]

    return [
        Panel("Loss", "iteration", "mean loss", series("train/loss", "val/loss")),
        Panel("Duality gap", "iteration", "share of the loss", series("train/gap"), y_log=True)
        if "train/gap" in curves
        else Panel("Gradient", "iteration", "norm", series("train/grad_norm"), y_log=True),
    ]


def _convergence(result: TrialResult) -> list[Block]:
    report = result.traced
    if not report or report.foreign:
        return []
    fit = "the refit" if result.members[0].trial.traced_fold == REFIT else "the first fold"
    note = f"From {fit}, by {report.solver}. The training loss includes the penalty."
    if result.members[0].trial.learner.model.fits_in_jobs:
        note = f"From {fit}: the root of the first tree."
    return [note, Figure("convergence", curve_panels(report.curves))]


def _curves(scored: Scored, result: TrialResult, on: str) -> Figure:
    """ROC; and where one class is positive or a rule is set, precision against recall."""
    corpus, areas = result.corpus, scored.by_class["auroc"]
    positive = result.trial.positive_class(corpus)
    drawn = [k for k in np.argsort(areas).tolist() if not np.isnan(areas[k])][:_CLASSES_DRAWN]
    if corpus.task.is_binary(len(areas)):
        drawn = [k for k in drawn if k == positive]
    truth, chances, series = scored.truth, scored.predictions.probabilities, []
    for place, k in enumerate(drawn):
        curve = roc_curve(truth[:, k], chances[:, k])
        named = place < _CLASSES_NAMED
        label = f"{areas[k]:.3f}: {corpus.labels[k]}"
        series.append(Series(label, *curve) if named else Series("", *curve, "faint"))
    ordered = [_DIAGONAL, *series[_CLASSES_NAMED:], *series[:_CLASSES_NAMED]]
    title = f"ROC, {on}"
    if len(series) > _CLASSES_NAMED:
        title += f"; the {_CLASSES_NAMED} weakest are named"
    panels = [Panel(title, "false positive rate", "true positive rate", ordered)]
    if positive is not None and truth[:, positive].any():
        panels.append(_precision_recall(scored, result, [positive], on))
    elif result.rule_scores:
        panels.append(_precision_recall(scored, result, drawn[:_CLASSES_NAMED], on))
    return Figure("roc", panels)


def _precision_recall(scored: Scored, result: TrialResult, drawn: list[int], on: str) -> Panel:
    truth, chances, labels = scored.truth, scored.predictions.probabilities, result.corpus.labels
    series = [Series(labels[k], *precision_recall_curve(truth[:, k], chances[:, k])) for k in drawn]
    name = "the decision rule" if result.has_rule else "the model's labels"
    by_class = scored.by_class_as_labelled
    series.append(Series(name, by_class["recall"][drawn], by_class["precision"][drawn], "points"))
    return Panel(f"Precision and recall, {on}", "recall", "precision", series)


def _confusions(scored: Scored, labels: Sequence[str], on: str) -> list[Block]:
    size, given = scored.labels.n_labels, scored.predictions.is_labelled
    true, predicted = scored.labels.codes[given], scored.predictions.best[given]
    if scored.predictions.withheld is not None:
        on += ", of the rows labelled"
    cells = true.astype(np.int64) * size + predicted
    pairs, times = np.unique(cells[true != predicted], return_counts=True)
    rows = []
    for place in np.argsort(-times, kind="stable")[:_ROWS_LISTED]:
        a, b = divmod(int(pairs[place]), size)
        share = Shown(times[place] / scored.by_class["support"][a], ".3f")
        rows.append([labels[a], labels[b], int(times[place]), share])
    table = Table(["true", "predicted", "rows", "share of the true class"], rows)
    if scored.predictions.columns is not None:
        return [f"The most confused pairs, {on}.", table]
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    errors = counts - np.diag(np.diag(counts))
    most_confused = np.argsort(-(errors.sum(axis=0) + errors.sum(axis=1)), kind="stable")
    drawn = sorted(most_confused[:_CLASSES_IN_MATRIX])
    if scored.labels.values is None:
        drawn.sort(key=lambda k: natural_key(labels[k]))
    names, part = [labels[k] for k in drawn], np.ix_(drawn, drawn)
    title = f"Confusion, {on}"
    if len(drawn) < size:
        title += f": the {len(drawn)} most confused classes"
    heatmap = Heatmap(title, "predicted", "true", names, names, np.sqrt(shares[part]), counts[part])
    return [
        table,
        "Shading follows each cell's share of its true class.",
        Figure("confusion", heatmap),
    ]


def label_text(codes: Array, labels: Sequence[str]) -> str:
    """A row's labels as one cell."""
    return ", ".join(labels[k] for k in codes.tolist())


def _worst_errors(scored: Scored, corpus: Corpus, on: str) -> list[Block]:
    wrong, predicted = (
        np.flatnonzero(~scored.right & scored.predictions.is_labelled),
        scored.predicted,
    )
    worst = wrong[np.argsort(-scored.influences["log_loss"][wrong], kind="stable")[:_ROWS_LISTED]]
    rows = [
        [
            str(corpus.row_numbers[scored.rows[place]]),
            label_text(scored.labels.of_row(place), corpus.labels),
            label_text(predicted.of_row(place), corpus.labels),
            Shown(scored.predictions.confidence[place], ".3f"),
            corpus.texts[scored.rows[place]],
        ]
        for place in worst
    ]
    note = f"The rows whose label the model found least likely, {on}. Some may be mislabelled."
    return [note, Table(["row", "label", "predicted", "confidence", "text"], rows)] if rows else []


def _top_terms(result: TrialResult) -> list[Block]:
    try:
        by_class = result.predictor.top_terms(12)
    except NoTermsError:
        return []
    rows = [
        [label, " · ".join(term for term, _ in terms)] for label, terms in by_class.items() if terms
    ]
    if result.corpus.scale is None:
        rows.sort(key=lambda row: natural_key(row[0]))
    if len(rows) > _CLASSES_LISTED and result.corpus.scale is None:
        sizes = dict(zip(result.corpus.labels, result.corpus.fitted_counts.tolist(), strict=True))
        rows.sort(key=lambda row: -sizes[row[0]])
    header = ["class", "terms with the most weight"]
    return [Table(header, rows, "top_terms", _CLASSES_LISTED)] if rows else []


def _confidence(result: TrialResult) -> Figure:
    calibration, coverage = [_DIAGONAL], []
    for name, scored in ("out of fold", result.cv), ("test", result.test):
        if scored is not None:
            confidence, right = scored.predictions.confidence, scored.right
            _, claimed, reached = reliability(confidence, right)
            calibration.append(
                Series(f"{name}, ECE {scored.values['ece']:.3f}", claimed, reached, "marked")
            )
            curve = PrecisionCoverageCurve.of(confidence, right)
            coverage.append(Series(name, curve.share[1:], curve.precision[1:]))
    if result.cv is not None:
        calibration += _worst_calibrated_class(result.cv, result.corpus)
    return Figure(
        "calibration",
        [
            Panel("Calibration", "confidence", "share right", calibration),
            Panel("Coverage", "share of rows labelled, surest first", "precision", coverage),
        ],
    )


def _worst_calibrated_class(scored: Scored, corpus: Corpus) -> list[Series]:
    errors = np.where(scored.by_class["support"] >= _ROWS_FOR_A_CURVE, scored.by_class["ece"], -1)
    if not errors.max() >= 0:
        return []
    k = int(errors.argmax())
    _, claimed, reached = reliability(scored.predictions.probabilities[:, k], scored.truth[:, k])
    return [Series(f"worst class: {corpus.labels[k]}", claimed, reached, "points")]

"""The work behind `textclf evaluate`: score a model on a labelled file, perhaps against another."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, cast

import numpy as np

from textclf.base.errors import SettingError
from textclf.base.rows import Column, Rows
from textclf.base.targets import Targets
from textclf.data.assembly import to_corpus
from textclf.data.corpus import Corpus, Layout
from textclf.data.labelled import read_labelled
from textclf.data.labels.cells import LabelCells
from textclf.data.labels.ordered import values_of
from textclf.data.predictions import read_predictions, targets_of
from textclf.data.tables.table import RawTable, ReadOptions, named_character
from textclf.evaluation.gate import Comparison, Difference
from textclf.evaluation.outside import OutsideModel
from textclf.evaluation.rule_scores import score_rule
from textclf.evaluation.saved_models import evaluate
from textclf.evaluation.slices import LENGTH, score_slices, slices_of, slices_that_got_worse
from textclf.inference.predictor import Predictor
from textclf.metrics.intervals import Estimate
from textclf.outputs.predictions import Predictions
from textclf.reporting import evaluation_page
from textclf.reporting.page import Block, Page, Table
from textclf.reporting.slices import regressed_slices, slice_table, worse_slices
from textclf.reporting.summary import score_table
from textclf.tasks.base import Task
from textclf.tasks.ordered import Ordered


@dataclass(frozen=True)
class Columns:
    """What the user says of the file's columns. By default they are those of training."""

    text: tuple[Column, ...] = ()
    label: Column | tuple[Column, ...] | None = None
    group: Column | None = None
    label_separator: str | None = None
    keep_label_case: bool = False
    by: tuple[Column, ...] = ()  # whose values are slices


@dataclass(frozen=True, eq=False)
class EvaluationReport:
    """The scores, and with a baseline the `verdict`: better, tie or worse."""

    blocks: list[Block]  # one screen of the page
    page: Page
    estimates: dict[str, dict[str, Estimate]]
    classes: Table
    difference: Difference | None = None
    verdict: str | None = None
    has_new_rows: bool = True  # some that neither model was trained on
    slices: Table | None = None


def evaluate_file(
    model: Predictor,
    given: str | RawTable,
    columns: Columns,
    reading: ReadOptions,
    baseline: Predictor | str | RawTable | None = None,
    metric: str | None = None,
    top_k: int = 1,
    **overrides: Any,
) -> EvaluationReport:
    """Score the model. The `baseline` is another model, or a table of some tool's predictions.

    The `overrides` of the decision rule hold for both models.
    """
    saved = [model, baseline] if isinstance(baseline, Predictor) else [model]
    rules = [each.rule(**overrides) for each in saved]
    corpus, texts, layout = read_for(saved, given, columns, reading)
    models: list[Predictor | OutsideModel] = [*saved]
    if isinstance(baseline, str | RawTable):
        models.append(_outside_model(baseline, corpus, layout, model.task))
        texts.append(corpus.texts)
    elif baseline is not None and not _have_one_scale(model, baseline):
        models[1] = _on_scale_of(corpus, baseline, baseline.predictions(texts[1], rules.pop()))
    has_labels_only = isinstance(models[-1], OutsideModel)
    result = evaluate(models, texts, corpus, layout.keep_label_case, rules)
    if not metric:
        can_compare = model.task.default_metric in model.task.label_metrics or not has_labels_only
        metric = model.task.default_metric if can_compare else "f1_macro"
    blocks = evaluation_page.data_blocks(corpus, result, has_labels_only)
    estimates = evaluation_page.estimates_of(
        result, model.task.label_metrics if has_labels_only else None
    )
    all_scores = score_table(estimates, len(result.labels), metric)
    blocks += evaluation_page.describe_rules(rules)
    rules = [rule.among(result.labels) for rule in rules]
    if ruled := [rule for rule in rules if rule.goal.is_set]:
        compared = result.scored if baseline is None else result.on_new_rows or result.scored
        titled = zip(evaluation_page.TITLES, compared, strict=False)
        rule_scores = {title: score_rule(ruled[0], scored) for title, scored in titled}
        blocks += [*evaluation_page.rule_blocks(rules, compared, rule_scores, result.labels), ""]
        for title, scores in rule_scores.items():
            estimates[title] |= {f"rule_{name}": e for name, e in scores.estimates.items()}
    shown = [metric] if ruled else [metric, *model.task.printed_metrics(len(result.labels))]
    blocks += [score_table(estimates, 0, only=shown), *evaluation_page.on_training_rows(result), ""]
    if top_k > 1:
        blocks += [evaluation_page.top_k_line(result, top_k), ""]
    classes = evaluation_page.classes_table(result)
    scored, rule = result.scored[0], ruled[0] if ruled else None
    if metric not in scored.influences:
        raise SettingError(f"This model has no {metric}. Use {' or '.join(scored.influences)}.")
    slices = slices_of(scored.rows, corpus.slices, corpus.texts)
    of_slices = score_slices(scored, slices, model.task, metric, rule, result.positive)
    slice_blocks = [
        by_slice := slice_table(of_slices, metric, rule),
        *worse_slices(of_slices, metric),
    ]
    if columns.by:
        blocks, slice_blocks = [*blocks, *slice_blocks, ""], []
    title = f"Evaluation on {given if isinstance(given, str) else given.source}"
    if baseline is None:
        page = evaluation_page.whole_page(title, blocks, all_scores, classes, slice_blocks)
        is_continuous = corpus.scale is not None and corpus.scale.is_continuous
        printed = blocks if is_continuous else [*blocks, *evaluation_page.weakest_classes(classes)]
        return EvaluationReport(printed, page, estimates, classes, slices=by_slice)

    usable = (
        model.task.label_metrics
        if has_labels_only
        else [m for m in result.scored[0].influences if m in result.scored[1].values]
    )
    if metric not in usable:
        raise SettingError(f"These cannot be compared by {metric}. Use {' or '.join(usable)}.")
    of_model, of_baseline = result.on_new_rows or result.scored
    comparison = Comparison.of(of_model, of_baseline, metric, rules)
    is_unproven = comparison.verdict == "better" and not result.on_new_rows
    blocks += evaluation_page.comparison_blocks(result, comparison)
    verdict, difference = (
        "tie" if is_unproven else comparison.verdict,
        comparison.differences[metric],
    )
    if columns.by:
        slices = slices_of(of_model.rows, corpus.slices, corpus.texts)
        regressed = slices_that_got_worse(of_model, of_baseline, slices, metric)
        blocks += regressed_slices(regressed, metric)
        verdict = "worse" if regressed else verdict
    page = evaluation_page.whole_page(title, blocks, all_scores, classes, slice_blocks)
    return EvaluationReport(
        blocks, page, estimates, classes, difference, verdict, bool(result.on_new_rows), by_slice
    )


def read_for(
    models: list[Predictor], given: str | RawTable, columns: Columns, reading: ReadOptions
) -> tuple[Corpus, list[Rows], Layout]:
    """Each model reads its own text columns: on another's, a baseline would be easy to beat."""
    layouts = [model.layout for model in models]
    by_model = [columns.text or layout.text for layout in layouts]
    separator = columns.label_separator
    layout = replace(
        layouts[0],
        text=tuple(dict.fromkeys(chain(*by_model))),
        features=tuple(dict.fromkeys(chain(*(layout.features for layout in layouts)))),
        votes=layouts[0].votes if columns.label is None else (),
        label=layouts[0].label if columns.label is None else columns.label,
        label_separator=named_character(separator) if separator else layouts[0].label_separator,
        keep_label_case=columns.keep_label_case
        or any(layout.keep_label_case for layout in layouts),
    )
    reading = replace(reading, known_labels=models[0].classes, or_text_column=not columns.text)
    grouping = {} if columns.group is None else {"group": columns.group}
    grouping |= {f"slices {column}": column for column in columns.by if column != LENGTH}
    name = given if isinstance(given, str) else given.source
    rows = read_labelled(given, name, layout, grouping, reading)
    if layout.features:
        rows = rows.with_columns(rows.cells.read(layout.features, reading))
    corpus = to_corpus([rows], reading)
    if layout.order:
        corpus = corpus.on_scale(cast(Ordered, models[0].task).scale, models[0].classes)
    return corpus, [corpus.texts.with_fields(names) for names in by_model], layout


def _outside_model(
    given: str | RawTable, corpus: Corpus, layout: Layout, task: Task
) -> OutsideModel:
    names = corpus.task.names(corpus.targets, corpus.labels)
    truth = [labels if isinstance(labels, list) else [str(labels)] for labels in names]
    keep_case = layout.keep_label_case
    predicted = read_predictions(
        given, corpus.row_numbers, truth, task.is_multilabel, layout.label_separator, keep_case
    )
    if layout.order:
        source = given if isinstance(given, str) else given.source
        return _of_values(corpus, [labels[0] for labels in predicted], source)
    chosen, classes = targets_of(predicted, keep_case)
    if not classes:
        raise SettingError("The predictions have no label at all.")
    return OutsideModel(chosen, tuple(classes), task)


def _have_one_scale(model: Predictor, baseline: Predictor) -> bool:
    """Whether both have the same ordered levels, or neither has any."""
    ours, theirs = model.layout.order, baseline.layout.order
    return ours == theirs and (not ours or model.classes == baseline.classes)


def _on_scale_of(corpus: Corpus, baseline: Predictor, predictions: Predictions) -> OutsideModel:
    """A baseline with other levels, or with none, is judged by its labels alone."""
    if not corpus.layout.order:
        raise SettingError("Only the baseline has dataset.order. Swap the two models.")
    names = baseline.task.names(predictions.labels(len(baseline.classes)), baseline.classes)
    expected = predictions.expected if baseline.layout.order == corpus.layout.order else None
    outside = _of_values(corpus, list(map(str, names)), "The baseline's predictions")
    return replace(outside, training_texts=baseline.training_texts, expected=expected)


def _of_values(corpus: Corpus, labels: list[str], source: str) -> OutsideModel:
    assert corpus.layout.order and corpus.scale
    cells = LabelCells(np.arange(len(labels)), [[label] for label in labels])
    values = values_of(cells, corpus.layout.order, source, corpus.row_numbers)
    chosen = Targets.one_a_row(corpus.scale.levels_of(values), len(corpus.scale))
    return OutsideModel(replace(chosen, values=values), corpus.labels, corpus.task)

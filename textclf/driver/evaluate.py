"""The work behind `textclf evaluate`: score a model on a labelled file, perhaps against another."""

from dataclasses import dataclass, replace
from itertools import chain

from textclf.base.errors import SettingError
from textclf.base.strings import Strings
from textclf.data.assembly import to_corpus
from textclf.data.corpus import Corpus, Layout
from textclf.data.labelled import read_labelled
from textclf.data.predictions import read_predictions, targets_of
from textclf.data.tables.columns import joined
from textclf.data.tables.table import Column, RawTable, ReadOptions, named_character
from textclf.evaluation.intervals import Estimate
from textclf.evaluation.metrics import default_metric
from textclf.evaluation.outside import LABEL_METRICS, OutsideModel
from textclf.evaluation.saved_models import Difference, evaluate
from textclf.inference.predictor import Predictor
from textclf.inference.rule import Policy
from textclf.reporting import evaluation_page
from textclf.reporting.decisions import rule_blocks
from textclf.reporting.page import Block, Table


@dataclass(frozen=True)
class Columns:
    """What the user says of the file's columns. By default they are those of training."""

    text: tuple[Column, ...] = ()
    label: Column | tuple[Column, ...] | None = None
    group: Column | None = None
    label_separator: str | None = None
    keep_label_case: bool = False


@dataclass(frozen=True, eq=False)
class EvaluationReport:
    """The scores, and with a baseline the `verdict`: better, tie or worse."""

    blocks: list[Block]
    estimates: dict[str, dict[str, Estimate]]
    classes: Table
    difference: Difference | None = None
    verdict: str | None = None
    has_new_rows: bool = True  # some that neither model was trained on


def evaluate_file(
    model: Predictor,
    given: str | RawTable,
    columns: Columns,
    reading: ReadOptions,
    baseline: Predictor | str | RawTable | None = None,
    metric: str | None = None,
    policy: Policy | None = None,
    top_k: int = 1,
) -> EvaluationReport:
    """Score the model. The `baseline` is another model, or a table of some tool's predictions."""
    saved = [model, baseline] if isinstance(baseline, Predictor) else [model]
    corpus, texts, layout = read_for(saved, given, columns, reading)
    models: list[Predictor | OutsideModel] = [*saved]
    has_labels_only = isinstance(baseline, str | RawTable)
    if isinstance(baseline, str | RawTable):
        models.append(_outside_model(baseline, corpus, layout, model.multilabel))
        texts.append(corpus.texts)
    policy = policy or model.policy()
    result = evaluate(models, texts, corpus, layout.keep_label_case, policy)
    blocks = evaluation_page.score_blocks(corpus, result, has_labels_only)
    if result.rule_scores is not None:
        blocks += [*rule_blocks(policy, {"model": result.rule_scores}, result.labels), ""]
    if top_k > 1:
        blocks += [evaluation_page.top_k_line(result, top_k), ""]
    estimates = evaluation_page.estimates_of(result, has_labels_only)
    if result.rule_scores is not None:
        estimates["model"] |= {f"rule_{n}": e for n, e in result.rule_scores.estimates.items()}
    classes = evaluation_page.classes_table(result)
    if baseline is None:
        return EvaluationReport([*blocks, classes], estimates, classes)

    metric = metric or default_metric(
        model.multilabel, model.has_many_labels and not has_labels_only
    )
    usable = (
        LABEL_METRICS
        if has_labels_only
        else [m for m in result.scored[0].influences if m in result.scored[1].values]
    )
    if metric not in usable:
        raise SettingError(f"These cannot be compared by {metric}. Use {' or '.join(usable)}.")
    of_model, of_baseline = result.on_new_rows or result.scored
    difference = Difference.of(of_model, of_baseline, metric)
    is_unproven = difference.verdict == "better" and not result.on_new_rows
    blocks += evaluation_page.comparison_blocks(result, metric, difference)
    verdict = "tie" if is_unproven else difference.verdict
    return EvaluationReport(
        blocks, estimates, classes, difference, verdict, bool(result.on_new_rows)
    )


def read_for(
    models: list[Predictor], given: str | RawTable, columns: Columns, reading: ReadOptions
) -> tuple[Corpus, list[Strings], Layout]:
    """Each model reads its own text columns: on another's, a baseline would be easy to beat."""
    layouts = [model.layout or Layout(("text",), "label") for model in models]
    by_model = [columns.text or layout.text for layout in layouts]
    separator = columns.label_separator
    layout = Layout(
        tuple(dict.fromkeys(chain(*by_model))),
        layouts[0].label if columns.label is None else columns.label,
        named_character(separator) if separator else layouts[0].label_separator,
        columns.keep_label_case or any(layout.keep_label_case for layout in layouts),
    )
    reading = replace(reading, known_labels=models[0].classes, or_text_column=not columns.text)
    apart = {repr(name): name for name in layout.text if len(set(by_model)) > 1}
    grouping = {} if columns.group is None else {"group": columns.group}
    name = given if isinstance(given, str) else given.source
    rows = read_labelled(given, name, layout, apart | grouping, reading)
    corpus = to_corpus([rows], reading)
    if not apart:
        return corpus, [corpus.texts] * len(models), layout
    texts = [joined([rows.extras[repr(name)] for name in names]) for names in by_model]
    return corpus, texts, layout


def _outside_model(
    given: str | RawTable, corpus: Corpus, layout: Layout, multilabel: bool
) -> OutsideModel:
    rows = range(len(corpus.texts))
    truth = [[corpus.labels[code] for code in corpus.targets.of_row(row)] for row in rows]
    keep_case = layout.keep_label_case
    predicted = read_predictions(
        given, corpus.row_numbers, truth, multilabel, layout.label_separator, keep_case
    )
    chosen, classes = targets_of(predicted, keep_case)
    if not classes:
        raise SettingError("The predictions have no label at all.")
    return OutsideModel(chosen, tuple(classes), multilabel)

"""Score a model on a labelled file, alone or against the model that it would replace."""

import argparse
from dataclasses import replace
from itertools import chain

import numpy as np

from textclf.api.loading import load
from textclf.base.errors import SettingError
from textclf.cli.file_options import add_file_options, column, read_options, text_columns
from textclf.cli.output import say
from textclf.data.corpus import Layout
from textclf.data.files import to_corpus
from textclf.data.labelled import read_labelled
from textclf.data.tables.columns import joined
from textclf.data.tables.table import named_character
from textclf.evaluation.intervals import Z_95
from textclf.evaluation.metrics import MAIN_METRICS, default_metric
from textclf.evaluation.saved_models import Difference, Evaluated, evaluate
from textclf.reporting.page import Block, Table
from textclf.reporting.run_page import class_table
from textclf.reporting.summary import score_table

GATE_FAILED = 3


def main(arguments: list[str]) -> int:
    """Run `textclf evaluate`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf evaluate", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("file")
    parser.add_argument(
        "--against", metavar="BASELINE", help="a second model, for a paired comparison"
    )
    parser.add_argument(
        "--metric",
        choices=MAIN_METRICS,
        help="to compare by; default: accuracy, or f1_macro for multi-label",
    )
    parser.add_argument(
        "--fail-if",
        choices=["worse", "not-better"],
        help=f"exit with {GATE_FAILED} if the model is significantly worse than the baseline, or "
        "unless it is significantly better",
    )
    parser.add_argument("--group", type=column, help="a column whose rows are not independent")
    add_file_options(parser, labelled=True)
    options = parser.parse_intermixed_args(arguments)
    if options.fail_if and not options.against:
        raise SettingError("--fail-if needs a baseline: add --against MODEL.")

    models = [load(name) for name in (options.model, options.against) if name]
    layouts = [model.layout or Layout(("text",), "label") for model in models]
    trained = layouts[0]
    # Each model reads its own columns: on another's, a baseline would be easy to beat.
    columns_by_model = [text_columns(options, layout.text) for layout in layouts]
    layout = Layout(
        tuple(dict.fromkeys(chain(*columns_by_model))),
        trained.label if options.label is None else options.label,
        named_character(options.label_separator)
        if options.label_separator
        else trained.label_separator,
        options.keep_label_case or any(layout.keep_label_case for layout in layouts),
    )
    reading = read_options(options, known_labels=models[0].classes, or_text_column=not options.text)
    apart = {repr(name): name for name in layout.text if len(set(columns_by_model)) > 1}
    grouping = {} if options.group is None else {"group": options.group}
    rows = read_labelled(options.file, options.file, layout, apart | grouping, reading)
    texts = [
        joined([rows.extras[repr(c)] for c in columns]) if apart else rows.texts
        for columns in columns_by_model
    ]
    corpus = to_corpus([rows], reading)
    result = evaluate(models, texts, corpus, layout.keep_label_case)
    titles = ["model", "baseline"][: len(models)]
    say([*map(str, corpus.accounts), *corpus.notes])
    for title, unknown in zip(titles, result.unknown, strict=True):
        if unknown:
            say(
                [
                    f"The {title} lacks these labels, so their rows count as errors: "
                    f"{', '.join(unknown)}."
                ]
            )
    columns = {title: scored.estimates for title, scored in zip(titles, result.scored, strict=True)}
    say(["", score_table(columns), *_on_training_rows(result, titles), ""])
    if not options.against:
        say([replace(class_table(result.labels, {"": result.scored[0]}), shown=None)])
        return 0
    metric = options.metric or default_metric(models[0].multilabel)
    if metric not in result.scored[0].influences:
        raise SettingError(f"--metric {metric} is for multi-label models. Use accuracy.")
    candidate, baseline = result.on_new_rows or result.scored
    difference = Difference.of(candidate, baseline, metric)
    if difference.verdict == "better" and not result.on_new_rows:
        say(["The model scores higher, but rows that were trained on cannot show it better."])
        return GATE_FAILED if options.fail_if == "not-better" else 0
    wording = {"tie": "ties with", "better": "is better than", "worse": "is worse than"}[
        difference.verdict
    ]
    change = (
        f"{metric} {difference.value:+.4f} ± {Z_95 * difference.error:.4f}, p = "
        f"{difference.p_value:.2g}"
    )
    say([f"The model {wording} the baseline: {change}.", *_worse_classes(result)])
    failing = {None: (), "worse": ("worse",), "not-better": ("worse", "tie")}[options.fail_if]
    return GATE_FAILED if difference.verdict in failing else 0


def _on_training_rows(result: Evaluated, titles: list[str]) -> list[Block]:
    count = np.count_nonzero(result.trained_on)
    if not count:
        return []
    if not result.on_new_rows:
        return ["WARNING: every row was trained on, so these scores will not hold on new texts."]
    accuracies = " and ".join(
        f"{scored.values['accuracy']:.4f} for the {title}"
        for title, scored in zip(titles, result.on_new_rows, strict=True)
    )
    used = " Only those are compared." if len(titles) > 1 else ""
    return [
        f"{count:,} rows ({result.trained_on.mean():.1%}) have a text that was trained on. On the "
        f"others, accuracy is {accuracies}.{used}"
    ]


def _worse_classes(result: Evaluated) -> list[Block]:
    new, old = (scored.by_class for scored in result.on_new_rows or result.scored)
    change = new["f1"] - old["f1"]
    rows = [
        [result.labels[k], int(new["support"][k]), old["f1"][k], new["f1"][k], change[k]]
        for k in np.argsort(change, kind="stable")
        if change[k] < 0
    ]
    if not rows:
        return ["No class has a lower F1."]
    return ["", Table(["class that got worse", "rows", "baseline F1", "model F1", "change"], rows)]

"""Score a model on a labelled file, alone or against the model that it would replace."""

import argparse
from pathlib import Path

from textclf.api.loading import load
from textclf.base.errors import SettingError
from textclf.base.rows import several
from textclf.cli.options import (
    add_file_options,
    add_rule_options,
    column,
    columns,
    page_path,
    read_options,
    rule_overrides,
    text_columns,
)
from textclf.cli.terminal.output import say
from textclf.commands.evaluate import Columns, evaluate_file
from textclf.metrics.scores import MAIN_METRICS
from textclf.reporting.page import Table

GATE_FAILED = 3


def main(arguments: list[str]) -> int:
    """Run `textclf evaluate`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf evaluate", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("file")
    parser.add_argument(
        "--against",
        metavar="BASELINE",
        help="a second model, or a file of another tool's predictions, for a paired comparison",
    )
    parser.add_argument(
        "--metric",
        choices=MAIN_METRICS,
        help="to compare by; default: accuracy, f1_macro for multi-label, mae or rmse if ordered",
    )
    parser.add_argument(
        "--fail-if",
        choices=["worse", "not-better"],
        help=f"exit with {GATE_FAILED} if the model is significantly worse than the baseline, or "
        "unless it is significantly better",
    )
    parser.add_argument("--group", type=column, help="a column whose rows are not independent")
    parser.add_argument(
        "--by",
        type=columns,
        action="append",
        default=[],
        help="also score each value of this column; a slice that got worse fails the gate",
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="an HTML page with every score and every class"
    )
    add_rule_options(parser)
    add_file_options(parser, labelled=True)
    options = parser.parse_intermixed_args(arguments)
    if options.fail_if and not options.against:
        raise SettingError("--fail-if needs a baseline: add --against MODEL.")

    path = options.output and page_path(options.output, options.file, "evaluation")
    baseline = options.against
    if baseline and not Path(baseline).expanduser().is_file():
        baseline = load(baseline)
    named = Columns(
        text_columns(options, ()),
        options.label,
        options.group,
        options.label_separator,
        options.keep_label_case,
        tuple(name for given in options.by for name in several(given)),
    )
    model = load(options.model)
    reading, rule = read_options(options), rule_overrides(options)
    report = evaluate_file(
        model, options.file, named, reading, baseline, options.metric, options.top_k, **rule
    )
    say(report.blocks)
    if path:
        from textclf.reporting.render.html import write_page  # imports matplotlib

        write_page(report.page, path, prefix=f"{path.stem}-")
        say(["", f"The page is {path}, with the classes beside it as CSV."])
    elif any(
        isinstance(b, Table) and len(b.rows) > (b.shown or len(b.rows)) for b in report.blocks
    ):
        say(["For every class and score, add -o FILE.html."])
    if options.fail_if and not report.has_new_rows:
        say(["The gate fails, since no row is new to both models."])
        return GATE_FAILED
    failing = {None: (), "worse": ("worse",), "not-better": ("worse", "tie")}[options.fail_if]
    return GATE_FAILED if report.verdict in failing else 0

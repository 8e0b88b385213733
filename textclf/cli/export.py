"""Write a model as one ONNX file; or, to a folder, as a saved model that holds its encoder."""

import argparse
from pathlib import Path

from textclf.api.loading import load
from textclf.cli.options import add_file_options, add_rule_options, read_options, text_columns
from textclf.cli.terminal.output import say
from textclf.commands.evaluate import Columns
from textclf.commands.export import CheckRows, export


def main(arguments: list[str]) -> int:
    """Run `textclf export`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf export", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("-o", "--output", type=Path, required=True, help="NAME.onnx, or a folder")
    parser.add_argument(
        "--max-mb", type=float, metavar="N", help="prune and round to fit this size"
    )
    parser.add_argument(
        "--data",
        metavar="FILE",
        help="labelled rows, to measure what that costs and to set the rule again",
    )
    add_rule_options(parser, ranks=False)
    add_file_options(parser, labelled=True)
    options = parser.parse_intermixed_args(arguments)
    model, rows = load(options.model), None
    if options.data:
        labels = options.label, None, options.label_separator, options.keep_label_case
        columns = Columns(text_columns(options, ()), *labels)
        rows = CheckRows.read(model, options.data, columns, read_options(options))
    rule = model.rule(options.positive, options.precision, options.recall)
    say(export(model, rule, options.output, options.max_mb, rows))
    return 0

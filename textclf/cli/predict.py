"""Label each row of a file. The output has the input's columns, a prediction and a confidence."""

import argparse
import sys
from pathlib import Path

from textclf.api.loading import load
from textclf.base.cells import one_line
from textclf.base.errors import SettingError
from textclf.cli.options import (
    add_file_options,
    add_rule_options,
    rule_overrides,
    unlabelled_reading,
)
from textclf.commands.predict import Labeller
from textclf.data.tables.reader import read_tables
from textclf.data.tables.source import STDIN
from textclf.data.tables.table import Wanted
from textclf.data.writing.writers import WRITERS, write_tables
from textclf.monitoring.drift import RETRAIN


def main(arguments: list[str]) -> int:
    """Run `textclf predict`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf predict", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument(
        "file", nargs="?", default=STDIN, help="default: standard input, a text a line"
    )
    parser.add_argument("-o", "--output", type=Path, help="default: standard output")
    parser.add_argument("--to", choices=list(WRITERS), help="default: by the output's name, or csv")
    add_rule_options(parser)
    add_file_options(parser, labelled=False)
    options = parser.parse_intermixed_args(arguments)
    kind = options.to or (options.output.suffix.lower().lstrip(".") if options.output else "csv")
    if kind not in WRITERS:
        raise SettingError(f"Name an output that ends in .{', .'.join(WRITERS)}, or give --to.")
    if (
        options.output
        and options.output.exists()
        and options.output.resolve() == Path(options.file).resolve()
    ):
        raise SettingError(
            f"The output would replace the input, {options.file}. Name another file."
        )

    model = load(options.model)
    layout, reading = unlabelled_reading(options, model.layout)
    rule = model.rule(**rule_overrides(options))
    labeller = Labeller(model, layout, reading, rule, options.top_k)
    tables = read_tables(options.file, Wanted.of(layout.text, layout.features), reading)
    write_tables(labeller.label(tables), options.output, kind)
    rows = labeller.tally.pop("rows", 0)
    remarks = [
        f"{count:,} {what.replace('_', ' ')}" for what, count in labeller.tally.items() if count
    ]
    notes = [*labeller.notes, *filter(None, [rule.warning, labeller.drift_warning()])]
    if model.familiarity is None and options.output:
        notes.append(RETRAIN)
    if options.output or remarks or notes:
        written = f"{rows:,} rows" + (f" written to {options.output}" if options.output else "")
        print(
            *map(one_line, notes), "; ".join([written, *remarks]) + ".", sep="\n", file=sys.stderr
        )
    return 0

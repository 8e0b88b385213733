"""Estimate each class's share of a file that has no labels. Counting predictions is biased."""

import argparse
from pathlib import Path

from textclf.api.loading import load
from textclf.base.errors import SettingError
from textclf.base.files import output_file
from textclf.cli.options import add_file_options, column, page_path, unlabelled_reading
from textclf.cli.terminal.output import say
from textclf.commands.shares import estimate_shares
from textclf.reporting.render.tables import to_csv


def main(arguments: list[str]) -> int:
    """Run `textclf shares`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf shares", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("file", help="or - for standard input")
    parser.add_argument(
        "--by", type=column, help="for each value of this column; dates go by month"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a CSV file; with --by, the plot goes beside it"
    )
    add_file_options(parser, labelled=False)
    options = parser.parse_intermixed_args(arguments)
    output = options.output
    if output and (
        output.suffix.lower() != ".csv" or output.resolve() == Path(options.file).resolve()
    ):
        raise SettingError("Name an output that ends in .csv, and is not the input.")

    model = load(options.model)
    layout, reading = unlabelled_reading(options, model.layout)
    report = estimate_shares(model, options.file, layout, options.by, reading)
    say(report.summary)
    if output:
        with output_file(output) as out:
            out.write(to_csv(report.table).encode("utf-8", "replace"))
        say(["", f"The table is {output}."])
    if options.by is not None:
        from textclf.reporting.render.html import write_page  # imports matplotlib

        path = page_path(output and output.with_suffix(".html"), options.file, "shares")
        write_page(report.page, path)
        say([f"The plot is in {path}."])
    return 0

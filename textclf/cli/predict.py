"""Label each row of a file. The output has the input's columns, a prediction and a confidence."""

import argparse
import sys
from pathlib import Path

from textclf.api.loading import load
from textclf.base.cells import one_line
from textclf.base.errors import SettingError
from textclf.cli.file_options import add_file_options, read_options, text_columns
from textclf.data.corpus import Layout
from textclf.data.tables.reader import read_tables
from textclf.data.tables.source import STDIN
from textclf.data.tables.table import Wanted
from textclf.data.tables.writers import WRITERS, write_tables
from textclf.inference.labelling import Labeller


def main(arguments: list[str]) -> int:
    """Run `textclf predict`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf predict", description=__doc__)
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument(
        "file", nargs="?", default=STDIN, help="default: standard input, a text a line"
    )
    parser.add_argument("-o", "--output", type=Path, help="default: standard output")
    parser.add_argument("--to", choices=list(WRITERS), help="default: by the output's name, or csv")
    parser.add_argument(
        "--top-k", type=int, default=1, metavar="K", help="also the K most probable classes"
    )
    parser.add_argument(
        "--precision", type=float, help="such as 0.95: abstain on less reliable rows"
    )
    add_file_options(parser, labelled=False)
    options = parser.parse_intermixed_args(arguments)
    kind = options.to or (options.output.suffix.lower().lstrip(".") if options.output else "csv")
    if kind not in WRITERS:
        raise SettingError(f"Name an output that ends in .{', .'.join(WRITERS)}, or give --to.")
    if options.top_k < 1:
        raise SettingError(f"--top-k must be at least 1, not {options.top_k}.")
    if (
        options.output
        and options.output.exists()
        and options.output.resolve() == Path(options.file).resolve()
    ):
        raise SettingError(
            f"The output would replace the input, {options.file}. Name another file."
        )

    model = load(options.model)
    layout = model.layout or Layout(("text",), "label")
    columns = text_columns(options, layout.text)
    known = (
        {} if options.text else {"trained_with_header": layout.has_header, "or_text_column": True}
    )
    reading = read_options(options, **known)
    labeller = Labeller(model, columns, reading, options.top_k, options.precision)
    tables = read_tables(options.file, Wanted(tuple(("text", c) for c in columns)), reading)
    write_tables(labeller.label(tables), options.output, kind)
    rows = labeller.tally.pop("rows")
    remarks = [
        f"{count:,} {what.replace('_', ' ')}" for what, count in labeller.tally.items() if count
    ]
    if options.output or remarks or labeller.notes:
        written = f"{rows:,} rows" + (f" written to {options.output}" if options.output else "")
        print(
            *map(one_line, labeller.notes),
            "; ".join([written, *remarks]) + ".",
            sep="\n",
            file=sys.stderr,
        )
    return 0

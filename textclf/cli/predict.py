"""Label each row of a file. The output has the input's columns, a prediction and a confidence."""

import argparse
import os
import sys
from collections import Counter
from dataclasses import replace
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
    parser.add_argument("-o", "--output", help="a file, or a folder/; default: standard output")
    parser.add_argument("--to", choices=list(WRITERS), help="default: by the output's name, or csv")
    group = parser.add_argument_group("for a table in parts, whose output is a folder")
    group.add_argument("--executor", choices=["local", "dask"], help="default: local threads")
    group.add_argument("--address", help="of a Dask scheduler, whose workers see the same files")
    group.add_argument("--workers", type=int, help="default: one a core")
    add_rule_options(parser)
    add_file_options(parser, labelled=False)
    options = parser.parse_intermixed_args(arguments)
    output = options.output and Path(options.output).expanduser()
    if output and (options.output.endswith(("/", os.sep)) or output.is_dir()):
        return _in_parts(options, output)
    if options.executor or options.address or options.workers:
        raise SettingError("Workers write one file for each part, so name a folder: -o scored/.")
    return _as_one_file(options, output)


def _as_one_file(options: argparse.Namespace, output: Path | None) -> int:
    kind = options.to or (output.suffix.lower().lstrip(".") if output else "csv")
    if kind not in WRITERS:
        raise SettingError(
            f"Name an output that ends in .{', .'.join(WRITERS)}, or give --to. For one file a "
            "part, end it in /."
        )
    if output and output.exists() and output.resolve() == Path(options.file).resolve():
        raise SettingError(
            f"The output would replace the input, {options.file}. Name another file."
        )

    model = load(options.model)
    layout, reading = unlabelled_reading(options, model.layout)
    rule = model.rule(**rule_overrides(options))
    labeller = Labeller(model, layout, reading, rule, options.top_k)
    tables = read_tables(options.file, Wanted.of(layout.text, layout.features), reading)
    write_tables(labeller.label(tables), output, kind)
    notes = [*labeller.notes, *filter(None, [rule.warning, labeller.drift_warning()])]
    if model.familiarity is None and output:
        notes.append(RETRAIN)
    _report(labeller.tally, notes, output)
    return 0


def _in_parts(options: argparse.Namespace, folder: Path) -> int:
    from textclf.commands.predict_parts import Labelling, predict_parts
    from textclf.experiment.cluster import Dask
    from textclf.experiment.executors import Local

    on_dask = options.executor == "dask" or options.address is not None
    executor = Dask(options.workers, options.address) if on_dask else Local(options.workers)
    # A worker may have no way to download an encoder.
    model = load(options.model).self_contained() if options.address else load(options.model)
    rule = model.rule(**rule_overrides(options))
    model.check_top_k(options.top_k)
    goal = None if rule.goal is model.goal else rule.goal
    labelling = Labelling(
        replace(model), *unlabelled_reading(options, model.layout), goal, options.top_k
    )
    with executor.open() as pool:
        report = predict_parts(labelling, options.file, folder, options.to, pool)
    done = f"Parts: {report.n_written:,} predicted, {report.n_done_before:,} done before."
    _report(report.tally, [*report.notes, *filter(None, [rule.warning]), done], folder)
    return 0


def _report(tally: Counter[str], notes: list[str], output: Path | None) -> None:
    rows = tally.pop("rows", 0)
    remarks = [f"{count:,} {what.replace('_', ' ')}" for what, count in tally.items() if count]
    if output or remarks or notes:
        written = f"{rows:,} rows" + (f" written to {output}" if output else "")
        print(
            *map(one_line, notes), "; ".join([written, *remarks]) + ".", sep="\n", file=sys.stderr
        )

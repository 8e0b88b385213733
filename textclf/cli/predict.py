"""Label each row of a file. The output has the input's columns, a prediction and a confidence."""

import argparse
import sys
from pathlib import Path

from textclf.api.loading import load
from textclf.base.cells import one_line
from textclf.base.errors import SettingError
from textclf.cli.file_options import (
    add_file_options,
    unlabelled_reading,
)
from textclf.cli.rule_options import add_rule_options, rule_overrides
from textclf.data.tables.reader import read_tables
from textclf.data.tables.source import STDIN
from textclf.data.tables.table import Wanted
from textclf.data.tables.writers import WRITERS, write_tables
from textclf.evaluation.drift import judge_drift
from textclf.inference.drift import FEWEST_ROWS, RETRAIN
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
    columns, reading = unlabelled_reading(options, model.layout)
    policy, top_k = (
        model.policy(**rule_overrides(options)),
        options.top_k if options.top_k > 1 else None,
    )
    labeller = Labeller(model, columns, reading, policy, top_k)
    tables = read_tables(options.file, Wanted(tuple(("text", c) for c in columns)), reading)
    write_tables(labeller.label(tables), options.output, kind)
    rows = labeller.tally.pop("rows", 0)
    remarks = [
        f"{count:,} {what.replace('_', ' ')}" for what, count in labeller.tally.items() if count
    ]
    notes = [*labeller.notes, *filter(None, [policy.warning, _drift_note(labeller)])]
    if model.familiarity is None and options.output:
        notes.append(RETRAIN)
    if options.output or remarks or notes:
        written = f"{rows:,} rows" + (f" written to {options.output}" if options.output else "")
        print(
            *map(one_line, notes), "; ".join([written, *remarks]) + ".", sep="\n", file=sys.stderr
        )
    return 0


def _drift_note(labeller: Labeller) -> str | None:
    model = labeller.model
    if labeller.monitor.rows < FEWEST_ROWS:
        return None
    drifted = judge_drift(model, labeller.monitor, labeller.policy.rule is model.rule).drifted
    if not drifted:
        return None
    return (
        f"WARNING: these texts have drifted from the training texts ({', '.join(drifted)}), so "
        "confidence and any precision promise may not hold. See `textclf drift`."
    )

"""Check whether a file's texts are like a model's training texts. It needs no labels."""

import argparse
from pathlib import Path

from textclf.api.loading import load
from textclf.cli.options import add_file_options, page_path, unlabelled_reading
from textclf.cli.terminal.output import say
from textclf.commands.drift import check_drift, log_drift
from textclf.reporting.render.html import write_page

DRIFTED = 3


def main(arguments: list[str]) -> int:
    """Run `textclf drift`, and return its exit code."""
    parser = argparse.ArgumentParser(
        "textclf drift", description=f"{__doc__} Exits with {DRIFTED} on drift."
    )
    parser.add_argument("model", help="a folder, a run id or an MLflow URI")
    parser.add_argument("file", help="or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the HTML page; its tables go beside it as CSV (default: FILE-drift/drift.html)",
    )
    parser.add_argument("--log", action="store_true", help="also log the result to MLflow")
    parser.add_argument("--experiment", help="log it to this experiment")
    add_file_options(parser, labelled=False)
    options = parser.parse_intermixed_args(arguments)
    path, model = page_path(options.output, options.file, "drift"), load(options.model)
    report = check_drift(model, options.file, *unlabelled_reading(options, model.layout))
    say(list(report.page.sections[0].blocks))
    write_page(report.page, path, prefix=f"{path.stem}-")
    say(["", f"The page is {path}, with each table beside it as CSV."])
    if options.log or options.experiment:
        say([f"Logged run {log_drift(report, options.experiment)}."])
    return DRIFTED if report.has_drifted else 0

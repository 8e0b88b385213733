"""Rank runs by cross-validation, and mark those that tie with the best."""

import argparse
import sys
from pathlib import Path

from textclf.base.errors import TextclfError
from textclf.base.output import data_output
from textclf.cli.terminal.output import say
from textclf.metrics.scores import MAIN_METRICS

_FORMATS = {".csv": "csv", ".json": "json", ".md": "markdown"}


def main(arguments: list[str]) -> int:
    """Run `textclf compare`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf compare", description=__doc__)
    parser.add_argument(
        "runs",
        nargs="*",
        help="ids of runs or sweeps, or an experiment's name (default: the latest experiment); "
        "and files of other tools' predictions",
    )
    parser.add_argument("--metric", choices=MAIN_METRICS, help="default: the runs' own")
    parser.add_argument("--top", type=int, default=20, help="rows to print; a file gets them all")
    parser.add_argument("--format", choices=["text", *_FORMATS.values()])
    parser.add_argument("-o", "--output", type=Path, help="a .csv, .json or .md file")
    options = parser.parse_intermixed_args(arguments)
    kind = options.format or (
        _FORMATS.get(options.output.suffix.lower()) if options.output else "text"
    )
    if kind is None or (kind == "text" and options.output):
        raise TextclfError(f"Name a .csv, .json or .md file, not {options.output}.")

    from textclf.reporting.render import tables
    from textclf.reporting.sweeps import leaderboard
    from textclf.tracking.reading.boards import boards_of

    files = [name for name in options.runs if Path(name).is_file()]
    names = [name for name in options.runs if name not in files]
    boards, unranked = boards_of(names, options.metric, files)
    if unranked:
        print(f"Runs that lack this CV score, and are not ranked: {unranked}.", file=sys.stderr)
    if kind == "text":
        if len(boards) > 1:
            say(
                [
                    f"These runs use {len(boards)} different sets of data or folds, so each is "
                    "ranked apart.",
                    "",
                ]
            )
        say(
            [
                block
                for board in boards
                for block in [*leaderboard.board_blocks(board, options.top), ""]
            ][:-1]
        )
        return 0
    writers = {"csv": tables.to_csv, "json": tables.to_json, "markdown": tables.to_markdown}
    data = writers[kind](leaderboard.export_table(boards)).encode()
    with data_output(options.output) as out:
        out.write(data)
    return 0

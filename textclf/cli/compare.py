"""Rank runs by cross-validation, and mark those that tie with the best."""

import argparse
import re
import sys
from pathlib import Path

from textclf.base.errors import TextclfError
from textclf.base.files import published
from textclf.cli.output import say
from textclf.experiment.metrics import MAIN_METRICS

_FORMATS = {".csv": "csv", ".json": "json", ".md": "markdown"}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("textclf compare", description=__doc__)
    parser.add_argument(
        "runs",
        nargs="*",
        help="ids of runs or sweeps, or an experiment's name; default: the latest experiment",
    )
    parser.add_argument("--metric", choices=MAIN_METRICS, help="default: the runs' own")
    parser.add_argument("--format", choices=["text", *_FORMATS.values()])
    parser.add_argument("-o", "--output", type=Path, help="a .csv, .json or .md file")
    options = parser.parse_args(arguments)
    kind = options.format or (
        _FORMATS.get(options.output.suffix.lower()) if options.output else "text"
    )
    if kind is None or (kind == "text" and options.output):
        raise TextclfError(f"Name a .csv, .json or .md file, not {options.output}.")

    from textclf.experiment.comparison import Entry, rank
    from textclf.reporting import leaderboard, tables
    from textclf.tracking.history import open_history

    history, entries = open_history(), dict[str, Entry]()
    for name in options.runs or [None]:
        is_id = name and re.fullmatch("[0-9a-f]{6,32}", name) and name not in history.experiments()
        entries |= {
            e.run_id: e for e in (history.trials_of(name) if is_id else history.trials_in(name))
        }
    boards = rank(
        list(entries.values()),
        options.metric,
        lambda e, metric: history.influences(e.run_id, metric),
    )
    if not boards:
        raise TextclfError("None of these runs is finished and has that cross-validation score.")
    if kind == "text":
        if len(boards) > 1:
            say(
                [
                    f"These runs use {len(boards)} different sets of data or folds, so each is "
                    "ranked apart.",
                    "",
                ]
            )
        say([block for board in boards for block in [*leaderboard.board_blocks(board), ""]][:-1])
        return 0
    writers = {"csv": tables.to_csv, "json": tables.to_json, "markdown": tables.to_markdown}
    data = writers[kind](leaderboard.export_table(boards)).encode()
    if options.output is None:
        sys.stdout.buffer.write(data)
    else:
        with published(options.output) as scratch:
            scratch.write_bytes(data)
    return 0

"""Rank runs by cross-validation, and mark those that tie with the best."""

import argparse
import re
import sys
from pathlib import Path

from textclf.base.errors import TextclfError
from textclf.base.files import published
from textclf.cli.output import say
from textclf.evaluation.metrics import MAIN_METRICS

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

    from textclf.evaluation.comparison import Entry, rank
    from textclf.reporting import leaderboard, tables
    from textclf.tracking.history import open_history

    history = open_history()
    named: dict[str | None, list[Entry]] = {}
    for name in options.runs or [None]:
        is_id = name and re.fullmatch("[0-9a-f]{6,32}", name) and name not in history.experiments()
        named[name] = history.trials_of(name) if is_id else history.trials_in(name)
    entries = {entry.run_id: entry for found in named.values() for entry in found}
    boards = rank(
        list(entries.values()), options.metric, lambda run: history.influences(run.run_id)
    )
    on_boards = [standing.entry for board in boards for standing in board.standings]
    ranked = {run.run_id for entry in on_boards for run in entry.by_seed or [entry]}
    for name, found in named.items():
        if name and boards and not ranked & {entry.run_id for entry in found}:
            raise TextclfError(
                f"{name} has no finished run with that cross-validation score, so it cannot be "
                "ranked. Leave it out to compare the others."
            )
    if boards and (unranked := len(entries) - len(ranked)):
        print(f"Runs that lack this CV score, and are not ranked: {unranked}.", file=sys.stderr)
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

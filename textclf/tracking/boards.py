"""Leaderboards of the runs in the store."""

import re
from collections.abc import Sequence

from textclf.base.errors import TextclfError
from textclf.evaluation.comparison import Board, Entry, rank
from textclf.tracking.history import History, explained_errors, open_history


def boards_of(names: Sequence[str], metric: str | None) -> tuple[list[Board], int]:
    """Of these runs, sweeps or experiments; and how many of their trials could not be ranked.

    With no names, of the latest experiment.
    """
    with explained_errors():
        history = open_history()
        named = {name: _trials_of(history, name) for name in names}
        found = named.values() if names else [history.trials_in(None)]
        entries = {entry.run_id: entry for trials in found for entry in trials}
        boards = rank(list(entries.values()), metric, lambda run: history.influences(run.run_id))
    if not boards:
        raise TextclfError("None of these runs is finished and has that cross-validation score.")
    on_boards = [standing.entry for board in boards for standing in board.standings]
    settings = {_setting_of(entry) for entry in on_boards}
    ranked = {entry.run_id for entry in entries.values() if _setting_of(entry) in settings}
    for name, trials in named.items():
        if not ranked & {entry.run_id for entry in trials}:
            raise TextclfError(
                f"{name} has no finished run with that cross-validation score, so it cannot be "
                "ranked. Leave it out to compare the others."
            )
    return boards, len(entries) - len(ranked)


def _trials_of(history: History, name: str) -> list[Entry]:
    is_id = re.fullmatch("[0-9a-f]{6,32}", name) and not history.has_experiment(name)
    return history.trials_of(name) if is_id else history.trials_in(name)


def _setting_of(entry: Entry) -> str:
    return entry.tags.get("seedless_key", entry.run_id)

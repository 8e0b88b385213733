"""Leaderboards of the runs in the store, and of other tools' predictions beside them."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textclf.base.errors import TextclfError
from textclf.comparison.boards import Board, Entry, Influences, rank
from textclf.tracking.location import DATABASE, chosen_uri, default_folder
from textclf.tracking.reading.local_history import LocalHistory
from textclf.tracking.reading.out_of_fold import read_influences, read_truth
from textclf.tracking.records import KEY

if TYPE_CHECKING:
    from textclf.data.tables.table import RawTable
    from textclf.tracking.reading.history import History

_SAME_RESULT = KEY, "data_digest", "folds_digest", "code_digest"
TrialsByName = dict[str | None, list[Entry]]


def boards_of(
    names: Sequence[str], metric: str | None, predictions: Sequence[str | RawTable] = ()
) -> tuple[list[Board], int]:
    """Rank these runs, sweeps or experiments; with no names, the latest experiment.

    Also returns how many of their trials could not be ranked. `predictions` are other tools'.
    """
    with _found(names) as (history, named):
        entries = {entry.run_id: entry for trials in named.values() for entry in trials}
        outside = dict(
            _outside_entry(history, list(entries.values()), p, metric) for p in predictions
        )

        def influences_of(entry: Entry) -> Influences | None:
            if entry in outside:
                return outside[entry]
            with history.out_of_fold(entry.run_id) as path:
                return read_influences(path) if path else None

        boards = rank([*outside, *entries.values()], metric, influences_of)
    if not boards:
        raise TextclfError("None of these runs is finished and has that cross-validation score.")
    settings = {_setting_of(standing.entry) for board in boards for standing in board.standings}
    ranked = {entry.run_id for entry in entries.values() if _setting_of(entry) in settings}
    for name, trials in named.items():
        if not ranked & {entry.run_id for entry in trials}:
            raise TextclfError(
                f"{name} has no finished run with that cross-validation score, so it cannot be "
                "ranked. Leave it out to compare the others."
            )
    return boards, len(entries) - len(ranked)


@contextmanager
def _found(names: Sequence[str]) -> Iterator[tuple[History | LocalHistory, TrialsByName]]:
    """Each name's trials. Only experiments of the default store are read without MLflow."""
    wanted: list[str | None] = [*names] or [None]
    local, named = LocalHistory(default_folder()), {}
    if chosen_uri() is None and (default_folder() / DATABASE).is_file():
        with suppress(sqlite3.Error):  # MLflow will name the cause
            named = {name: _without_repeats(local.trials_in(name)) for name in wanted}
    if named and all(
        found and local.holds_artifacts_of(found[0].run_id) for found in named.values()
    ):
        yield local, named
        return
    from textclf.tracking.reading.history import explained_errors, open_history

    with explained_errors():
        history = open_history()
        yield history, {name: _trials_of(history, name) for name in wanted}


def _trials_of(history: History, name: str | None) -> list[Entry]:
    if name and re.fullmatch("[0-9a-f]{6,32}", name) and not history.has_experiment(name):
        return history.trials_of(name)
    return _without_repeats(history.trials_in(name))


def _without_repeats(trials: list[Entry]) -> list[Entry]:
    """Of runs that repeat each other, the latest."""
    return list(
        {tuple(trial.tags[tag] for tag in _SAME_RESULT): trial for trial in trials}.values()
    )


def _setting_of(entry: Entry) -> str:
    return entry.tags.get("seedless_key", entry.run_id)


def _outside_entry(
    history: History | LocalHistory, entries: list[Entry], given: str | RawTable, metric: str | None
) -> tuple[Entry, Influences]:
    """Predictions for the training rows, scored on the folds of the runs."""
    from textclf.data.predictions import read_predictions  # imports the readers and the kernels
    from textclf.data.tables.table import named_character
    from textclf.evaluation.outside import LABEL_METRICS, scores_by_fold

    name = given if isinstance(given, str) else given.source
    scored = [entry for entry in entries if "cv/accuracy" in entry.metrics]
    if len({entry.tags["folds_digest"] for entry in scored}) != 1:
        raise TextclfError(f"To rank {name}, name cross-validated runs that share data and folds.")
    run = scored[-1]
    if (metric or run.tags["metric"]) not in LABEL_METRICS:
        raise TextclfError(f"{name} has labels only. Rank by {' or '.join(LABEL_METRICS)}.")
    with history.out_of_fold(run.run_id) as path:
        if path is None:
            raise TextclfError(f"Run {run.run_id} stored no predictions to match {name} to.")
        ours, (truth, multilabel, folds) = read_influences(path), read_truth(path)
    separator = run.params.get("dataset.label_separator", "null")
    predicted = read_predictions(
        given,
        ours.row_numbers,
        truth,
        multilabel,
        None if separator == "null" else named_character(separator),
    )
    values, influences = scores_by_fold(truth, predicted, folds)
    metrics = {f"cv/{name}": value for name, value in values.items()}
    tags = {tag: run.tags[tag] for tag in ("data", "metric", "folds_digest")}
    entry = Entry(f"file:{name}", name, {"model": Path(name).name}, metrics, tags)
    return entry, replace(ours, by_metric=influences)

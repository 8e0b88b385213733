"""Reads an experiment's trials straight from the default store's database.

MLflow takes two seconds to import and open it, and its client several more for 2,000 runs.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from textclf.comparison.boards import Entry
from textclf.tracking.location import DATABASE
from textclf.tracking.records import KIND, OUT_OF_FOLD, TRIAL

_LIVE_RUNS = """
    FROM runs JOIN tags USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE tags.key = ? AND runs.lifecycle_stage = 'active'
    AND experiments.lifecycle_stage = 'active'"""


class LocalHistory:
    """Has the methods of `History` that a leaderboard of an experiment needs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def trials_in(self, experiment: str | None) -> list[Entry]:
        """The finished trials, oldest first; by default of the latest experiment. Perhaps none."""
        with closing(sqlite3.connect(self._folder / DATABASE, timeout=30)) as database:
            if experiment is None:
                latest = f"SELECT experiments.name {_LIVE_RUNS} ORDER BY end_time DESC LIMIT 1"
                (experiment,) = database.execute(latest, [KIND]).fetchone() or [None]
            database.execute(
                f"CREATE TEMP TABLE trials AS SELECT run_uuid, runs.name, start_time {_LIVE_RUNS} "
                "AND tags.value = ? AND status = 'FINISHED' AND experiments.name = ?",
                [KIND, TRIAL, experiment],
            )
            params, tags = _by_run(database, "params"), _by_run(database, "tags")
            metrics = _by_run(database, "latest_metrics", "iif(is_nan, 'nan', value)")
            runs = database.execute("SELECT run_uuid, name FROM trials ORDER BY start_time")
            return [
                Entry(run, name, params[run], _floats(metrics[run]), tags[run])
                for run, name in runs
            ]

    @contextmanager
    def out_of_fold(self, run_id: str) -> Iterator[Path | None]:
        """The file of the run's out-of-fold predictions; None if it stored none."""
        path = self._folder / "artifacts" / run_id / "artifacts" / OUT_OF_FOLD
        yield path if path.is_file() else None

    def holds_artifacts_of(self, run_id: str) -> bool:
        """An experiment that another program made may keep them elsewhere."""
        return (self._folder / "artifacts" / run_id).is_dir()


def _by_run(database: sqlite3.Connection, table: str, value: str = "value") -> dict[str, Any]:
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    query = f"SELECT run_uuid, key, {value} FROM trials JOIN {table} USING (run_uuid)"
    for run, key, cell in database.execute(query):
        values[run][key] = cell
    return values


def _floats(values: dict[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in values.items()}

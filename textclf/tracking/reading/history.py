"""Reads runs back from MLflow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from itertools import batched
from pathlib import Path
from typing import Any

from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from textclf.base.errors import TextclfError, suggest
from textclf.base.files import scratch_folder
from textclf.comparison.boards import Entry, Influences
from textclf.tracking.connection import Connection
from textclf.tracking.errors import explain, status_of
from textclf.tracking.location import chosen_uri, default_folder
from textclf.tracking.reading.out_of_fold import read_influences
from textclf.tracking.records import CANDIDATE, KIND, OUT_OF_FOLD, PARENT, TRIAL

_FULL_ID, _SHORTEST_ID = 32, 6
_EXPERIMENTS_A_SEARCH = 100  # hosted servers take no more


def to_entry(run: Run) -> Entry:
    """An MLflow run as a leaderboard's entry."""
    return Entry(
        run.info.run_id, run.info.run_name, run.data.params, run.data.metrics, run.data.tags
    )


class History:
    """Finds and reads the runs of a store."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.client = connection, connection.client

    def search(self, experiments: Sequence[str], condition: str = "") -> list[Run]:
        """Oldest first."""
        runs = []
        for some in batched(experiments, _EXPERIMENTS_A_SEARCH, strict=False):
            runs += _all_pages(partial(self.client.search_runs, list(some), condition))
        return sorted(runs, key=lambda run: -run.info.start_time)[::-1]

    def experiments(self) -> dict[str, str]:
        """Ids by name."""
        found = _all_pages(self.client.search_experiments)
        return {experiment.name: experiment.experiment_id for experiment in found}

    def has_experiment(self, name: str) -> bool:
        found = self.client.get_experiment_by_name(name)
        return found is not None and found.lifecycle_stage == "active"

    def experiment_id(self, name: str | None) -> str:
        """With no name, of the experiment that has the latest textclf run."""
        if name is None:
            return self._latest_experiment()
        found = self.client.get_experiment_by_name(name)
        if found is None or found.lifecycle_stage != "active":
            raise TextclfError(
                f"There is no experiment {name!r}. {suggest(name, self.experiments())}"
            )
        return str(found.experiment_id)

    def _latest_experiment(self) -> str:
        ours, latest = f"tags.`{KIND}` != ''", list[Run]()
        search = partial(self.client.search_runs, max_results=1, order_by=["end_time DESC"])
        for some in batched(self.experiments().values(), _EXPERIMENTS_A_SEARCH, strict=False):
            latest += search(list(some), ours)
        if not latest:
            raise TextclfError("This MLflow store has no textclf runs yet. Train first.")
        return str(max(latest, key=lambda run: run.info.end_time or 0).info.experiment_id)

    def trials_in(self, experiment: str | None) -> list[Entry]:
        """The finished trials, oldest first; by default of the latest experiment."""
        return _trials(self.search([self.experiment_id(experiment)]))

    def trials_of(self, run_id: str) -> list[Entry]:
        """The run if it is a trial, and its children. A run that gives none is refused."""
        run = self.find(run_id)
        children = self.search([run.info.experiment_id], f"tags.`{PARENT}` = '{run.info.run_id}'")
        trials = _trials([*children, run], CANDIDATE)
        if trials:
            return trials
        if KIND not in run.data.tags:
            reason = "was not logged by textclf, so its folds and predictions are not known"
        elif run.info.status != "FINISHED":
            reason = f"is {run.info.status}, with no finished trial"
        else:
            reason = "has no trial that ran on every fold"
        raise TextclfError(f"Run {run_id} {reason}. Leave it out to compare the others.")

    def find(self, run_id: str) -> Run:
        """By its id, or the start of it as the leaderboard shows."""
        found = []
        if len(run_id) == _FULL_ID:
            try:
                found = [self.client.get_run(run_id)]
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        elif len(run_id) >= _SHORTEST_ID and run_id.isalnum():
            runs = self.search(list(self.experiments().values()))
            found = [run for run in runs if run.info.run_id.startswith(run_id)]
        if len(found) != 1:
            problem = "Several runs' ids start with" if found else "No run has the id"
            raise TextclfError(f"{problem} {run_id}. `textclf compare` lists the runs.")
        return found[0]

    def influences(self, run_id: str) -> Influences | None:
        """What the run's out-of-fold rows add to its scores; None if it stored none."""
        with self.out_of_fold(run_id) as path:
            return read_influences(path) if path else None

    @contextmanager
    def out_of_fold(self, run_id: str) -> Iterator[Path | None]:
        """The file of the run's out-of-fold predictions; None if it stored none."""
        with scratch_folder() as folder:
            try:
                path = Path(self.client.download_artifacts(run_id, OUT_OF_FOLD, str(folder)))
            except (MlflowException, OSError) as error:
                # MLflow calls any failed download a missing file, even one that was refused.
                if OUT_OF_FOLD in [entry.path for entry in self.client.list_artifacts(run_id)]:
                    raise TextclfError(
                        f"Run {run_id} has {OUT_OF_FOLD}, and the store does not hand it over. "
                        "Check that you are signed in (401), and may read its artifacts (403)."
                    ) from error
                path = None
            yield path

    def curves(self, run_id: str, names: Sequence[str]) -> dict[str, list[float]]:
        histories = {name: self.client.get_metric_history(run_id, name) for name in names}
        return {
            name: [point.value for point in sorted(points, key=lambda point: point.step)]
            for name, points in histories.items()
        }


def open_history() -> History:
    """The chosen store, for reading."""
    return History(Connection.open(chosen_uri(), default_folder(), create=False))


@contextmanager
def explained_errors() -> Iterator[None]:
    """Around any reading of the store."""
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        raise explain(error, "read") from None  # the cause may quote the password


@contextmanager
def if_permitted() -> Iterator[None]:
    """Around tidying that this user may have no right to do."""
    try:
        yield
    except MlflowException as error:
        if status_of(error) != HTTPStatus.FORBIDDEN:
            raise


def _all_pages(search: Callable[..., Any]) -> list[Any]:
    found, token = [], None
    while True:
        page = search(page_token=token)
        found += page
        if not (token := page.token):
            return found


def _trials(runs: list[Run], *other_kinds: str) -> list[Entry]:
    return [
        to_entry(run)
        for run in runs
        if run.info.status == "FINISHED" and run.data.tags.get(KIND) in (TRIAL, *other_kinds)
    ]

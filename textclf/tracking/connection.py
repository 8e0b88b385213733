"""An MLflow client on the chosen store."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from textclf.base.errors import TextclfError
from textclf.tracking import local_store
from textclf.tracking.location import DATABASE, is_server, without_secrets

# MLflow's own settings would retry a server that is down for four minutes.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
_FIRST_ANSWER_SECONDS = 4


@dataclass(frozen=True)
class Connection:
    client: MlflowClient
    uri: str
    folder: Path | None  # of the default store

    @classmethod
    def open(cls, uri: str | None, folder: Path, create: bool) -> "Connection":
        for name in "mlflow", "alembic":
            logging.getLogger(name).setLevel(logging.WARNING)
        for name, value in _PATIENCE.items():
            os.environ.setdefault(name, value)
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        if uri is not None:
            if is_server(uri):
                _check_server(uri)
            return cls(MlflowClient(uri), uri, None)
        if not (create or (folder / DATABASE).exists()):
            raise TextclfError(
                f"There are no runs in {folder}. Train first, go to the folder where you "
                "trained, or set MLFLOW_TRACKING_URI."
            )
        with local_store.lock(folder):
            uri = local_store.prepare(folder)
        return cls(MlflowClient(uri, uri), uri, folder)

    def experiment_id(self, name: str) -> str:
        """Made if there is none."""
        guard: AbstractContextManager[Any] = (
            local_store.lock(self.folder) if self.folder else nullcontext()
        )
        with guard:
            found = self.client.get_experiment_by_name(name)
            if found is not None and found.lifecycle_stage == "active":
                return str(found.experiment_id)
            if found is not None:
                self._free_name(found.experiment_id, name)
            location = (self.folder / "artifacts").as_uri() if self.folder else None
            try:
                return self.client.create_experiment(name, location)
            except MlflowException:
                # On a shared server, another process may have made it just now.
                if (found := self.client.get_experiment_by_name(name)) is None:
                    raise
                return str(found.experiment_id)

    def _free_name(self, experiment_id: str, name: str) -> None:
        """A deleted experiment blocks its name, and only an active one can be renamed."""
        self.client.restore_experiment(experiment_id)
        self.client.rename_experiment(experiment_id, f"{name} (deleted, {experiment_id})")
        self.client.delete_experiment(experiment_id)


def _check_server(uri: str) -> None:
    import requests

    try:
        requests.head(f"{uri.rstrip('/')}/health", timeout=_FIRST_ANSWER_SECONDS)
    except requests.exceptions.SSLError:
        pass  # it answers; certificates are for MLflow's own settings to judge
    except requests.RequestException as error:
        raise TextclfError(
            f"The MLflow server at {without_secrets(uri)} does not answer "
            f"({type(error).__name__}). "
            "Start it, or unset MLFLOW_TRACKING_URI to log to ./mlruns."
        ) from error

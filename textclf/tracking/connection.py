"""An MLflow client on the chosen store."""

import logging
import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from textclf.base.errors import TextclfError
from textclf.tracking import local_store
from textclf.tracking.location import DATABASE, is_server
from textclf.tracking.reachability import WatchedClient, check_server


@dataclass(frozen=True)
class Connection:
    """An MLflow client, with the store that it points at."""

    client: MlflowClient
    uri: str
    folder: Path | None  # of the default store

    @classmethod
    def open(cls, uri: str | None, folder: Path, create: bool) -> Connection:
        for name in "mlflow", "alembic":
            logging.getLogger(name).setLevel(logging.WARNING)
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        if uri is not None and is_server(uri):
            check_server(uri)
            return cls(cast(MlflowClient, WatchedClient(MlflowClient(uri), uri)), uri, None)
        if uri is not None:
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
        with local_store.lock(self.folder) if self.folder else nullcontext():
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

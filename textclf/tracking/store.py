"""Writes runs to MLflow."""

import getpass
import json
import platform
import re
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    Metric,
    Param,
    RunTag,
)
from mlflow.exceptions import MlflowException

from textclf import __version__
from textclf.base.cache import cache_folder, made_private
from textclf.base.errors import TextclfError
from textclf.base.files import scratch_folder
from textclf.comparison.boards import Entry
from textclf.tracking.artifacts import write_artifacts
from textclf.tracking.connection import Connection
from textclf.tracking.errors import status_of
from textclf.tracking.local_store import link_folder
from textclf.tracking.location import Destination, shown_uri
from textclf.tracking.owner import HEARTBEAT_SECONDS, Owner
from textclf.tracking.packaging.mlflow_model import package_model
from textclf.tracking.reading.history import History, if_permitted, to_entry
from textclf.tracking.records import (
    HEARTBEAT,
    KEY,
    KIND,
    MODEL_NAME,
    OWNER,
    PARENT,
    SWEEP,
    TRIAL,
    DataInput,
    ModelCard,
    RunRecord,
)
from textclf.tracking.view import run_link

_LIBRARIES = "numpy", "scipy", "numba", "scikit-learn", "mlflow", "hydra-core"
_LONGEST_VALUE = 5000
_NOT_IN_A_MODELS_NAME = re.compile(r"""[/:.%"']""")
_MAIN_SCORE = re.compile("(cv|test)/(accuracy|f1_macro|auroc|mae|r2)")


class Store(History):
    """Writes runs to one experiment, and ends those that a killed process left open."""

    def __init__(self, destination: Destination) -> None:
        uri, folder = destination.uri, destination.folder
        _check_experiment_name(destination)
        super().__init__(Connection.open(uri, folder, create=True))
        if destination.experiment is None:
            self.experiment = self.client.get_experiment(
                destination.experiment_id or ""
            ).experiment_id
        else:
            self.experiment = self.connection.experiment_id(destination.experiment)
        if uri is not None:
            self._check_can_log()
        owners = folder / ".owners" if uri is None else made_private(cache_folder() / "owners")
        self._owner = Owner(owners)
        self._running: set[str] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()
        self._end_orphans()

    def warm_up(self) -> None:
        """Import what a report needs, while the driver is still fitting."""
        from textclf.reporting.render.html import template

        template()

    def named_experiment(self) -> tuple[str, str]:
        """The id and the name of the experiment that runs go to."""
        return self.experiment, self.client.get_experiment(self.experiment).name

    def start(self, name: str, began: float, tags: dict[str, str], parent: str | None) -> str:
        tags = self._environment | self._owner.tags | tags | ({PARENT: parent} if parent else {})
        run = self.client.create_run(self.experiment, int(1000 * began), tags, name[:250])
        self._running.add(run.info.run_id)
        return str(run.info.run_id)

    def log(self, run_id: str, record: RunRecord) -> None:
        now = int(1000 * time.time())
        metrics = [Metric(key, float(value), now, 0) for key, value in record.metrics.items()]
        for key, values in record.curves.items():
            metrics += [Metric(key, float(value), now, step) for step, value in enumerate(values)]
        params = [Param(key, value[:_LONGEST_VALUE]) for key, value in record.params.items()]
        tags = [RunTag(key, value[:_LONGEST_VALUE]) for key, value in record.tags.items()]
        if metrics or params or tags:
            self.client.log_batch(run_id, metrics, params, tags, synchronous=True)
        if record.data is not None:
            self.client.log_inputs(run_id, [_dataset_input(record.data)])
        if record.texts or record.tables or record.page:
            with scratch_folder() as folder:
                write_artifacts(record, folder)
                self.client.log_artifacts(run_id, str(folder))

    def log_model(self, run_id: str, saved: Path, card: ModelCard) -> None:
        """Log it under the run's name, with the run's settings and main scores."""
        run = self.client.get_run(run_id)
        name = _NOT_IN_A_MODELS_NAME.sub("_", run.info.run_name)
        model = self.client.create_logged_model(
            self.experiment, name, run_id, params=run.data.params
        )
        with scratch_folder() as folder:
            package_model(saved, card, folder / MODEL_NAME, run_id, model.model_id)
            self.client.log_model_artifacts(model.model_id, str(folder / MODEL_NAME))
            # runs:/ID/model finds only a model of that very name, or this folder.
            wanted = f"{run.info.artifact_uri}/{MODEL_NAME}"
            if not (self.connection.folder and link_folder(model.artifact_location, wanted)):
                self.client.log_artifacts(run_id, str(folder / MODEL_NAME), MODEL_NAME)
        self.client.finalize_logged_model(model.model_id, "READY")
        self.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
        # The very points that the run has, so that it does not get a second one of each.
        keys = [key for key in run.data.metrics if _MAIN_SCORE.fullmatch(key)]
        points = [self.client.get_metric_history(run_id, key)[-1] for key in keys]
        scores = [Metric(p.key, p.value, p.timestamp, p.step, model.model_id) for p in points]
        self.client.log_batch(run_id, scores, synchronous=True)

    def has_model(self, run_id: str) -> bool:
        outputs = self.client.get_run(run_id).outputs
        return bool(outputs and outputs.model_outputs)

    def end(self, run_id: str, status: str, seconds: float | None = None) -> None:
        """`seconds` is the duration to show, if the run was not at work all the time."""
        ended = None
        if seconds is not None:
            ended = self.client.get_run(run_id).info.start_time + int(1000 * seconds)
        self.client.set_terminated(run_id, status, ended)
        self._running.discard(run_id)

    def link(self, run_id: str) -> str | None:
        return run_link(self.connection.uri, self.experiment, run_id)

    def resume(self, key: str, most_trials: int | None) -> tuple[Entry, list[Entry]] | None:
        """Reopen the latest sweep with this key. Returns it, with its finished trials."""
        found = self.search(
            [self.experiment], f"tags.`{KIND}` = '{SWEEP}' and tags.`{KEY}` = '{key}'"
        )
        # One that another live process is running is left to it.
        idle = [run for run in found if run.info.status != "RUNNING"]
        # A smaller search must not put its result in the place of a larger one's.
        if most_trials is not None:
            idle = [run for run in idle if run.data.metrics.get("sweep/trials", 0) <= most_trials]
        if not idle:
            return None
        parent = idle[-1].info.run_id
        self.log(parent, RunRecord(tags=self._owner.tags))
        self.client.update_run(parent, "RUNNING")
        self._running.add(parent)
        return to_entry(idle[-1]), self.finished_children(parent)

    def finished_children(self, parent: str) -> list[Entry]:
        """Those that failed or were killed are run again, and deleted if that is allowed."""
        children = self.search([self.experiment], f"tags.`{PARENT}` = '{parent}'")
        for child in children:
            if child.info.status in ("FAILED", "KILLED"):
                with if_permitted():
                    self.client.delete_run(child.info.run_id)
        return [to_entry(child) for child in children if child.info.status == "FINISHED"]

    def settings_tried(
        self, folds_digest: str, settings: Sequence[tuple[str, str]]
    ) -> list[tuple[str, str]]:
        on_folds = f"tags.folds_digest = '{folds_digest}' and tags.`{KIND}` = '{TRIAL}'"
        search = partial(self.client.search_runs, [self.experiment], max_results=1)
        return [
            (key, value)
            for key, value in settings
            if search(f"{on_folds} and params.`{key}` = '{value}'")
        ]

    def close(self, status: str = "KILLED") -> None:
        self._closed.set()
        try:
            for run_id in list(self._running):
                self.end(run_id, status)
        finally:
            self._owner.release(has_open_runs=bool(self._running))

    def _check_can_log(self) -> None:
        """Before any training: that this user may write, and that the store can hold a model."""
        self.client.set_experiment_tag(self.experiment, "textclf.version", __version__)
        try:
            self.client.search_logged_models([self.experiment], max_results=1)
        except (MlflowException, NotImplementedError) as error:
            if status_of(error) in (401, 403, 429):
                raise
            raise TextclfError(
                f"The MLflow store at {shown_uri(self.connection.uri)} has no logged-model API, "
                "so it cannot hold a model. textclf needs an MLflow server of 3.0 or later. "
                "Upgrade it, or unset MLFLOW_TRACKING_URI to log to ./mlruns."
            ) from error

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS):
            for run_id in list(self._running):
                with suppress(Exception):  # the calls that log will report a failing store
                    self.client.set_tag(run_id, HEARTBEAT, self._owner.tags[HEARTBEAT])

    def _end_orphans(self) -> None:
        """A process that was killed outright could not end its own runs."""
        running = self.search([self.experiment], "attributes.status = 'RUNNING'")
        orphans = [run for run in running if self._owner.is_abandoned(run.data.tags)]
        with if_permitted():
            for run in orphans:
                self.client.set_terminated(run.info.run_id, "KILLED")
            for run in orphans:
                self._owner.forget(run.data.tags[OWNER])

    @cached_property
    def _environment(self) -> dict[str, str]:
        tags = {f"version.{name}": version(name) for name in _LIBRARIES}
        tags |= {"version.textclf": __version__, "version.python": platform.python_version()}
        tags |= {"mlflow.source.name": "textclf", "mlflow.source.type": "LOCAL"}
        with suppress(OSError, KeyError):
            tags["mlflow.user"] = getpass.getuser()
        with suppress(OSError, subprocess.SubprocessError):
            commit = subprocess.run(
                ["git", "rev-parse", "HEAD"], capture_output=True, check=True, text=True
            )
            tags["mlflow.source.git.commit"] = commit.stdout.strip()
        return tags


def _check_experiment_name(destination: Destination) -> None:
    name = destination.experiment
    if (destination.uri or "").startswith("databricks") and name and not name.startswith("/"):
        raise TextclfError(
            f"Databricks names an experiment by its path, and {name} is none. Set "
            f"tracking.experiment, such as /Shared/{name}."
        )


def _dataset_input(data: DataInput) -> DatasetInput:
    source, profile = json.dumps({"uri": data.source}), json.dumps(data.profile)
    dataset = Dataset(data.name, data.digest, "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])

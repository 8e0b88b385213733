"""Writes runs to MLflow."""

import getpass
import json
import platform
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import psutil
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    Metric,
    Param,
    RunTag,
)

from textclf import __version__
from textclf.evaluation.comparison import Entry
from textclf.tracking.artifacts import write_artifacts
from textclf.tracking.connection import Connection
from textclf.tracking.history import History, to_entry
from textclf.tracking.mlflow_model import package_model
from textclf.tracking.records import (
    KEY,
    KIND,
    MODEL_NAME,
    OWNER,
    PARENT,
    SWEEP,
    DataInput,
    ModelCard,
    Record,
)
from textclf.tracking.view import run_link

_LIBRARIES = "numpy", "scipy", "numba", "scikit-learn", "mlflow", "hydra-core"
_LONGEST_VALUE = 5000


class Store(History):
    def __init__(self, uri: str | None, folder: Path, experiment: str, driver: int) -> None:
        """`driver` is the id of the process whose runs these are."""
        super().__init__(Connection.open(uri, folder, create=True))
        self.experiment = self.connection.experiment_id(experiment)
        self.driver = driver
        self._running: set[str] = set()
        self._end_orphans()

    def warm_up(self) -> None:
        """Import what a report needs, while the driver is still fitting."""
        from textclf.reporting.html import template

        template()

    def start(self, name: str, began: float, tags: dict[str, str], parent: str | None) -> str:
        tags = self._environment | tags | ({PARENT: parent} if parent else {})
        run = self.client.create_run(self.experiment, int(1000 * began), tags, name[:250])
        self._running.add(run.info.run_id)
        return str(run.info.run_id)

    def log(self, run_id: str, record: Record) -> None:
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
            with tempfile.TemporaryDirectory() as folder:
                write_artifacts(record, Path(folder))
                self.client.log_artifacts(run_id, folder)

    def log_model(self, run_id: str, saved: Path, card: ModelCard) -> None:
        model = self.client.create_logged_model(self.experiment, MODEL_NAME, run_id)
        with tempfile.TemporaryDirectory() as folder:
            package_model(saved, card, Path(folder) / MODEL_NAME, run_id, model.model_id)
            self.client.log_model_artifacts(model.model_id, str(Path(folder) / MODEL_NAME))
        self.client.finalize_logged_model(model.model_id, "READY")
        self.client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])

    def has_model(self, run_id: str) -> bool:
        outputs = self.client.get_run(run_id).outputs
        return bool(outputs and outputs.model_outputs)

    def end(self, run_id: str, status: str) -> None:
        self.client.set_terminated(run_id, status)
        self._running.discard(run_id)

    def link(self, run_id: str) -> str | None:
        return run_link(self.connection.uri, self.experiment, run_id)

    def resume(self, key: str, most_trials: int | None) -> tuple[str, list[Entry]] | None:
        """The latest sweep with this key and its finished trials. Its other trials are deleted."""
        found = self.search(
            [self.experiment], f"tags.`{KIND}` = '{SWEEP}' and tags.`{KEY}` = '{key}'"
        )
        # One that another live process is running is left to it.
        idle = [
            run
            for run in found
            if run.info.status != "RUNNING" or run.data.tags[OWNER] == self._owner
        ]
        # A smaller search must not put its result in the place of a larger one's.
        if most_trials is not None:
            idle = [run for run in idle if run.data.metrics.get("sweep/trials", 0) <= most_trials]
        if not idle:
            return None
        parent = idle[-1].info.run_id
        self.client.update_run(parent, "RUNNING")
        self.client.set_tag(parent, OWNER, self._owner)
        self._running.add(parent)
        return parent, self.finished_children(parent)

    def finished_children(self, parent: str) -> list[Entry]:
        children = self.search([self.experiment], f"tags.`{PARENT}` = '{parent}'")
        for child in children:
            if child.info.status != "FINISHED":
                self.client.delete_run(child.info.run_id)
        return [to_entry(child) for child in children if child.info.status == "FINISHED"]

    def close(self, status: str = "KILLED") -> None:
        for run_id in list(self._running):
            self.end(run_id, status)

    def _end_orphans(self) -> None:
        """A process of this machine that was killed outright could not end its own runs."""
        for run in self.search([self.experiment], "attributes.status = 'RUNNING'"):
            host, _, process = run.data.tags.get(OWNER, "").partition(" ")
            if host == socket.gethostname() and process != _identify(int(process.split()[0])):
                self.client.set_terminated(run.info.run_id, "KILLED")

    @cached_property
    def _owner(self) -> str:
        return f"{socket.gethostname()} {_identify(self.driver)}"

    @cached_property
    def _environment(self) -> dict[str, str]:
        tags = {f"version.{name}": version(name) for name in _LIBRARIES}
        tags |= {"version.textclf": __version__, "version.python": platform.python_version()}
        tags |= {OWNER: self._owner, "mlflow.source.name": "textclf", "mlflow.source.type": "LOCAL"}
        with suppress(OSError, KeyError):
            tags["mlflow.user"] = getpass.getuser()
        with suppress(OSError, subprocess.SubprocessError):
            commit = subprocess.run(
                ["git", "rev-parse", "HEAD"], capture_output=True, check=True, text=True
            )
            tags["mlflow.source.git.commit"] = commit.stdout.strip()
        return tags


def _identify(pid: int) -> str:
    """A live process's id and start time, since ids are reused."""
    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return f"{pid} {process.create_time() - psutil.boot_time():.0f}"
    return ""


def _dataset_input(data: DataInput) -> DatasetInput:
    source, profile = json.dumps({"uri": data.source}), json.dumps(data.profile)
    dataset = Dataset(data.name, data.digest, "local", source, profile=profile)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])

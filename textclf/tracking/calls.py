"""What the driver can ask of the store.

Each is a plain function, so that it can be sent to the process that holds the store, and the
sender need not import MLflow.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textclf.evaluation.comparison import Entry, Influences
from textclf.tracking.records import ModelCard, RunRecord

if TYPE_CHECKING:
    from textclf.tracking.store import Store


def warm_up(store: Store) -> None:
    """Import what a report needs, while the driver is still fitting."""
    from textclf.reporting.html import template

    template()


def start(store: Store, name: str, began: float, tags: dict[str, str], parent: str | None) -> str:
    """Start a run, and return its id."""
    return store.start(name, began, tags, parent)


def log(store: Store, run_id: str, record: RunRecord) -> None:
    """Add params, metrics, tags and files to a run."""
    store.log(run_id, record)


def log_model(store: Store, run_id: str, saved: Path, card: ModelCard) -> None:
    """Log a saved model as the run's MLflow model."""
    store.log_model(run_id, saved, card)


def end(store: Store, run_id: str, status: str, seconds: float | None) -> None:
    """End a run with this status, and perhaps a duration other than the clock's."""
    store.end(run_id, status, seconds)


def close(store: Store, status: str) -> None:
    """End every run that is still open with this status."""
    store.close(status)


def has_model(store: Store, run_id: str) -> bool:
    """Whether the run has a logged model."""
    return store.has_model(run_id)


def link(store: Store, run_id: str) -> str | None:
    """The run's page, if the store is a server."""
    return store.link(run_id)


def experiment(store: Store) -> tuple[str, str]:
    """The id and the name of the experiment that runs go to."""
    return store.experiment, store.client.get_experiment(store.experiment).name


def resume(store: Store, key: str, most_trials: int | None) -> tuple[Entry, list[Entry]] | None:
    """Reopen the latest sweep with this key. Returns it and its finished trials."""
    return store.resume(key, most_trials)


def finished_children(store: Store, parent: str) -> list[Entry]:
    """A sweep's finished trials."""
    return store.finished_children(parent)


def influences(store: Store, run_id: str) -> Influences | None:
    """What each out-of-fold row adds to the run's scores."""
    return store.influences(run_id)


def curves(store: Store, run_id: str, names: Sequence[str]) -> dict[str, list[float]]:
    """The run's curves of these names."""
    return store.curves(run_id, names)


def settings_tried(
    store: Store, folds_digest: str, settings: Sequence[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Those of these settings that some trial on the same folds has."""
    return store.settings_tried(folds_digest, settings)

"""What is logged for a run, as plain data that can cross to another process."""

from dataclasses import dataclass, field
from typing import Any

from textclf.base.targets import Targets
from textclf.data.corpus import Layout
from textclf.reporting.page import Page
from textclf.tasks.base import Task

OUT_OF_FOLD = "out_of_fold.parquet"
MODEL_NAME = "model"
PARENT = "mlflow.parentRunId"
# Tags that textclf reads back.
KIND, KEY, OWNER, WINNER = "textclf.kind", "textclf.key", "textclf.owner", "textclf.winner"
HEARTBEAT, DATA_NAME = "textclf.heartbeat", "textclf.data"
SWEEP_NAME, OUTCOME, ADVICE = "textclf.sweep", "textclf.outcome", "textclf.advice"
SETTING = "setting/"  # before a setting that is also a metric, since only those get a log axis
DESCRIPTION, NAME = "mlflow.note.content", "mlflow.runName"
TRIAL, SWEEP, PRUNED, CANDIDATE = "trial", "sweep", "pruned", "candidate"
DRIFT = "drift"
_RESULT_TAGS = {"data", "rows", "metric", "stop_reason", "converged", "error", "candidates", PRUNED}
_RESULT_TAGS |= {"encoder"}
_RESULT_TAGS |= {"data_digest", "folds_digest", "code_digest", "seedless_key", "search_scores"}


def is_reserved(tag: str) -> bool:
    """Whether textclf or MLflow sets this tag."""
    return tag in _RESULT_TAGS or tag.startswith(("textclf.", "mlflow.", "version."))


@dataclass(frozen=True, eq=False)
class DataInput:
    """The data set that a run trained on."""

    name: str
    digest: str
    source: str
    profile: dict[str, int]


@dataclass(frozen=True, eq=False)
class Labels:
    """To be stored as each row's name, or its list of names."""

    labels: Targets
    names: tuple[str, ...]
    several: bool


@dataclass(frozen=True, eq=False)
class RunRecord:
    """Params, metrics, tags and files to add to a run."""

    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # by file name, as are `tables`
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    data: DataInput | None = None
    page: Page | None = None


@dataclass(frozen=True)
class ModelCard:
    """What MLflow must know of a saved model."""

    layout: Layout
    task: Task
    requirements: tuple[str, ...]  # beyond those of every model

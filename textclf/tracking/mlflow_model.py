"""A saved model as an MLflow model. It carries textclf's code, and needs no textclf installed."""

import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from textclf.base.errors import TextclfError
from textclf.base.provenance import PACKAGE
from textclf.tracking.history import History
from textclf.tracking.location import chosen_uri
from textclf.tracking.records import MODEL_NAME, WINNER, ModelCard

_REQUIREMENTS = "mlflow", "numpy", "scipy", "numba", "pandas", "pyarrow", "chardet"
_NOT_NEEDED = "__pycache__", "*.csv", "conf", "cli", "config", "driver", "experiment", "reporting"
# The column that pandas makes of a list or an unnamed Series. MLflow finds it only in first place.
_UNNAMED = 0


def package_model(saved: Path, card: ModelCard, path: Path, run_id: str, model_id: str) -> None:
    # Each column is optional, since MLflow would refuse a list where a named one is required.
    names = dict.fromkeys([_UNNAMED, *card.text_columns, "text"])
    inputs = Schema([ColSpec(DataType.string, name, required=False) for name in names])  # type: ignore[arg-type]
    label = Array(DataType.string) if card.multilabel else DataType.string
    outputs = Schema(
        [
            ColSpec(label, "prediction"),
            ColSpec(DataType.double, "confidence"),
            ColSpec(DataType.string, "flag"),
        ]
    )
    code = path.with_name(PACKAGE.name)
    shutil.copytree(
        PACKAGE, code, ignore=shutil.ignore_patterns(*_NOT_NEEDED), copy_function=shutil.copyfile
    )
    with warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            path,
            loader_module="textclf.inference.pyfunc",
            data_path=saved,
            code_paths=[code],
            mlflow_model=Model(run_id=run_id, model_id=model_id, model_uuid=model_id),
            signature=ModelSignature(inputs, outputs),
            pip_requirements=[
                f"{name}=={version(name)}" for name in _REQUIREMENTS + card.requirements
            ],
        )


def download_model(history: History, reference: str, folder: str) -> Path:
    """The saved model of a run id or an MLflow URI. A sweep stands for its winner."""
    if reference.startswith("runs:/") and reference.rstrip("/").count("/") == 1:
        reference = reference.removeprefix("runs:/").rstrip("/")
    if ":/" not in reference:
        run = history.find(reference)
        if WINNER in run.data.tags:
            run = history.find(run.data.tags[WINNER])
        if not (run.outputs and run.outputs.model_outputs):
            raise TextclfError(
                f"Run {reference} has no model. A sweep keeps only its winner's, unless "
                "tracking.save_all=true; the run's command.txt trains it again."
            )
        reference = f"models:/{run.outputs.model_outputs[-1].model_id}"
    try:
        with _as_default_store(history.connection.uri):
            return Path(mlflow.artifacts.download_artifacts(reference, dst_path=folder))
    except (mlflow.MlflowException, OSError) as error:
        raise TextclfError(
            f"MLflow has no model at {reference}: {error} (A run's is runs:/ID/{MODEL_NAME}.)"
        ) from error


@contextmanager
def _as_default_store(uri: str) -> Iterator[None]:
    """MLflow resolves a logged model in its global store, whichever store it is told to use."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    variable = chosen_uri()
    mlflow.set_tracking_uri(uri)  # which also sets the variable
    try:
        yield
    finally:
        mlflow.set_tracking_uri(None if before == variable else before)  # type: ignore[arg-type]
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update({"MLFLOW_TRACKING_URI": variable} if variable else {})

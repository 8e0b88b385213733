"""A saved model as an MLflow model. It carries textclf's code, and needs no textclf installed."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array

from textclf.base.errors import TextclfError
from textclf.base.provenance import PACKAGE, code_digest
from textclf.inference.pyfunc import PARAMS, input_names
from textclf.tracking.errors import status_of
from textclf.tracking.location import without_secrets
from textclf.tracking.reading.history import History
from textclf.tracking.records import MODEL_NAME, WINNER, ModelCard

REQUIREMENTS = (
    "mlflow",
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "pandas",
    "pyarrow",
    "chardet",
    "rich",
)
_SHIPPED = (
    "inference monitoring rules data features tasks calibration metrics outputs optim kernels base"
)


def package_model(saved: Path, card: ModelCard, path: Path, run_id: str, model_id: str) -> None:
    """Write a saved model to `path` as an MLflow model."""
    # Each column is optional, since MLflow would refuse a list where a named one is required.
    # Words are of any type, since pandas makes numbers of a blank column, which `string` refuses.
    types = {column.name: column.stored_as for column in card.layout.features}
    inputs = Schema(
        [
            ColSpec(types.get(name) or AnyType(), name, required=False)  # type: ignore[arg-type]
            for name in input_names(card.layout)
        ]
    )
    label = Array(DataType.string) if card.task.is_multilabel else DataType.string
    label = DataType.double if card.layout.order == "numeric" else label
    estimates = (
        {"expected": DataType.double, "low": label, "high": label} if card.layout.order else {}
    )
    outputs = Schema(
        [
            ColSpec(label, "prediction"),
            ColSpec(DataType.double, "confidence"),
            *(ColSpec(kind, name) for name, kind in estimates.items()),
            ColSpec(DataType.string, "flag"),
            ColSpec(DataType.double, "familiarity", required=False),
        ]
    )
    kinds = {str: "string", float: "double", int: "long"}
    params = ParamSchema([ParamSpec(name, kinds[type(v)], v) for name, v in PARAMS.items()])
    code = _copy_code(path.parent)
    with warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            path,
            loader_module=f"{code.name}.inference.pyfunc_loader",
            data_path=saved,
            code_paths=[code],
            mlflow_model=Model(run_id=run_id, model_id=model_id, model_uuid=model_id),
            uv_project_path=path.parent,  # has none; by default the current folder's is copied
            signature=ModelSignature(inputs, outputs, params),
            pip_requirements=[
                f"{name}=={version(name)}" for name in REQUIREMENTS + card.requirements
            ],
        )


def _copy_code(folder: Path) -> Path:
    """What predicting needs, under a name of its own.

    MLflow puts it first on the import path, where `textclf` would hide the installed package. So
    the imports in the copy are renamed too.
    """
    copy = folder / f"textclf_{code_digest()}"
    sources = [path for name in _SHIPPED.split() for path in (PACKAGE / name).rglob("*.py")]
    for source in PACKAGE / "__init__.py", *sources:
        target = copy / source.relative_to(PACKAGE)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(
            re.sub(rb"(?m)^( *from )textclf\b", rb"\1" + copy.name.encode(), source.read_bytes())
        )
    return copy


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
        if status_of(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise
        reason = without_secrets(str(error), history.connection.uri)
        raise TextclfError(
            f"MLflow has no model at {reference}: {reason} (A run's is runs:/ID/{MODEL_NAME}.)"
        ) from None


@contextmanager
def _as_default_store(uri: str) -> Iterator[None]:
    """MLflow resolves a logged model in its global store, whichever store it is told to use."""
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    variable = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)  # which also sets the variable
    try:
        yield
    finally:
        mlflow.set_tracking_uri(None if before == variable else before)  # type: ignore[arg-type]
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update({"MLFLOW_TRACKING_URI": variable} if variable else {})

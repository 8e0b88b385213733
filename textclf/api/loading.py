"""Opening a model, wherever it is."""

import re
from pathlib import Path

from textclf.base.errors import ModelError
from textclf.base.files import scratch_folder
from textclf.inference.format import saved
from textclf.inference.predictor import Predictor

_RUN_OR_URI = re.compile(r"[0-9a-f]{6,32}|[a-z][a-z0-9+-]+:/.+")


def load(model: str | Path) -> Predictor:
    """Open a model: a folder, a run id (a sweep's gives its winner), or an MLflow URI."""
    folder = Path(model).expanduser()
    if _RUN_OR_URI.fullmatch(str(model)) and not folder.is_dir():
        # Only these need MLflow, which takes a second to import.
        from textclf.tracking.packaging.mlflow_model import download_model
        from textclf.tracking.reading.history import explained_errors, open_history

        with scratch_folder() as scratch, explained_errors():
            return _load_folder(download_model(open_history(), str(model), str(scratch)))
    if not folder.exists():
        raise ModelError(f"There is no folder {folder}, and it is not a run id or an MLflow URI.")
    return _load_folder(folder)


def _load_folder(folder: Path) -> Predictor:
    inside_mlflow_model = folder / "data" / saved.FORMAT
    return Predictor.load(inside_mlflow_model if inside_mlflow_model.is_dir() else folder)

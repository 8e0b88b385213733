"""Where runs are stored. Nothing here imports MLflow."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

DATABASE = "mlflow.db"


@dataclass(frozen=True)
class Destination:
    """Where a plan's runs go. The experiment is known by its name, or else by its id."""

    uri: str | None  # None for the default store, which is in `folder`
    folder: Path
    experiment: str | None
    experiment_id: str | None = None
    parent: str | None = None  # the caller's active run


def destination_for(experiment: str | None) -> Destination:
    """The named experiment; by default the one that MLflow itself would log to, or else ours."""
    uri, folder, active = chosen_uri(), default_folder(), _active_run()
    if experiment is not None:
        return Destination(uri, folder, experiment)
    if active is not None:
        return Destination(uri, folder, None, active.info.experiment_id, active.info.run_id)
    # mlflow.set_experiment sets the id.
    if os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return Destination(uri, folder, None, os.environ["MLFLOW_EXPERIMENT_ID"])
    return Destination(uri, folder, os.environ.get("MLFLOW_EXPERIMENT_NAME") or "textclf")


def chosen_uri() -> str | None:
    """The store that MLFLOW_TRACKING_URI names, or that this program already logs to."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return os.environ["MLFLOW_TRACKING_URI"]
    mlflow = sys.modules.get("mlflow")
    has_experiment = "MLFLOW_EXPERIMENT_ID" in os.environ and hasattr(mlflow, "get_tracking_uri")
    if mlflow is not None and (has_experiment or _active_run() is not None):
        return str(mlflow.get_tracking_uri())
    return None


def _active_run() -> Any:
    """A program that has not imported MLflow has none."""
    active_run = getattr(sys.modules.get("mlflow"), "active_run", None)
    return active_run() if active_run else None


def default_folder() -> Path:
    """The folder of the default store."""
    return Path("mlruns").resolve()


def sqlite_uri(database: Path) -> str:
    """The URI of the database in a store's folder."""
    return f"sqlite:///{quote(database.as_posix(), safe='/:')}"


def is_server(uri: str | None) -> bool:
    """Whether the store is reached over HTTP."""
    return uri is not None and uri.startswith(("http://", "https://"))


def without_secrets(text: str, uri: str | None = None) -> str:
    """Without any URI's user and password. A library may quote a piece of those of `uri`."""
    credentials = (uri or "").partition("://")[2].rpartition("@")[0]
    password = "" if credentials.startswith("/") else credentials.partition(":")[2]
    if password:
        text = text.replace(f"{credentials}@", "")
    text = re.sub(r"://[^/\s]+@", "://", text)
    # A parser that stops at one of these characters takes the rest for a host, a port or a path.
    pieces = {password, unquote(password), *re.split(r"[@:/?#]", password)}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(piece)}(?![A-Za-z0-9])", "***", text)
    return text


def shown_uri(uri: str) -> str:
    """Without its user and password."""
    scheme, slashes, rest = uri.partition("://")
    has_password = ":" in rest.rpartition("@")[0] and not rest.startswith("/")
    return scheme + slashes + rest.rpartition("@")[2] if has_password else without_secrets(uri)

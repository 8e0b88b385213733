"""Where runs are stored. Nothing here imports MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import quote

DATABASE = "mlflow.db"


def chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def default_folder() -> Path:
    return Path("mlruns").resolve()


def sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/:')}"


def is_server(uri: str | None) -> bool:
    return uri is not None and uri.startswith(("http://", "https://"))


def without_secrets(text: str) -> str:
    return re.sub(r"://[^/@\s]+@", "://", text)

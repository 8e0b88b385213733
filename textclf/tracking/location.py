"""Where runs are stored. Nothing here imports MLflow."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

DATABASE = "mlflow.db"


def chosen_uri() -> str | None:
    """The store that MLFLOW_TRACKING_URI names, if any."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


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

"""Where the store lives: in this process, or in one beside it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol


class Host(Protocol):
    """Holds a `Store`, and makes calls on it."""

    def open(self, uri: str | None, folder: Path, experiment: str) -> None: ...

    def call(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """`call` is one of the functions in `calls.py`."""


class InProcess:
    """Holds the store in this process. MLflow is imported by the thread that opens it."""

    def open(self, uri: str | None, folder: Path, experiment: str) -> None:
        from textclf.tracking.store import Store

        self.store = Store(uri, folder, experiment)

    def call(self, call: Callable[..., Any], *arguments: Any) -> Any:
        return call(self.store, *arguments)

"""Where the store lives: in this process, or in one beside it."""

from collections.abc import Callable
from typing import Any, Protocol

from textclf.tracking.location import Destination


class Host(Protocol):
    """Holds a `Store`, and makes calls on it."""

    def open(self, destination: Destination) -> None: ...

    def call(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """`call` is one of the functions in `calls.py`."""


class InProcess:
    """Holds the store in this process. MLflow is imported by the thread that opens it."""

    def open(self, destination: Destination) -> None:
        from textclf.tracking.store import Store

        self.store = Store(destination)

    def call(self, call: Callable[..., Any], *arguments: Any) -> Any:
        return call(self.store, *arguments)

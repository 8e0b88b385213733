"""Logging that overlaps with training: calls to the store are queued, and made in order."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from textclf.tracking.errors import TrackingError, explain
from textclf.tracking.location import chosen_uri, default_folder

_BACKLOG = 32  # calls; each may hold a trial's predictions


class Host(Protocol):
    """Where the store lives."""

    def call(self, method: str, *arguments: Any) -> Any: ...


class InProcess:
    """Imports MLflow in the tracker's thread. The call "open" makes the store."""

    def __init__(self) -> None:
        self._store: Any = None

    def call(self, method: str, *arguments: Any) -> Any:
        from textclf.tracking.store import Store

        if method == "open":
            self._store = Store(*arguments)
            return None
        return getattr(self._store, method)(*arguments)


class Tracker:
    """Takes the names of `Store`'s methods. After one failure, every later call fails at once."""

    def __init__(self, host: Host, experiment: str) -> None:
        self.uri, self.folder = chosen_uri(), default_folder()
        self.failure: TrackingError | None = None
        self._host, self._thread = host, ThreadPoolExecutor(1, "textclf-tracker")
        self._room = threading.Semaphore(_BACKLOG)
        self._opened = self.send("open", self.uri, self.folder, experiment)

    def check_usable(self) -> None:
        """Raise now if runs cannot be logged. Opening the default store is not waited for."""
        nearest = self.folder if self.folder.exists() else self.folder.parent
        if self.uri is not None or not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            self._opened.result()

    def send(self, method: str, *arguments: Any) -> Future[Any]:
        """An argument may be the future of an earlier call."""
        self._room.acquire()
        return self._thread.submit(self._call, method, arguments)

    def ask(self, method: str, *arguments: Any) -> Any:
        return self.send(method, *arguments).result()

    def close(self, status: str) -> None:
        """Wait for the queue, and give `status` to every run that is still open."""
        self._thread.shutdown()
        if self._opened.exception() is None:
            try:
                self._host.call("close", "FAILED" if self.failure else status)
            except Exception as error:
                self.failure = self.failure or explain(error, "log to")

    def _call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            if self.failure is None:
                return self._host.call(
                    method, *(a.result() if isinstance(a, Future) else a for a in arguments)
                )
        except Exception as error:
            self.failure = explain(error, "log to")
        finally:
            self._room.release()
        raise self.failure

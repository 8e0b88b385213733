"""Logging that overlaps with training: calls to the store are queued, and made in order."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

from textclf.tracking.errors import TrackingError, explain
from textclf.tracking.location import Destination

_BACKLOG = 32  # calls; each may hold a trial's predictions


# The methods of `Store`. They are called by name, so that the driver need not import MLflow.
Call = Literal[
    "warm_up",
    "start",
    "log",
    "log_model",
    "end",
    "close",
    "has_model",
    "link",
    "named_experiment",
    "resume",
    "finished_children",
    "influences",
    "curves",
    "settings_tried",
]


class Host:
    """Holds a `Store` in this process. MLflow is imported by the thread that opens it."""

    def open(self, destination: Destination) -> None:
        from textclf.tracking.store import Store

        self.store = Store(destination)

    def call(self, call: Call, *arguments: Any) -> Any:
        return getattr(self.store, call)(*arguments)


class Tracker:
    """Queues calls to the store. After one failure, every later call fails."""

    def __init__(self, host: Host, destination: Destination) -> None:
        self.destination = destination
        self.failure: TrackingError | None = None
        self._host, self._thread = host, ThreadPoolExecutor(1, "textclf-tracker")
        self._room = threading.Semaphore(_BACKLOG)
        self._opened: Future[None] | None = None

    def check_usable(self) -> None:
        """Raise now if runs cannot be logged. The default store is neither waited for nor made."""
        folder = self.destination.folder
        nearest = folder if folder.exists() else folder.parent
        is_writable = nearest.is_dir() and os.access(nearest, os.W_OK)
        if (
            self.destination.uri is not None
            or self.destination.experiment is None
            or not is_writable
        ):
            self.open().result()
        elif folder.exists():
            self.open()

    def open(self) -> Future[None]:
        """Start opening the store, and make it if there is none. The first call does so too."""
        if self._opened is None:
            self._opened = self._queue(self._host.open, self.destination)
            self._queue(self._host.call, "warm_up")
        return self._opened

    def send(self, call: Call, *arguments: Any) -> Future[Any]:
        """Queue a call. An argument may be the future of an earlier one."""
        self.open()
        return self._queue(self._host.call, call, *arguments)

    def ask(self, call: Call, *arguments: Any) -> Any:
        """Queue a call, and wait for its answer."""
        return self.send(call, *arguments).result()

    def close(self, status: str) -> None:
        """Wait for the queue, and give `status` to every run that is still open."""
        self._thread.shutdown()
        if self._opened is not None and self._opened.exception() is None:
            try:
                self._host.call("close", "FAILED" if self.failure else status)
            except Exception as error:
                self.failure = self.failure or explain(error, "log to")

    def _queue(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self._room.acquire()
        return self._thread.submit(self._call, function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            if self.failure is None:
                return function(*(a.result() if isinstance(a, Future) else a for a in arguments))
        except Exception as error:
            self.failure = explain(error, "log to")
        finally:
            self._room.release()
        raise self.failure

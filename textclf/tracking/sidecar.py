"""The store in a process of its own.

Importing MLflow and drawing figures take over a second and hold the GIL; here they run beside
the training. The process also outlives a killed driver, and marks its runs KILLED.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.base.files import remove_abandoned
from textclf.tracking.errors import explain
from textclf.tracking.location import Destination
from textclf.tracking.tracker import Call, Host


class Sidecar(Host):
    """Holds the store in a second process. It imports at once, and opens none until asked."""

    def __init__(self) -> None:
        program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
        # Not multiprocessing, whose child shares our session and so prints an early Ctrl-C.
        self._process = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def open(self, destination: Destination) -> None:
        self._exchange(Host.open, destination)

    def call(self, call: Call, *arguments: Any) -> Any:
        return self._exchange(Host.call, call, *arguments)

    def _exchange(self, method: Callable[..., Any], *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((method, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            failure, answer = pickle.load(self._process.stdout)
        except (EOFError, OSError) as error:
            raise RuntimeError("the logging process ended") from error
        if failure is not None:
            raise failure
        return answer

    def __enter__(self) -> Sidecar:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()  # the tracker has waited for every call


def serve() -> None:
    """The second process: answer the driver's calls until its pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    gc.disable()  # imports make objects that live for ever
    import textclf.tracking.store  # noqa: F401

    host = Host()
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            method, arguments = pickle.load(requests)
            failure, answer = None, None
            try:
                answer = method(host, *arguments)
            except Exception as error:
                failure = explain(error, "log to")  # not every library's error can be unpickled
            pickle.dump((failure, answer), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
            if arguments[0] == "warm_up":
                gc.freeze()
                gc.enable()
    with suppress(Exception):
        host.store.close()
    remove_abandoned(Path(tempfile.gettempdir()))  # the driver's, if it was killed
    os._exit(0)

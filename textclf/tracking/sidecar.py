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
from contextlib import suppress
from pathlib import Path
from typing import Any

from textclf.base.files import remove_abandoned
from textclf.tracking.errors import explain


class Sidecar:
    """Starts importing at once, and touches no store until it is asked to."""

    def __init__(self) -> None:
        program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the driver, which then ends its runs in order
        )

    def call(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((method, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            failure, result = pickle.load(self._process.stdout)
        except (EOFError, OSError) as error:
            raise RuntimeError("the logging process ended") from error
        if failure is not None:
            raise failure
        return result

    def __enter__(self) -> "Sidecar":
        return self

    def __exit__(self, *error: object) -> None:
        self._process.kill()  # the tracker has waited for every call


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land among the replies
    gc.disable()
    import textclf.tracking.store  # noqa: F401
    from textclf.tracking.tracker import InProcess

    host = InProcess()
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            method, arguments = pickle.load(requests)
            try:
                reply: tuple[Exception | None, Any] = None, host.call(method, *arguments)
            except Exception as error:
                # Not every library's error can be unpickled.
                reply = explain(error, "log to"), None
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
            if method == "warm_up":
                gc.freeze()
                gc.enable()
    with suppress(Exception):
        host.call("close")
    remove_abandoned(Path(tempfile.gettempdir()))  # the driver's, if it was killed
    os._exit(0)

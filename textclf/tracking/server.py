"""The real MLflow server, lean, on loopback."""

import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from textclf.base.errors import TextclfError
from textclf.tracking import landing
from textclf.tracking.reachability import why_silent

HOST = "127.0.0.1"
_USUAL_PORT, _START_SECONDS = 5000, 120


def free_port(wanted: int | None) -> int:
    """A port that nothing is listening on."""
    for port in [_USUAL_PORT, 0] if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise TextclfError(
        f"Port {wanted} is in use or not allowed. Choose another, or leave out --port."
    )


@contextmanager
def serving(
    uri: str, port: int, experiment: str | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the server, and yield its process once it answers.

    Its landing page opens this `experiment`, or else the one with the latest run.
    """
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port)]
    # The URI may hold a password, which a command line would show to other users.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # MLflow starts uvicorn, which would import a user's email.py from the current folder.
    settings |= {"PYTHONSAFEPATH": "1", "UVICORN_APP_DIR": sysconfig.get_path("stdlib")}
    command += ["--app-name", landing.APP_NAME]
    settings[landing.EXPERIMENT_VARIABLE] = experiment or ""
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while why_silent(f"http://{HOST}:{port}", through_proxy=False):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise TextclfError(
                        "The MLflow server did not "
                        f"start:\n{log.read().decode(errors='replace')[-1500:]}"
                    )
                time.sleep(0.1)
            yield server
        finally:
            _stop(server)


def _stop(server: subprocess.Popen[bytes]) -> None:
    """With the workers that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(server.pid)
        family = [parent, *parent.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            process.kill()
    server.wait()

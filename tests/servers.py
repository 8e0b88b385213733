"""A real MLflow server with sign-in, and a proxy that injects faults. Both are on loopback."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import requests

from tests.helpers import wait_until
from textclf.tracking.reachability import why_silent
from textclf.tracking.server import HOST, free_port

ADMIN = "admin", "a-long-password@1"


@contextmanager
def server_with_sign_in(folder):
    """Its port."""
    port = free_port(0)
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///auth.db\n"
        f"admin_username = {ADMIN[0]}\nadmin_password = {ADMIN[1]}\nauth_cache_ttl_seconds = 600\n"
    )
    settings = {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "only-for-this-test",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_SERVER_ALLOWED_HOSTS": f"{HOST}:*",
    }
    options = f"--app-name basic-auth --workers 1 --host {HOST} --port {port}"
    command = [sys.executable, "-m", "mlflow", "server", *options.split()]
    with (folder / "server.log").open("w") as log:
        process = psutil.Popen(
            [*command, "--backend-store-uri", "sqlite:///server.db"],
            cwd=folder,
            env=os.environ | settings,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        wait_until(lambda: not why_silent(f"http://{HOST}:{port}", through_proxy=False))
        yield port
    finally:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def as_admin(port, path, **body):
    response = requests.post(f"http://{HOST}:{port}/api/{path}", json=body, auth=ADMIN)
    assert response.ok, response.text
    return response.json()


class Proxy(ThreadingHTTPServer):
    """`fault(path, body)` may wait, and may return a status to answer with."""

    def __init__(self, port):
        super().__init__((HOST, 0), _Forwarder)
        self.port, self.fault = port, lambda path, body: None
        self.address = f"{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, answer = self.server.fault(self.path, body), [], b""
        if status is None:
            connection = HTTPConnection(HOST, self.server.port)
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            status, headers, answer = response.status, response.getheaders(), response.read()
            connection.close()
        self.send_response(status)
        for name, value in headers:
            if name.lower() in ("content-type", "www-authenticate"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *arguments):
        pass


def busy_for(seconds, starting_at):
    """A fault: 429 for every request, from the first to a path with `starting_at`."""
    began = []

    def fault(path, body):
        if starting_at in path:
            began.append(time.monotonic())
        return 429 if began and time.monotonic() < began[0] + seconds else None

    return fault

"""Tells a server that is gone from one that is slow or busy.

MLflow retries any failure for about four minutes. That outlasts a rate limit, and is too long to
wait for a server that refuses every connection.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import requests

from textclf.base.errors import TextclfError
from textclf.tracking.location import shown_uri

_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 60
_LOOK_EVERY_SECONDS, _GONE_AFTER_SECONDS = 2, 20


def why_silent(uri: str, through_proxy: bool = True) -> str | None:
    """The kind of failure if the server gives no answer at all, and else None."""
    with requests.Session() as session:
        session.trust_env = through_proxy
        try:
            session.head(f"{uri.rstrip('/')}/health", timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS))
        except requests.exceptions.SSLError:
            return None  # it answers; certificates are for MLflow's own settings to judge
        except requests.RequestException as error:
            return type(error).__name__
    return None


def check_server(uri: str) -> None:
    """Fail within seconds, with the cause, if no MLflow server answers."""
    if failure := why_silent(uri):
        raise TextclfError(
            f"The MLflow server at {shown_uri(uri)} does not answer ({failure}). Start it, or "
            "unset MLFLOW_TRACKING_URI to log to ./mlruns."
        )


class WatchedClient:
    """An MLflow client whose calls are given up once their server has been gone for a while."""

    def __init__(self, client: Any, uri: str) -> None:
        self._client, self._uri = client, uri
        self._is_gone = False

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._client, name)
        return lambda *arguments, **options: self._watch(lambda: method(*arguments, **options))

    def _watch[Result](self, call: Callable[[], Result]) -> Result:
        if self._is_gone:
            check_server(self._uri)
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        last_seen = time.monotonic()
        while not wait([outcome], _LOOK_EVERY_SECONDS).done:
            if why_silent(self._uri) is None:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _GONE_AFTER_SECONDS:
                self._is_gone = True
                check_server(self._uri)
        return outcome.result()

"""The same jobs on a Dask cluster. Its machines need textclf installed, and no shared disk."""

import logging
import signal
import sys
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

from threadpoolctl import threadpool_limits

from textclf.base.errors import TextclfError, missing_extra
from textclf.base.jobs import Pending, Pool, cancellation
from textclf.base.machine import core_count
from textclf.base.provenance import code_digest
from textclf.experiment.executors import Executor

# Near its share of the memory, a local worker spills. It is never paused or killed for that.
_ONLY_SPILL = {f"distributed.worker.memory.{step}": False for step in ("pause", "terminate")}
_CONNECT_SECONDS, _WORKER_SECONDS = 15, 60


@dataclass(frozen=True)
class Dask(Executor):
    """executor=dask: jobs on a Dask cluster, local or at `address`."""

    address: str | None

    @contextmanager
    def open(self) -> Iterator[Pool]:
        try:
            import dask.config
            import distributed
        except ImportError:
            raise missing_extra("executor=dask", "dask") from None
        with ExitStack() as stack:
            target = self.address
            if target is None:
                with _ctrl_c_held_back(), dask.config.set(_ONLY_SPILL):
                    cluster = distributed.LocalCluster(
                        n_workers=self.workers or core_count(),
                        threads_per_worker=1,
                        host="127.0.0.1",
                        dashboard_address=None,
                        silence_logs=logging.ERROR,
                    )
                    target = stack.enter_context(cluster)
            try:
                patience = _CONNECT_SECONDS if self.address else _WORKER_SECONDS
                client = distributed.Client(target, timeout=patience, set_as_default=False)
                stack.callback(client.close)
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except (OSError, ValueError) as error:
                raise TextclfError(
                    f"No Dask scheduler with a worker answers at {self.address} ({error}). "
                    "Check executor.address, or leave it out to start a local cluster."
                ) from error
            _check_versions(client)
            if self.address is None:
                client.amm.stop()  # it would drop a worker's idle copy, to be fetched again
            pool = _Cluster(client)
            stack.callback(pool.interrupt)
            yield pool


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes that start meanwhile never get it. It is the driver's to handle, once they have."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # which would let the signal through again as it starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _check_versions(client: Any) -> None:
    digests = client.run(eval, _DIGEST_THERE, on_error="return")
    try:
        digests[client.scheduler.address] = client.run_on_scheduler(eval, _DIGEST_THERE)
    except ImportError:
        digests[client.scheduler.address] = None
    for machine, digest in digests.items():
        if digest != code_digest():
            raise TextclfError(f"Install this version of textclf for Dask at {machine}.")


# An expression, because a machine without textclf could not even receive one of its functions.
_DIGEST_THERE = "__import__('textclf.base.provenance').base.provenance.code_digest()"


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Hides a value from Dask, which would search an argument for other tasks."""

    value: Any

    def __call__(self) -> Any:
        return self.value


class _Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.size = sum(client.nthreads().values())
        self._round = uuid.uuid4().hex  # names the jobs that the next interrupt ends

    def send(self, value: Any) -> Any:
        """As a task, which the scheduler keeps and can run again.

        Scattered data is lost with its last holder, and Dask thins its copies down to one.
        """
        import dask.config

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            return self._client.submit(_Parcel(value), key=f"corpus-{uuid.uuid4().hex}")

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """No interrupt ends it, since later jobs may need its value."""
        return self._client.submit(_run, None, function, *arguments, pure=False)

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A worker spills what is past its memory limit, and Dask makes a lost value again."""
        return self.share(function, *arguments)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending:
        return _Job(self._client.submit(_attempt, self._round, function, *arguments, pure=False))

    def interrupt(self) -> None:
        """Dask's own `cancel` lets a job that has started run on."""
        ended, self._round = self._round, uuid.uuid4().hex
        with suppress(OSError):  # a cluster that is gone runs nothing
            self._client.run(_stop, ended, on_error="ignore")


@dataclass(frozen=True)
class _Job:
    future: Any

    def result(self, timeout: float | None = None) -> Any:
        """Dask would raise at a timeout of 0, even for a job that is done."""
        value = self.future.result(None if self.future.done() else timeout)
        if isinstance(value, TextclfError):
            raise value
        return value

    def cancel(self) -> None:
        self.future.cancel()


_STOPS: defaultdict[str, threading.Event] = defaultdict(threading.Event)  # on a worker, by round


def _stop(name: str) -> None:
    _STOPS[name].set()


def _attempt(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """An error that the driver will explain is returned, or the worker would print a traceback."""
    try:
        return _run(name, function, *arguments)
    except TextclfError as error:
        return error


def _run(name: str | None, function: Callable[..., Any], *arguments: Any) -> Any:
    cancellation.set(None if name is None else _STOPS[name])
    with threadpool_limits(1, "blas"):
        return function(*arguments)

"""Where jobs run. Kernels release the GIL, so threads use every core and share the data."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from textclf.base.files import scratch_folder
from textclf.base.jobs import InTurn, Pending, Pool, call_with_values, cancellation
from textclf.base.machine import core_count
from textclf.base.settings import Count, Settings
from textclf.sharded.spill import Spilled


@dataclass(frozen=True)
class Executor(Settings):
    """Settings that open a pool of workers."""

    section = "executor"

    workers: Count | None

    def open(self) -> AbstractContextManager[Pool]:
        raise NotImplementedError


@dataclass(frozen=True)
class Local(Executor):
    """executor=local: jobs on this machine's threads."""

    @contextmanager
    def open(self) -> Iterator[Pool]:
        pool = _Threads(self.workers or core_count())
        try:
            # The jobs already fill the cores, and one BLAS thread sums the same way everywhere.
            with _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
                yield pool
        finally:
            pool.interrupt()
            pool.threads.shutdown(wait=False, cancel_futures=True)
            pool.folders.close()


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Looking for them takes as long as a small fit, so it is done again only after an import."""
    return ThreadpoolController()


class _Threads(InTurn):
    def __init__(self, size: int) -> None:
        self.size, self.threads = size, ThreadPoolExecutor(size, "textclf")
        self._stop, self.folders = threading.Event(), ExitStack()

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Spilled:
        return Spilled(self._folder, self.submit, function, *arguments)

    @cached_property
    def _folder(self) -> Path:
        return self.folders.enter_context(scratch_folder())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending:
        return self.threads.submit(_run, self._stop, function, arguments)

    def interrupt(self) -> None:
        self._stop.set()
        self._stop = threading.Event()


def _run(stop: threading.Event, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    cancellation.set(stop)
    return call_with_values(function, arguments)

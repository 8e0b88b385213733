"""Work that is split into jobs: its workers, its clock, and how it is cancelled."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol


class Pending(Protocol):
    """A job that was submitted."""

    def result(self, timeout: float | None = None) -> Any: ...

    def cancel(self) -> Any: ...


class Pool(Protocol):
    """Workers that run jobs.

    What `send`, `share` and `keep` return stands for its value as an argument, while it is held.
    """

    @property
    def size(self) -> int: ...

    def send(self, value: Any) -> Any: ...

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """As `share`, for one of many large values, which may wait on disk."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending: ...

    def interrupt(self) -> None:
        """End the running fits at their next iteration."""


class Lazy:
    """A value that the first thread to need it computes. It is also a job that has not run."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._compute: Callable[[], Any] | None = partial(call_with_values, function, arguments)
        self._lock = threading.Lock()

    def result(self, timeout: float | None = None) -> Any:
        with self._lock:
            if self._compute is not None:
                self._value, self._compute = self._compute(), None  # frees the arguments
            return self._value

    def cancel(self) -> None:
        pass


def call_with_values(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call it with the value of each argument that is lazy."""
    return function(*(one.result() if isinstance(one, Lazy) else one for one in arguments))


class InTurn:
    """A pool with no workers: a job runs in the thread that asks for its result."""

    size = 1

    def send(self, value: Any) -> Any:
        return value

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return Lazy(function, *arguments)

    def keep(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return Lazy(function, *arguments)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending:
        return Lazy(function, *arguments)

    def interrupt(self) -> None:
        pass


def seconds_until(deadline: float | None) -> float | None:
    """A timeout, from a time on the clock of `time.monotonic`."""
    return None if deadline is None else max(deadline - time.monotonic(), 0)


def in_order(
    pool: Pool,
    function: Callable[..., Any],
    calls: Iterable[tuple[Any, ...]],
    deadline: float | None = None,
) -> Iterator[Any]:
    """The function's result for each tuple of arguments. Raises TimeoutError at the deadline.

    Only a few jobs wait at a time, since their results hold memory.
    """
    running: deque[Pending] = deque()
    try:
        for arguments in calls:
            running.append(pool.submit(_with_compiler_time, function, *arguments))
            if len(running) > 3 * pool.size:
                yield _awaited(running.popleft(), deadline)
        while running:
            yield _awaited(running.popleft(), deadline)
    finally:
        for job in running:
            job.cancel()


def _with_compiler_time(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    before = COMPILER.seconds
    return function(*arguments), COMPILER.seconds - before


def _awaited(job: Pending, deadline: float | None) -> Any:
    """The job's result. Waiting for its worker's compiler does not count as this thread's work."""
    before, began = COMPILER.seconds, time.perf_counter()
    result, compiling = job.result(seconds_until(deadline))
    COMPILER.seconds = before + min(compiling, time.perf_counter() - began)
    return result


# Set by whoever runs fits in a thread.
cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class CancelledError(Exception):
    """The fit's result is no longer wanted."""


def check_cancelled() -> None:
    """Long loops call this, so that Ctrl-C and a deadline do not wait for them."""
    event = cancellation.get()
    if event is not None and event.is_set():
        raise CancelledError


class _Compiler(threading.local):
    """How long each thread has spent compiling or loading kernels, or waiting for that."""

    seconds = 0.0


COMPILER = _Compiler()


def work_clock() -> float:
    """In seconds. It stands still for the compiler, or a sweep's first run would seem dearest."""
    return time.perf_counter() - COMPILER.seconds

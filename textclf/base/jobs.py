"""What work that is split into jobs may ask of its workers."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from textclf.base.clock import COMPILER


class Pending(Protocol):
    """A job that was submitted."""

    def result(self, timeout: float | None = None) -> Any: ...

    def cancel(self) -> Any: ...


class Pool(Protocol):
    """Workers that run jobs.

    What `send` and `share` return stands for its value as an argument, while it is held.
    """

    @property
    def size(self) -> int: ...

    def send(self, value: Any) -> Any: ...

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending: ...

    def interrupt(self) -> None:
        """End the running fits at their next iteration."""


class Deferred:
    """A job that runs in the thread that asks for its result. It is given the deadline."""

    def __init__(self, function: Callable[[float | None], Any]) -> None:
        self._function = function

    def result(self, timeout: float | None = None) -> Any:
        return self._function(None if timeout is None else time.monotonic() + timeout)

    def cancel(self) -> None:
        pass


class InTurn:
    """A pool with no workers, for work that is already inside a job."""

    size = 1

    def send(self, value: Any) -> Any:
        return value

    def share(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending:
        return Deferred(lambda deadline: function(*arguments))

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

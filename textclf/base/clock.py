"""The clock that fits are timed by.

It stands still for the compiler, so that the first run of a sweep does not seem the dearest.
"""

import threading
import time


class _Compiler(threading.local):
    """How long each thread has spent compiling or loading kernels, or waiting for that."""

    seconds = 0.0


COMPILER = _Compiler()


def work_clock() -> float:
    """In seconds."""
    return time.perf_counter() - COMPILER.seconds

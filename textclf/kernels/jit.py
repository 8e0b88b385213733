"""How kernels are compiled: cached on disk, and free of the GIL so that threads can share work."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from textclf.base.jobs import COMPILER

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}

# An unsigned index spares numba's check for a negative one, which matters in inner loops.
at: Callable[[Any], Any] = numba.uintp


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function with numba, cached on disk and free of the GIL."""
    try:
        return cast(Function, numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    except RuntimeError:
        # Neither the install nor the user's cache folder can be written.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel.

    Keep it in the kernel's file: the disk cache watches no other.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].__module__.startswith("textclf"):
            self.shown = True
            print("Compiling kernels: a few seconds, on first use only.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


class _CompilerTime(event.Listener, threading.local):  # type: ignore[misc]
    """Stops the work clock while a thread holds the compiler's lock, or waits for it."""

    depth = 0

    def on_start(self, locking: Any) -> None:
        COMPILER.seconds -= 0.0 if self.depth else time.perf_counter()
        self.depth += 1

    def on_end(self, locking: Any) -> None:
        self.depth -= 1
        COMPILER.seconds += 0.0 if self.depth else time.perf_counter()


event.register("numba:compile", _CompileNotice())
event.register("numba:compiler_lock", _CompilerTime())

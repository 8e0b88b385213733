"""Ctrl-C, SIGTERM and a closed terminal, wherever they land."""

import _thread
import signal
import sys
import threading
from typing import Any, NoReturn

_NAMES = "SIGINT", "SIGTERM", "SIGHUP"  # Windows lacks the last
_SIGNALS = [number for number in signal.Signals if number.name in _NAMES]
_AGAIN_AFTER_SECONDS = 0.02

received = False  # a library may turn the KeyboardInterrupt into an error of its own


def listen() -> None:
    """Turn Ctrl-C and the signals that end a process into KeyboardInterrupt."""
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _deliver_again


def stop_listening() -> None:
    """Let a signal end the process, since nothing is left to put in order."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


def _interrupt(number: int, frame: Any) -> NoReturn:
    global received
    received = True
    raise KeyboardInterrupt


def _deliver_again(unraisable: Any) -> None:
    """Python drops an exception in a callback or a finaliser, and numba's compiler has many."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(_AGAIN_AFTER_SECONDS, _thread.interrupt_main, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(unraisable)

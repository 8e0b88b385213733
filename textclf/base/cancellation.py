"""Ends a fit early, from another thread."""

import threading
from contextvars import ContextVar

# Set by whoever runs fits in a thread.
cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class CancelledError(Exception):
    """The fit's result is no longer wanted."""


def check_cancelled() -> None:
    """Long loops call this, so that Ctrl-C and a deadline do not wait for them."""
    event = cancellation.get()
    if event is not None and event.is_set():
        raise CancelledError

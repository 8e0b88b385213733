"""Values that wait on disk, for a machine that runs without Dask."""

import mmap
import pickle
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textclf.base.jobs import Lazy, Pending

_ALIGNMENT = 64


class Spilled(Lazy):
    """Its arrays are mapped from a file for each use, and take no memory between uses."""

    def __init__(
        self,
        folder: Path,
        submit: Callable[..., Pending],
        function: Callable[..., Any],
        *arguments: Any,
    ) -> None:
        self._path = folder / uuid.uuid4().hex
        self._written = submit(_write, self._path, function, *arguments)
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def result(self, timeout: float | None = None) -> Any:
        pickled, spans = self._written.result(timeout)
        with self._path.open("rb") as file:
            # A private copy, since numba would compile again for arrays that are read-only.
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(pickled, buffers=[mapped[span] for span in spans])


def _write(path: Path, function: Callable[..., Any], *arguments: Any) -> tuple[bytes, list[slice]]:
    buffers, spans = list[pickle.PickleBuffer](), []
    pickled = pickle.dumps(function(*arguments), 5, buffer_callback=buffers.append)
    with path.open("wb") as file:
        for buffer in buffers:
            spans.append(slice(start := file.tell(), start + file.write(buffer.raw())))
            file.write(bytes(-file.tell() % _ALIGNMENT))
        file.write(b"\0")  # an empty file cannot be mapped
    return pickled, spans

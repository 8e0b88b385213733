"""Where a command writes its data: a file, or standard output."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from textclf.base.cells import terminal_safe
from textclf.base.errors import SettingError
from textclf.base.files import output_file


@contextmanager
def data_output(path: Path | None, is_text: bool = True) -> Iterator[IO[bytes]]:
    """A file or a pipe gets the exact bytes. A terminal gets no code that it would obey."""
    with nullcontext(sys.stdout.buffer) if path is None else output_file(path) as out:
        if not out.isatty():
            yield out
        elif is_text:
            yield _Terminal(out)
        else:
            raise SettingError("That format cannot be shown in a terminal. Add -o FILE.")
        out.flush()


class _Terminal(io.BytesIO):
    """Takes whole lines."""

    def __init__(self, out: IO[bytes]) -> None:
        self._out = out

    def write(self, data: Any) -> int:
        return self._out.write(terminal_safe(str(data, "utf-8", "replace")).encode())

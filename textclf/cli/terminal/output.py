"""Printing, for the commands."""

import errno
import io
import shutil
import sys
from pathlib import Path
from typing import Any, TextIO

from textclf.base.cells import shell_quoted


class _Outliving(io.FileIO):
    """Drops what is written once its reader has gone, as after `| head`."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return len(data)


def message_stream(stream: TextIO, outlives_reader: bool) -> TextIO:
    """The stream, able to print any character, and so that printing cannot end the work."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if not outlives_reader or (sys.platform == "win32" and stream.isatty()):
        return stream
    raw = _Outliving(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )


def say(blocks: list[Any], indent: str = "") -> None:
    """Print sentences and tables."""
    from textclf.reporting.render.tables import blocks_to_text  # NumPy is not needed for --help

    if blocks:
        print(blocks_to_text(blocks, indent), flush=True)


def textclf_command() -> str:
    """How this user can call textclf, with or without its environment activated."""
    scripts = Path(sys.executable).parent
    found = shutil.which("textclf")
    if found and Path(found).parent == scripts:
        return "textclf"
    installed = shutil.which("textclf", path=scripts)
    program = Path(installed or sys.executable)
    shown = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program
    quoted = shell_quoted(str(shown))
    return quoted if installed else f"{quoted} -m textclf"

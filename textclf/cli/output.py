"""Printing, for the commands."""

import shutil
import sys
from pathlib import Path
from typing import Any

from textclf.base.cells import shell_quoted


def say(blocks: list[Any], indent: str = "") -> None:
    from textclf.reporting.tables import blocks_to_text  # NumPy is not needed for --help

    if blocks:
        print(blocks_to_text(blocks, indent), flush=True)


def textclf_command() -> str:
    """How this user can call textclf, with or without its environment activated."""
    scripts = Path(sys.executable).parent
    if (found := shutil.which("textclf")) and Path(found).parent == scripts:
        return "textclf"
    installed = shutil.which("textclf", path=scripts)
    program = Path(installed or sys.executable)
    shown = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program
    quoted = shell_quoted(str(shown))
    return quoted if installed else f"{quoted} -m textclf"

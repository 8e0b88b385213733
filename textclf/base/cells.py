"""Users' text, made safe for the place where it is shown."""

import math
import os
import re
import shlex
import subprocess
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)*|[.,]\d+)([eE][+-]?\d+)?%?")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_TERMINAL_CODE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)"
)


def csv_safe(cell: Any) -> Any:
    """Make a cell safe to open in a spreadsheet.

    With an apostrophe before text that a spreadsheet would run. Numbers stay as they are.
    """
    return f"'{cell}" if isinstance(cell, str) and _needs_apostrophe(cell) else cell


def from_csv_safe(cell: str) -> str:
    """The inverse of `csv_safe`."""
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell


def _needs_apostrophe(cell: str) -> bool:
    """Also if it has apostrophes before a formula already, or reading it back would lose one."""
    bare = cell.lstrip("'")
    return bool(_FORMULA.match(bare)) and not _NUMBER.fullmatch(bare)


def terminal_safe(text: str) -> str:
    """The text with its control characters spelt out, but for tabs and line ends."""
    return _TERMINAL_CODE.sub(lambda found: ascii(found[0])[1:-1], text)


def shell_quoted(argument: str) -> str:
    """The text as one argument of a shell command."""
    return subprocess.list2cmdline([argument]) if os.name == "nt" else shlex.quote(argument)


def one_line(text: str, limit: int | None = None) -> str:
    """The text without line breaks, or the control characters that a terminal would obey."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _CONTROL.sub(" ", text)


def natural_key(name: str) -> tuple[float, str, str]:
    """Sorts as people do: -1 before 2, and part 2 before part 10."""
    value = float(name) if _DECIMAL.fullmatch(name) else math.inf
    return value, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name

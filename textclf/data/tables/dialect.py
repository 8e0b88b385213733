"""A delimited file's separator and top row, scored from its first lines."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

from textclf.base.errors import SettingError
from textclf.data.tables.header import SEARCHED_ROWS, Rows, Top, find_top
from textclf.data.tables.table import ReadOptions, Wanted, named_character

HEAD_BYTES = 120_000  # under the csv module's limit on a cell
_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(rb"sep=(.)\r?\n")
_MOSTLY = 0.8


@dataclass(frozen=True)
class Dialect:
    """How a delimited file parts and quotes its cells."""

    separator: str
    quote: str
    top: Top
    needed: int  # a row may leave out the empty columns after this many
    regular: float  # the share of the first rows that have the top row's width
    spaced: bool  # most separators have a space after them, as punctuation has

    @property
    def is_table(self) -> bool:
        """Rather than plain lines, which may hold a separator or a column's name by chance."""
        has_columns = self.top.named or (self.top.width > 1 and not self.spaced)
        return self.regular > _MOSTLY and self.top.row == 0 and has_columns


def find_dialect(head: bytes, wanted: Wanted, options: ReadOptions) -> Dialect:
    """The separator under which the wanted names appear and the most rows have their width."""
    quote = '"' if options.quote is None else _one_character("quote", options.quote, options)
    sample = b"".join(head[:HEAD_BYTES].splitlines(keepends=True)[:SEARCHED_ROWS])
    text, candidates = sample.decode(errors="ignore"), _SEPARATORS
    if options.separator is not None:
        candidates = _one_character("separator", options.separator, options)
    elif hint := _EXCEL_HINT.match(head):
        candidates = hint[1].decode("ascii", "ignore") or candidates

    # One that the text lacks stands for all such.
    lacking = [separator for separator in candidates if separator not in text]
    candidates = "".join(separator for separator in candidates if separator not in lacking[1:])

    def merit(dialect: Dialect) -> tuple[bool, float, int]:
        top, regular = dialect.top, dialect.regular
        if top.width == 1 and not top.named:
            # Every file is regular under a separator that it does not hold.
            regular *= _MOSTLY if wanted.columns == (("text", 0),) else 0
        return top.named, regular, top.width

    def best_under(quote: str) -> Dialect:
        return max((_under(text, mark, quote, wanted, options) for mark in candidates), key=merit)

    dialect = best_under(quote)
    if wanted.names and not dialect.top.named and options.quote is None:
        # Only single quotes can make the names of a header such as 'text','label'.
        return max(dialect, best_under("'"), key=lambda found: found.top.named)
    return dialect


def split_cells(text: str, separator: str, quote: str, options: ReadOptions) -> Rows:
    """Split sample text into rows of cells."""
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    lines = io.StringIO(text, newline="")
    marks: Any = {"delimiter": separator, "quotechar": quote or None}
    escape = "\\" if options.escape == "backslash" else None
    return list(csv.reader(lines, **marks, escapechar=escape, quoting=quoting))


def _under(text: str, separator: str, quote: str, wanted: Wanted, options: ReadOptions) -> Dialect:
    rows = split_cells(text, separator, quote, options)
    top = find_top(rows, wanted, options)
    widths = [len(cells) for cells in rows[top.row :] if cells]
    filled = [place for place, cell in enumerate(rows[top.row] if rows else []) if cell.strip()]
    needed = min(max(filled, default=0) + 1 + top.has_row_names, top.width)
    regular = widths.count(top.width) / max(len(widths), 1)
    spaces = [cell.startswith(" ") for cells in rows for cell in cells[1:]]
    return Dialect(separator, quote, top, needed, regular, 2 * sum(spaces) > len(spaces))


def _one_character(option: str, value: str, options: ReadOptions) -> str:
    character = named_character(value)
    if not (character.isascii() and len(character) == 1) and (option, character) != ("quote", ""):
        raise SettingError(f"{options.spell(option, value)} must be one ASCII character, or tab.")
    return character

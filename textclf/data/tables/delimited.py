"""CSV and TSV. Arrow parses them; this module makes sure that no row is merged or lost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from textclf.base.arrays import Array, offsets_of
from textclf.base.cells import from_csv_safe
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.tables.columns import number_array, starting, text_array
from textclf.data.tables.dialect import HEAD_BYTES, find_dialect, split_cells
from textclf.data.tables.header import Top, split_header
from textclf.data.tables.source import check_row_size, end_of_last_line
from textclf.data.tables.table import Escape, RawTable, ReadOptions, Wanted, named_character

_APOSTROPHE = np.arange(256) == ord("'")
_QUOTES = {"double": '"', "single": "'", "none": ""}
_ESCAPES: list[Escape | None] = ["backslash", "none"]
Columns = tuple[pa.Array, ...]
_Parsed = tuple[Columns, Array, int]  # with the rows' numbers, and how many bytes they took


def read_delimited(
    blocks: Iterator[bytes], source: str, wanted: Wanted, options: ReadOptions
) -> Iterator[RawTable]:
    """Read a CSV or TSV file, in pieces of bounded size."""
    first = next(blocks)
    dialect = find_dialect(first, wanted, options)
    top = dialect.top
    parser = _Parser(source, options, dialect.separator, dialect.quote, top, dialect.needed)
    rest, names = b"", None
    for block, following in pairwise(chain([first], blocks, [None])):
        assert block is not None
        grid, rest = parser.parse(rest + block, last=following is None)
        check_row_size(len(rest), f"{source}, line {parser.lines_done + 1}")
        grid = replace(grid, columns=tuple(map(_without_apostrophes, grid.columns)))
        if names is None and not len(grid) and following is not None:
            continue
        if names is None:
            grid = split_header(grid, top, wanted, options)
            names, has_header = grid.names, grid.has_header
        yield replace(grid, names=names, has_header=has_header)


def _without_apostrophes(column: pa.Array) -> pa.Array:
    """Those that keep a spreadsheet from running a cell, as in our own output, are not text."""
    strings = Strings.from_arrow(column)
    rows = starting(strings, _APOSTROPHE)
    rows = rows[np.array([from_csv_safe(text) != text for text in strings.tolist(rows)], np.bool_)]
    if not len(rows):
        return column
    lengths = strings.lengths
    lengths[rows] -= 1
    return text_array(Strings(np.delete(strings.data, strings.offsets[rows]), offsets_of(lengths)))


class _MalformedError(Exception):
    """The `remedy` is said if no other settings read the file."""

    def __init__(self, position: int, problem: str, remedy: str = "Mend that line.") -> None:
        self.position, self.problem, self.remedy = position, problem, remedy


@dataclass
class _Parser:
    source: str
    options: ReadOptions
    separator: str
    quote: str
    top: Top
    needed: int  # a row may leave out the empty columns after this many
    rows_done: int = 0
    lines_done: int = 0
    notes: list[str] = field(default_factory=list)
    _spans_lines: bool = False  # in the latest parse, some cell did

    def parse(self, data: bytes, last: bool) -> tuple[RawTable, bytes]:
        """The whole rows of `data` from the top row on, and the bytes that are left."""
        try:
            columns, numbers, end = self._parse_settling_quotes(data, last)
        except _MalformedError as error:
            line = self.lines_done + _count_lines(data[: error.position]) + 1
            advice = self._what_would_work(data, last) or error.remedy
            raise DataError(f"{self.source}, line {line}: {error.problem} {advice}") from None
        self.rows_done = int(numbers[-1]) if len(numbers) else self.rows_done
        self.lines_done += 0 if last else _count_lines(data[:end])
        grid = RawTable(
            self.source, ("",) * len(columns), columns, numbers, notes=tuple(self.notes)
        )
        self.notes = []
        return grid.slice(int(np.searchsorted(numbers, self.top.row + 1))), data[end:]

    def _what_would_work(self, data: bytes, last: bool) -> str:
        """Advice on the quotes and escapes under which these rows are well formed, if any are."""
        given, found = self.options, []
        quotes: list[str | None] = [name for name, mark in _QUOTES.items() if mark.encode() in data]
        escapes = [given.escape] if given.escape or b"\\" not in data else _ESCAPES
        for quote in quotes if given.quote is None else [given.quote]:
            mark = self.quote if quote is None else named_character(quote)
            for escape in escapes if mark else [given.escape]:
                options = replace(given, quote=quote, escape=escape)
                if replace(self, options=options, quote=mark)._reads(data, last):
                    changed = [
                        n for n in ("quote", "escape") if getattr(options, n) != getattr(given, n)
                    ]
                    found.append(" ".join(given.spell(n, getattr(options, n)) for n in changed))
        found = list(filter(None, found))
        return f"Use {', or else '.join(found)}." if found else ""

    def _reads(self, data: bytes, last: bool) -> bool:
        try:
            *_, end = self._parse_as(data, last, self.quote)
        except _MalformedError:
            return False
        return not self.quote or self._well_formed(data[:end], self.quote) == end

    def _parse_settling_quotes(self, data: bytes, last: bool) -> _Parsed:
        """Quotes are plain characters in a file that is well formed only if they are."""
        quoted, undecided = self.quote, self.options.quote is None and not self.rows_done
        self._check_backslashes(data, last)
        try:
            result = self._parse_as(data, last, quoted)
        except _MalformedError:
            if not undecided or (plain := self._parse_or_none(data, last)) is None:
                raise
            self.quote = ""
            self.notes.append("Quotation marks were read as text, since they do not pair up.")
            return plain
        if undecided and self._spans_lines and self._parse_or_none(data, last):
            raise _MalformedError(
                self._first_multiline(data),
                "a quotation mark either opens a cell of several lines or is text, and the file "
                "reads well both ways.",
            )
        return result

    def _check_backslashes(self, data: bytes, last: bool) -> None:
        """Refuse a file that is well formed only if a backslash escapes a quotation mark."""
        if not self.quote or self.options.escape or f"\\{self.quote}".encode() not in data:
            return
        position = self._well_formed(data, self.quote)
        if position >= (len(data) if last else end_of_last_line(data)):
            return
        escaped = replace(self, options=replace(self.options, escape="backslash"))
        reached = escaped._well_formed(data, self.quote)
        # Before the last block, the end may fall inside a cell.
        if position < reached and (reached == len(data) or not last):
            raise _MalformedError(position, "a backslash stands before a quotation mark.")

    def _parse_or_none(self, data: bytes, last: bool) -> _Parsed | None:
        try:
            return self._parse_as(data, last, "")
        except _MalformedError:
            return None

    def _parse_as(self, data: bytes, last: bool, quote: str) -> _Parsed:
        end = len(data) if last else self._end_of_whole_rows(data, quote)
        try:
            columns, numbers = self._cells(data[:end], quote)
        except _MalformedError:
            self._check_quotes(data[:end], quote)
            raise
        # Arrow lets an unclosed quote swallow the rows after it, which leaves a cell of many lines.
        ended = int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == _line_end(data)[0]))
        self._spans_lines = (
            bool(quote) and ended + (not data[:end].endswith(_line_end(data))) > len(numbers) > 0
        )
        if last and self._spans_lines:
            self._check_quotes(data, quote)
        return columns, numbers, end

    def _cells(self, data: bytes, quote: str) -> tuple[Columns, Array]:
        width, mended, failures = self.top.width, {}, []
        lone_cells: dict[int, arrow_csv.InvalidRow] = {}

        def mend(row: arrow_csv.InvalidRow) -> str:
            if len(row.text) <= HEAD_BYTES:
                cells = next(iter(split_cells(row.text, self.separator, quote, self.options)), [])
                below_top = self.rows_done + row.number - 1 - self.top.row
                if below_top == 0 and self.top.has_row_names:
                    cells.insert(0, "")
                fits = below_top < 0 or self._only_padding_differs(cells)
                if not fits and len(cells) == 1:
                    lone_cells[row.number - 1] = row
                if fits or len(cells) == 1:
                    mended[row.number - 1] = (cells + [""] * width)[:width]
                    return "skip"
            failures.append(self._wrong_width(data, next(iter(lone_cells.values()), row)))
            return "error"

        names = [str(place) for place in range(width)]
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data or b"\n"),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 9
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=quote or False,
                    escape_char="\\" if self.options.escape == "backslash" else False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=mend,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
                ),
                memory_pool=pa.system_memory_pool(),  # Arrow's own keeps what is freed
            )
        except pa.ArrowInvalid as error:
            raise (failures[0] if failures else _MalformedError(0, str(error))) from None
        columns = tuple(_single(column) for column in table.columns)
        count = len(table) + len(mended) if data else 0
        if mended:
            columns = _with_rows(columns, mended)
        if lone_cells and not _are_notes(columns, min(lone_cells), mended):
            raise self._wrong_width(data, lone_cells[min(lone_cells)])
        return tuple(column[:count] for column in columns), np.arange(count) + self.rows_done + 1

    def _only_padding_differs(self, cells: list[str]) -> bool:
        blank = not "".join(cells).strip()
        return blank or (len(cells) >= self.needed and not "".join(cells[self.top.width :]).strip())

    def _wrong_width(self, data: bytes, row: arrow_csv.InvalidRow) -> _MalformedError:
        text = row.text.encode()
        ending = rb"(?![^\r\n])" if len(text) <= 2000 else b""
        found = re.search(
            re.escape(text[:2000]) + rb"(?<![^\r\n].{%d})" % len(text[:2000]) + ending,
            data,
            re.DOTALL,
        )
        return _MalformedError(
            found.start() if found else 0,
            f"the row has {row.actual_columns} cell{'' if row.actual_columns == 1 else 's'}, not "
            f"{row.expected_columns}, with {self.separator!r} as the separator: "
            f"{row.text[:60]!r}.",
            "Put quotes around a cell that holds the separator or a line break.",
        )

    def _quoted_pattern(self, quote: str) -> str:
        q, s = re.escape(quote), re.escape(self.separator)
        if self.options.escape == "backslash":
            return rf"{q}(?:[^{q}\\]++|\\[\s\S]|{q}{q})*+{q}(?![^{s}\r\n])"
        return rf"{q}[^{q}]*+(?:{q}{q}[^{q}]*+)*+{q}(?![^{s}\r\n])"

    def _cell_pattern(self, quote: str) -> bytes:
        q, s = re.escape(quote), re.escape(self.separator)
        return rf"(?:{self._quoted_pattern(quote)}|[^{q}{s}\r\n][^{s}\r\n]*+)".encode()

    def _well_formed(self, data: bytes, quote: str) -> int:
        """How many bytes at the start are whole cells and separators."""
        q, in_cell = re.escape(quote), rf"[^{re.escape(self.separator)}\r\n]"
        # From mark to mark, which is faster than by cell. Inside a cell, a mark is text.
        marked = rf"(?<!{in_cell}){self._quoted_pattern(quote)}|(?<={in_cell}){q}"
        matched = re.match(rf"[^{q}]*+(?:(?:{marked})[^{q}]*+)*+".encode(), data)
        assert matched is not None
        return matched.end()

    def _check_quotes(self, data: bytes, quote: str) -> None:
        if quote and (position := self._well_formed(data, quote)) < len(data):
            raise self._unclosed(position)

    def _unclosed(self, position: int) -> _MalformedError:
        return _MalformedError(
            position,
            "a cell opens with a quotation mark and does not end with one.",
            "Mend the cell.",
        )

    def _end_of_whole_rows(self, data: bytes, quote: str) -> int:
        end = end_of_last_line(data)
        while quote and (position := self._well_formed(data[:end], quote)) < end:
            # Either the block ends inside this cell, or the cell is broken.
            inside = data[position + 1 : end]
            if self.options.escape == "backslash":
                inside = re.sub(rb"\\.", b"", inside)
            if quote.encode() in inside.replace(2 * quote.encode(), b""):
                raise self._unclosed(position)
            end = end_of_last_line(data, position)
        return end

    def _first_multiline(self, data: bytes) -> int:
        cells = re.finditer(self._cell_pattern(self.quote), data)
        return next(cell.start() for cell in cells if _count_lines(cell[0]))


def _are_notes(columns: Columns, first: int, mended: dict[int, list[str]]) -> bool:
    """Whether the rows from `first` on are lines under the table, as reports have after a gap."""
    has_gap = first > 0 and not any(column[first - 1].as_py().strip() for column in columns)
    later = range(first, len(columns[0]))
    return has_gap and all(row in mended or not columns[-1][row].as_py() for row in later)


def _line_end(data: bytes) -> bytes:
    return b"\n" if b"\n" in data else b"\r"


def _count_lines(data: bytes) -> int:
    return data.count(_line_end(data))


def _single(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else text_array(Strings.from_arrow(column))


def _with_rows(columns: Columns, rows: dict[int, list[str]]) -> Columns:
    """With each of `rows` put back at its place."""
    inserted = np.zeros(len(columns[0]) + len(rows), np.bool_)
    inserted[list(rows)] = True
    order = number_array(np.argsort(np.argsort(inserted, kind="stable")))
    extra = (text_array(Strings.pack(cells)) for cells in zip(*rows.values(), strict=True))
    return tuple(pa.concat_arrays(pair).take(order) for pair in zip(columns, extra, strict=True))

"""A table as terminal text, CSV, JSON or Markdown."""

import csv
import io
import json
import re
from collections.abc import Sequence

from rich.cells import cell_len

from textclf.base.cells import csv_safe, one_line
from textclf.reporting.page import Block, Table, show

_TERMINAL_CELL = 90


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold numbers, and so are aligned to the right."""
    return [
        any(isinstance(row[place], int | float) for row in table.rows[:50])
        for place in range(len(table.header))
    ]


def to_text(table: Table, indent: str = "") -> str:
    """A table as aligned text. rich's tables take 1.5 s for 2,000 rows."""
    rows = [
        [one_line(show(cell), _TERMINAL_CELL) for cell in row]
        for row in [table.header, *table.rows[: table.shown]]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = numeric_columns(table)

    def padded(cell: str, width: int, right: bool) -> str:
        padding = " " * (width - cell_len(cell))
        return padding + cell if right else cell + padding

    lines = [
        indent + "  ".join(map(padded, row, widths, numeric, strict=True)).rstrip() for row in rows
    ]
    if hidden := len(table.rows) - (len(rows) - 1):
        lines.append(f"{indent}... and {hidden:,} more")
    return "\n".join(lines)


def blocks_to_text(blocks: list[Block], indent: str = "") -> str:
    """Sentences and tables as terminal text, without the figures."""
    return "\n".join(
        indent + one_line(block) if isinstance(block, str) else to_text(block, indent)
        for block in blocks
        if isinstance(block, str | Table)
    )


def to_csv(table: Table) -> str:
    """A table as CSV that is safe to open in a spreadsheet."""
    out = io.StringIO()
    rows = (
        [None if cell != cell else csv_safe(cell) for cell in row]
        for row in [table.header, *table.rows]
    )
    csv.writer(out).writerows(rows)
    return out.getvalue()


def to_json(table: Table) -> str:
    """A table as a JSON list of objects."""
    rows = ([None if cell != cell else cell for cell in row] for row in table.rows)
    records = [dict(zip(table.header, row, strict=True)) for row in rows]
    return json.dumps(records, indent=1, ensure_ascii=False) + "\n"


def to_markdown(table: Table) -> str:
    """A table as Markdown."""
    rule = ["---:" if numeric else "---" for numeric in numeric_columns(table)]
    header, *rows = (
        [markdown_text(show(cell)) for cell in row]
        for row in [table.header, *table.rows[: table.shown]]
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def markdown_text(text: str) -> str:
    """Text on one line, with whatever Markdown would obey escaped."""
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b", r"\\\g<0>", one_line(text))


def blocks_to_markdown(blocks: Sequence[Block]) -> str:
    """Sentences and tables as Markdown, without the figures."""
    return "\n\n".join(
        markdown_text(block) if isinstance(block, str) else to_markdown(block)
        for block in blocks
        if isinstance(block, str | Table)
    )


def without_empty_columns(table: Table) -> Table:
    """The rows that are shown, without the columns that are blank in all of them."""
    rows = table.rows[: table.shown]
    kept = [k for k in range(len(table.header)) if any(show(row[k]) for row in rows)]
    kept = [k for k in kept if table.header[k] not in table.in_file_only]
    return Table([table.header[k] for k in kept], [[row[k] for k in kept] for row in rows])

"""Keeps a small workbook from taking gigabytes, by a look at its XML before calamine reads it.

calamine holds a sheet as a full rectangle, with a copy of the text in each cell.
"""

import io
import re
import zipfile

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.data.tables.source import open_member, unpacked_limit

_MOST_XML_BYTES, _HARMLESS_TEXT_BYTES = 2_000_000_000, 100_000_000
_LONG_GAP = 1_000  # rows
_HARMLESS_CELLS, _MOST_EMPTINESS = 2_000_000, 50
_ROW = re.compile(rb'<(?:\w+:)?row [^>]*?\br="(\d+)"')
_REFERENCE = re.compile(rb'( r="[A-Z]*)(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d+)<')
# The one cell of the row that stands for a gap, before the number of rows in it.
GAP_MARK = "\ue000rows left out: "


def bounded_workbook(data: bytes, source: str) -> bytes:
    """The same workbook with a row of `GAP_MARK` for each long gap; or a refusal."""
    if not data.startswith(b"PK"):
        return data  # the old format has at most 65,536 rows of 256 cells
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limit = unpacked_limit(len(data), _MOST_XML_BYTES)
        _check_size(sum(member.file_size for member in archive.infolist()), limit, source)

        def read(name: str) -> bytes:
            with open_member(archive, name, source) as stream:
                return stream.read()

        names = archive.namelist()
        shared = b"".join(
            read(name) for name in names if name.lower().endswith("sharedstrings.xml")
        )
        text_sizes = np.array([len(item) for item in shared.split(b"si>")[1::2]] or [0])
        compacted = {}
        for name in filter(re.compile(r"(?i)xl/worksheets/[^/]*\.xml").fullmatch, names):
            sheet = read(name)
            _check_texts(sheet, text_sizes, max(limit, _HARMLESS_TEXT_BYTES), source)
            rows = sheet.count(b"row>")
            _check_width(sheet, rows, source)
            if _last_row(sheet) > rows + _LONG_GAP:
                compacted[name] = _without_gaps(sheet)
        if not compacted:
            return data
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as smaller:
            for name in names:
                smaller.writestr(name, compacted.get(name) or read(name))
        return out.getvalue()


def _check_size(size: int, limit: int, source: str) -> None:
    if size > limit:
        raise DataError(
            f"{source} unpacks to {size // 10**6:,} MB, which is past the limit of "
            f"{limit // 10**6:,} MB for a workbook of its size. Save it as CSV."
        )


def _check_texts(sheet: bytes, text_sizes: Array, limit: int, source: str) -> None:
    """A workbook stores a text once, however many cells have it."""
    if sheet.count(b't="s"') * int(text_sizes.max()) > limit:
        used = np.array(_SHARED_CELL.findall(sheet), np.bytes_).astype(np.int64)
        _check_size(int(text_sizes.take(used, mode="clip").sum()), limit, source)


def _check_width(sheet: bytes, rows: int, source: str) -> None:
    letters = max(set(_FAR_COLUMN.findall(sheet)), key=lambda name: (len(name), name), default=b"")
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    if width * rows > _HARMLESS_CELLS and width * rows > _MOST_EMPTINESS * sheet.count(b"c>"):
        raise DataError(
            f"{source} has a cell in column {letters.decode()}, far from the others, which makes "
            "its sheet too large to read. Delete that column, or save the table as CSV."
        )


def _last_row(sheet: bytes) -> int:
    found = _ROW.match(sheet, sheet.rfind(b"<", 0, sheet.rfind(b"row ")))
    return int(found[1]) if found else 0


def _without_gaps(sheet: bytes) -> bytes:
    rows = list(_ROW.finditer(sheet))
    ends = [row.start() for row in rows[1:]] + [len(sheet)]
    parts, previous, shift = [sheet[: rows[0].start()]], 0, 0
    for row, end in zip(rows, ends, strict=True):
        number, xml = int(row[1]), sheet[row.start() : end]
        if number - previous > _LONG_GAP:
            left_out = number - previous - 1
            cell = f'<c t="inlineStr"><is><t>{GAP_MARK}{left_out}</t></is></c>'
            parts.append(f'<row r="{previous + 1 - shift}">{cell}</row>'.encode())
            shift += left_out - 1
        parts.append(_moved_up(xml, shift) if shift else xml)
        previous = number
    return b"".join(parts)


def _moved_up(xml: bytes, rows: int) -> bytes:
    return _REFERENCE.sub(lambda found: b'%s%d"' % (found[1], int(found[2]) - rows), xml)

"""A file's bytes, decompressed, and within the limits on their size."""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from textclf.base.errors import DataError
from textclf.data.tables.table import MAX_CELL_BYTES

STDIN = "-"
MAX_ROW_BYTES = 2 * MAX_CELL_BYTES
MAX_DOCUMENT_BYTES = 500_000_000
_MOST_EXPANSION, _HARMLESS_BYTES = 100, 32_000_000
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
DAMAGE = EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError, pa.ArrowException


def open_bytes(path: Path) -> tuple[IO[bytes], str]:
    """Open a file, unpacking it if need be. Returns the stream and the content's extension."""
    if str(path) == STDIN:
        return sys.stdin.buffer, ""
    suffix = path.suffix.lower()
    if suffix in _DECOMPRESSORS:
        return _DECOMPRESSORS[suffix](path), Path(path.stem).suffix.lower()
    if suffix != ".zip":
        return path.open("rb"), suffix
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not Path(name).name.startswith(".")
        ]
        if len(names) != 1:
            raise DataError(
                f"{path} holds {len(names)} files. Unpack it, and name the one to read."
            )
        return open_member(archive, names[0], str(path)), Path(names[0]).suffix.lower()


def open_member(archive: zipfile.ZipFile, name: str, source: str) -> IO[bytes]:
    """Open a file in a zip archive."""
    try:
        return archive.open(name)
    except RuntimeError as error:  # which includes NotImplementedError
        why = "needs a password" if "password" in str(error) else "uses a rare compression method"
        raise DataError(f"{source} {why}. Unpack it, and name the file to read.") from error


def unpacked_limit(packed_bytes: int, most: int) -> int:
    """The size that a file which is read whole may unpack to. Real text shrinks about tenfold."""
    return min(max(_MOST_EXPANSION * packed_bytes, _HARMLESS_BYTES), most)


def check_document_size(path: Path) -> None:
    """Refuse a file that is too large to read whole, and keep none of it meanwhile."""
    if not path.is_file():
        return
    size = path.stat().st_size
    limit = unpacked_limit(size, MAX_DOCUMENT_BYTES)
    if path.suffix.lower() in (*_DECOMPRESSORS, ".zip"):
        size = 0
        with open_bytes(path)[0] as stream:
            while size <= limit and (block := stream.read(1 << 20)):
                size += len(block)
    if size > limit:
        raise DataError(
            f"{path} holds over {limit // 10**6:,} MB, which is past the limit for a file that is "
            f"read whole: {MAX_DOCUMENT_BYTES // 10**6} MB, and {_MOST_EXPANSION} times its "
            "compressed size. Save it as JSON Lines (.jsonl) or CSV, which are read in pieces."
        )


def whole_lines(blocks: Iterator[bytes], source: str) -> Iterator[list[bytes]]:
    """The lines of each block. Only a line feed or a carriage return ends one."""
    rest, done = b"", 0
    for block in blocks:
        data = rest + block
        end = end_of_last_line(data)
        lines, rest = data[:end].splitlines(), data[end:]
        done += len(lines)
        check_row_size(len(rest), f"{source}, line {done + 1}")
        if lines:
            yield lines
    if rest:
        yield rest.splitlines()


def end_of_last_line(data: bytes, stop: int | None = None) -> int:
    """The position after the last whole line.

    0 if there is none. A carriage return at the very end may be half of a line's end.
    """
    stop = len(data) if stop is None else stop
    return data.rfind(b"\n", 0, stop) + 1 or data.rfind(b"\r", 0, min(stop, len(data) - 1)) + 1


def check_row_size(size: int, where: str) -> None:
    """Refuse a row that is past the stated limit."""
    if size > MAX_ROW_BYTES:
        raise DataError(
            f"{where}: the row is past the limit of {MAX_CELL_BYTES // 10**6} MB a text and "
            f"{MAX_ROW_BYTES // 10**6} MB a row. Shorten it, or close its quotation mark."
        )

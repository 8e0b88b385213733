"""A file's bytes, decompressed, and its text as UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import chardet
import pyarrow as pa

from textclf.base.errors import DataError, SettingError
from textclf.data.tables.table import ReadOptions

STDIN = "-"
BLOCK_BYTES = 1 << 25
_DECODED_BYTES = 1 << 16  # at once: one wide character widens only this much text
# Among all that chardet knows, a Western file with few accents is often taken for a rare one.
_LIKELY_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"),
)
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(str(path), "zstd")),
}
DAMAGE = (EOFError, lzma.LZMAError, zipfile.BadZipFile, gzip.zlib.error, pa.ArrowException)  # type: ignore[attr-defined]


def open_bytes(path: Path) -> tuple[IO[bytes], str]:
    """The stream, and the extension of what it holds."""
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
        return archive.open(names[0]), Path(names[0]).suffix.lower()


def utf8_blocks(
    stream: IO[bytes], source: str, options: ReadOptions, notes: list[str]
) -> Iterator[bytes]:
    """The text in blocks that end anywhere, with no byte-order mark; at least one."""
    block = stream.read(BLOCK_BYTES)
    encoding = options.encoding or _detect(block, source, options)
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise SettingError(f"{options.spell('encoding', encoding)} is not an encoding.") from None
    if not (options.encoding or encoding.lower().startswith("utf")):
        notes.append(
            f"The text was read as {encoding}. If it looks wrong: "
            f"{options.spell('encoding', 'NAME')}."
        )
    is_utf8, lines = codecs.lookup(encoding).name == "utf-8", 0
    while True:
        following, recoded = stream.read(BLOCK_BYTES), []
        for start in range(0, max(len(block), 1), _DECODED_BYTES):
            end = start + _DECODED_BYTES
            try:
                text = decoder.decode(block[start:end], final=not following and end >= len(block))
            except UnicodeError as error:
                line = lines + block.count(b"\n", 0, start + getattr(error, "start", 0)) + 1
                raise DataError(
                    f"{source}, line {line}: the bytes are not valid {encoding}. "
                    f"Name the file's encoding, such as {options.spell('encoding', 'latin-1')}."
                ) from None
            recoded.append(b"" if is_utf8 else text.encode())
        yield (block if is_utf8 else b"".join(recoded)).removeprefix(
            b"" if lines else codecs.BOM_UTF8
        )
        if not following:
            return
        lines, block = lines + block.count(b"\n"), following


def _detect(block: bytes, source: str, options: ReadOptions) -> str:
    found = chardet.detect(block, max_bytes=BLOCK_BYTES, include_encodings=_LIKELY_ENCODINGS)
    # chardet takes ASCII with many control characters, such as colour codes, for binary.
    encoding = found["encoding"] or ("ascii" if block.isascii() and b"\0" not in block else None)
    if encoding is None:
        raise DataError(
            f"{source} is not a text file, or needs {options.spell('encoding', 'NAME')} or "
            f"{options.spell('format', 'NAME')}. In a folder of texts, move it out."
        )
    return encoding.replace("ascii", "utf-8")  # a later block may have more than ASCII


def whole_lines(blocks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """The lines of each block. Only a line feed or a carriage return ends one."""
    rest = b""
    for block in blocks:
        head, newline, rest = (rest + block).rpartition(b"\n")
        if newline:
            yield (head + newline).splitlines()
    if rest:
        yield rest.splitlines()

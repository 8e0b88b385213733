"""A file's text as UTF-8. chardet names its encoding."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import chardet

from textclf.base.errors import DataError, SettingError
from textclf.data.tables.table import ReadOptions

BLOCK_BYTES = 1 << 24
_DECODED_BYTES = 1 << 16  # at once: one wide character widens only this much text
_SAMPLED_LINES, _SAMPLED_BYTES, _CONTEXT = 200, 3_000, 4
_STRETCH = re.compile(rb".{1,30000}[^ \r\n]*", re.DOTALL)
_LINE = re.compile(rb"[^\r\n]{1,200}[^ \r\n]*")
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC


def utf8_blocks(
    stream: IO[bytes], source: str, options: ReadOptions, notes: list[str]
) -> Iterator[bytes]:
    """The text in blocks that end anywhere, with no byte-order mark; at least one."""
    encoding, decoder, lines = options.encoding, None, 0
    block, mark = stream.read(BLOCK_BYTES), codecs.BOM_UTF8
    while True:
        following = stream.read(BLOCK_BYTES)
        if encoding is None and (not block.isascii() or _is_wide(block)):
            encoding = _detect(block, source, options, notes)
        if encoding is not None:
            decoder = decoder or _decoder(encoding, options)
            try:
                block = _recode(block, decoder, encoding, is_last=not following)
            except _InvalidBytesError as error:
                line = lines + block.count(b"\n", 0, error.position) + 1
                raise DataError(
                    f"{source}, line {line}: the bytes are not valid {encoding}. Mend that line, "
                    f"or name the file's encoding, such as {options.spell('encoding', 'latin-1')}."
                ) from None
        yield block.removeprefix(mark)
        if not following:
            return
        lines, block, mark = lines + block.count(b"\n"), following, b""


class _InvalidBytesError(Exception):
    def __init__(self, position: int) -> None:
        self.position = position


def _decoder(encoding: str, options: ReadOptions) -> codecs.IncrementalDecoder:
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text, such as zlib
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise SettingError(f"{options.spell('encoding', encoding)} is not an encoding.") from None


def _recode(
    block: bytes, decoder: codecs.IncrementalDecoder, encoding: str, is_last: bool
) -> bytes:
    is_utf8, parts = codecs.lookup(encoding).name == "utf-8", []
    for start in range(0, len(block), _DECODED_BYTES):
        end = start + _DECODED_BYTES
        try:
            text = decoder.decode(block[start:end], final=is_last and end >= len(block))
        except UnicodeError as error:
            raise _InvalidBytesError(start + getattr(error, "start", 0)) from None
        if not is_utf8:
            parts.append(text.encode())
    return block if is_utf8 else b"".join(parts)


def _is_wide(block: bytes) -> bool:
    """UTF-16, UTF-32, or not text."""
    return b"\0" in block[:_SAMPLED_BYTES]


def _detect(block: bytes, source: str, options: ReadOptions, notes: list[str]) -> str:
    sample = block if _is_wide(block) else _telling_lines(block)
    encoding = chardet.detect(sample, encoding_era=_ERAS, prefer_superset=True)["encoding"]
    if encoding is None:
        raise DataError(
            f"{source} is not a text file, or needs {options.spell('encoding', 'NAME')} or "
            f"{options.spell('format', 'NAME')}. In a folder of texts, move it out."
        )
    if not encoding.lower().startswith("utf"):
        line = sample.splitlines()[0].decode(encoding, "replace")
        first = next((place for place, character in enumerate(line) if character > "~"), 0)
        notes.append(
            f"The text was read as {encoding}, as in {line[max(first - 30, 0) :][:80]!r}. If that "
            f"looks wrong: {options.spell('encoding', 'NAME')}."
        )
    return encoding


def _telling_lines(block: bytes) -> bytes:
    """What chardet is shown, since it scores only the start of its input.

    That is the lines which are not ASCII, and some that are, for their language. If most are valid
    UTF-8, it is only those: a damaged line must not make a code page of the file.
    """
    lines = list(islice(_lines_beyond_ascii(block), _SAMPLED_LINES))
    valid = [line for line in lines if line.decode(errors="ignore").encode() == line]
    if 2 * len(valid) > len(lines):
        return b"\n".join(valid).replace(b"\x1b", b"")  # colour codes would look binary
    telling = b"\n".join(lines)
    cut = telling.find(b"\n", _SAMPLED_BYTES) + 1 or len(telling)
    plain = b"\n".join(line for line in block[:_DECODED_BYTES].splitlines() if line.isascii())
    return b"\n".join([telling[:cut], plain[: _CONTEXT * cut], telling[cut:]])


def _lines_beyond_ascii(block: bytes) -> Iterator[bytes]:
    """A very long line, as JSON has, is cut at spaces."""
    for stretch in _STRETCH.finditer(block):
        if not stretch[0].isascii():
            yield from (line for line in _LINE.findall(stretch[0]) if not line.isascii())

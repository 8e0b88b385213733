"""A file's text as UTF-8. chardet names its encoding."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import chardet
from chardet import EncodingEra

from textclf.base.errors import DataError, SettingError
from textclf.data.tables.table import ReadOptions

BLOCK_BYTES = 1 << 24
_DECODED_BYTES = 1 << 16  # at once: one wide character widens only this much text
_SAMPLED_LINES = 200
_LINE = re.compile(rb"[^\r\n]{1,300}[^ \r\n]*")  # a long one, as JSON has, is cut at spaces
_ERAS = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC | EncodingEra.DOS
# English with curly apostrophes would be taken for Mac Latin-2.
_CANDIDATES: dict[str, Any] = {"encoding_era": _ERAS, "exclude_encodings": ["mac-latin2"]}


def utf8_blocks(
    stream: IO[bytes], source: str, options: ReadOptions, notes: list[str]
) -> Iterator[bytes]:
    """The text in blocks that end anywhere, with no byte-order mark; at least one."""
    encoding, decoder, lines = options.encoding, None, 0
    block, mark = stream.read(BLOCK_BYTES), codecs.BOM_UTF8
    while True:
        following = stream.read(BLOCK_BYTES)
        if encoding is None and (not block.isascii() or _is_wide(block)):
            encoding = _encoding_of(block, source, options, notes)
        if encoding is not None:
            decoder = decoder or _decoder(encoding, options)
            try:
                block = _recode(block, decoder, encoding, is_last=not following)
            except UnicodeDecodeError as error:
                line = lines + block.count(b"\n", 0, error.start) + 1
                raise DataError(
                    f"{source}, line {line}: the bytes are not valid {encoding}. Mend that line, "
                    f"or name the file's encoding, such as {options.spell('encoding', 'latin-1')}."
                ) from None
        yield block.removeprefix(mark)
        if not following:
            return
        lines, block, mark = lines + block.count(b"\n"), following, b""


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
            place = start + getattr(error, "start", 0)
            raise UnicodeDecodeError(encoding, block, place, place + 1, str(error)) from None
        if not is_utf8:
            parts.append(text.encode())
    return block if is_utf8 else b"".join(parts)


def _is_wide(block: bytes) -> bool:
    """UTF-16, UTF-32, or not text. A stray NUL does not count."""
    head = block[:_DECODED_BYTES]
    return head.count(0) > len(head) // 50 + 1


def _encoding_of(block: bytes, source: str, options: ReadOptions, notes: list[str]) -> str:
    """UTF-8 if it mostly is, so that a damaged line is named. Else what chardet says."""
    sample = block
    if not _is_wide(block):
        # chardet scores only the start of its input, and obeys any <meta charset> in it.
        lines = (line[0] for line in _LINE.finditer(block) if not line[0].isascii())
        sample = b"\n".join(islice(lines, _SAMPLED_LINES)).translate(None, b"<\0\x1b")
        text = sample.decode(errors="replace")
        if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
            return "utf-8"
    encoding = chardet.detect(sample, **_CANDIDATES, prefer_superset=True)["encoding"]
    if encoding is None:
        raise DataError(
            f"{source} is in no format that textclf reads: CSV, TSV, a workbook, JSON, JSON Lines, "
            "Parquet, fastText's lines, or a folder for each class. Save it as one of those. If it "
            f"is text, name its encoding: {options.spell('encoding', 'NAME')}."
        )
    if not encoding.lower().startswith("utf"):
        line = sample.splitlines()[0].decode(encoding, "replace")
        first = next((place for place, character in enumerate(line) if character > "~"), 0)
        notes.append(
            f"The text was read as {encoding}, as in {line[max(first - 30, 0) :][:80]!r}. If that "
            f"looks wrong: {options.spell('encoding', 'NAME')}."
        )
    return encoding

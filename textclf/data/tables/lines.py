"""Formats with no columns of their own: plain lines, fastText's lines, and a folder a class."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from textclf.base.arrays import offsets_of
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.mail import is_mail, subject_and_body
from textclf.data.tables.columns import number_array, text_array
from textclf.data.tables.decoding import utf8_blocks
from textclf.data.tables.source import MAX_ROW_BYTES, check_row_size, open_bytes, whole_lines
from textclf.data.tables.table import RawTable, ReadOptions

_NOTES_SHOWN = 5
FASTTEXT_LABEL = re.compile(
    rb"__label__(?<![^\s,]__label__)(\S*?)(?:,?(?!\S)|,(?=__label__))[ \t]*"
)


def read_lines(blocks: Iterator[bytes], source: str) -> Iterator[RawTable]:
    """Read a file with one text a line."""
    done = 0
    for lines in whole_lines(blocks, source):
        column = text_array(Strings.from_bytes(lines))
        yield RawTable(
            source, ("text",), (column,), np.arange(len(lines)) + done + 1, has_header=False
        )
        done += len(lines)


def read_fasttext(blocks: Iterator[bytes], source: str) -> Iterator[RawTable]:
    """Read a file in fastText's format.

    Each word that starts with __label__ is a label, wherever it stands. A comma may end it,
    and so may the next label.
    """
    done = 0
    for lines in whole_lines(blocks, source):
        parts = [FASTTEXT_LABEL.split(line) for line in lines]
        texts = Strings.from_bytes([b"".join(part[::2]).strip() for part in parts])
        # A line without a label has one empty label, as an empty cell has.
        labels = [b"__label__".join(part[1::2]).split(b"__label__") for part in parts]
        flat = text_array(Strings.from_bytes([label for of_row in labels for label in of_row]))
        offsets = number_array(offsets_of(np.array([len(of_row) for of_row in labels], np.int64)))
        columns = text_array(texts), pa.LargeListArray.from_arrays(offsets, flat)
        yield RawTable(source, ("text", "label"), columns, np.arange(len(lines)) + done + 1)
        done += len(lines)


def read_folder(folder: Path, options: ReadOptions, labelled: bool) -> RawTable:
    """Read a folder that has a subfolder for each class.

    Each file is a text, labelled by the folder that it is under. Hidden files are not data.
    """
    names = sorted(path.relative_to(folder) for path in _files_under(folder, ()))
    if not names:
        raise DataError(f"The folder {folder} has no files. It needs one folder for each class.")
    labels = [name.parts[0] if len(name.parts) > 1 else "" for name in names]
    if not any(labels) and labelled:
        raise DataError(
            f"{folder} holds files, such as {names[0]}, and no folders. It needs one folder for "
            "each class, with one text a file. If each file is a class with one text a line, put "
            "them in one table with a text and a label column; if each is a table, name that file."
        )
    if {"train", "test"} <= {label.lower() for label in labels}:
        raise DataError(
            f"{folder} holds a training and a test folder, not classes. "
            f"Name {folder / 'train'} as the path, and {folder / 'test'} as the test path."
        )
    texts, notes = (
        [],
        [
            f"{folder / name} is in no class's folder."
            for name in names
            if len(name.parts) == 1 and labelled
        ],
    )
    for name in names:
        with open_bytes(folder / name)[0] as stream:
            data = stream.read(MAX_ROW_BYTES + 1)
        check_row_size(len(data), str(folder / name))
        if is_mail(name, data):
            texts.append(subject_and_body(data))
        else:
            texts.append(
                b"".join(utf8_blocks(io.BytesIO(data), str(folder / name), options, notes))
            )
    files = Strings.from_bytes([name.as_posix().encode("utf-8", "replace") for name in names])
    columns = tuple(map(text_array, (Strings.from_bytes(texts), Strings.pack(labels), files)))
    return RawTable(
        str(folder),
        ("text", "label", "file"),
        columns,
        np.arange(len(names)) + 1,
        notes=tuple(dict.fromkeys(notes))[:_NOTES_SHOWN],
    )


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """But for hidden ones. Through links too, unless one leads back up."""
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        if _is_hidden(path.name):
            continue
        if path.is_file():
            yield path
        elif path.is_dir():
            yield from _files_under(path, (*above, real))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini", "__macosx")

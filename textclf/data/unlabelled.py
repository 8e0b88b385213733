"""Files of texts with no labels."""

import hashlib
import heapq
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Rows
from textclf.base.strings import Strings, blank
from textclf.data.columns.rows import unlabelled_rows
from textclf.data.corpus import Corpus, Layout
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, empty_rows, fold

MOST_UNLABELLED = 10_000  # texts that self-training uses


def stream_rows(
    given: str | RawTable, layout: Layout, options: ReadOptions
) -> Iterator[tuple[Rows, Array]]:
    """Pieces of a file's rows, with their numbers. An empty row or line is none of them."""
    for table in read_tables(given, Wanted.of(layout.text, layout.features), options):
        if len(table):
            texts = unlabelled_rows(table, layout, options)
            kept = np.flatnonzero(~(blank(texts) if table.is_lines else empty_rows(table, texts)))
            yield texts if len(kept) == len(texts) else texts.take(kept), table.numbers[kept]


def with_unlabelled(corpus: Corpus, given: str | RawTable, options: ReadOptions) -> Corpus:
    """With a sample of the file's distinct texts, which does not depend on their order."""
    corpus.task.require("dataset.unlabelled_path")
    has_header = corpus.layout.has_header
    options = ReadOptions(
        prefix=options.prefix, trained_with_header=has_header, or_text_column=True
    )
    sample, count = list[bytes](), 0
    for texts, _ in stream_rows(given, corpus.layout, options):
        written = texts.encoded(np.flatnonzero(~blank(texts)))
        count += len(written)
        sample = heapq.nsmallest(MOST_UNLABELLED, {*sample, *written}, key=_digest)
    if not sample:
        raise DataError("dataset.unlabelled_path has no texts.")
    note = f"unlabelled: {count:,} texts read"
    if len(sample) == MOST_UNLABELLED < count:
        note += f", of which self-training uses a sample of {MOST_UNLABELLED:,}"
    return replace(corpus, unlabelled=Strings.from_bytes(sample), notes=(note, *corpus.notes))


def without_labelled_texts(corpus: Corpus) -> Corpus:
    """A held-out text must be new to its fold, so no unlabelled text may repeat a labelled one."""
    if corpus.unlabelled is None:
        return corpus
    labelled = set(map(fold, corpus.texts.slice(0, corpus.first_test).tolist()))
    new = [text for text in corpus.unlabelled.tolist() if fold(text) not in labelled]
    if not new:
        raise DataError("Every text of dataset.unlabelled_path is already a labelled row.")
    return replace(corpus, unlabelled=Strings.pack(new))


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).digest()

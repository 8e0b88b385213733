"""Has the workers read a corpus's parts, and gives the driver a sample of them.

The sample is a corpus like any other. Its validation rows are the held-out ones, and its training
rows stand for the rest in the model's word profile.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from textclf.base.arrays import Array, distinct, lots_of, offsets_of
from textclf.base.errors import DataError, NoRowsError
from textclf.base.jobs import Pool, in_order
from textclf.base.progress import progress
from textclf.base.rows import Rows
from textclf.base.strings import Strings
from textclf.data.assembly import to_corpus
from textclf.data.corpus import Account, Corpus, Dropped, Layout
from textclf.data.files import FileDataset
from textclf.data.label_checks import check_labels
from textclf.data.labelled import Labelled, read_labelled
from textclf.data.labels.cells import LabelCells
from textclf.data.shards import shards_of
from textclf.data.tables.parts import Shard
from textclf.data.tables.table import ReadOptions, Wanted
from textclf.features.terms import TermCounter
from textclf.sharded.limits import refusal
from textclf.splits.copies import text_fingerprints

_HELD_SHARE, _MOST_HELD, _MOST_SAMPLED = 0.1, 30_000, 100_000
_MOST_SAMPLED_BYTES = 30_000_000
_MOST_FINGERPRINTS = 25_000_000  # the model keeps them, at 8 bytes each
_MOST_SPELLINGS = 2_000  # of labels, in one part


@dataclass(frozen=True, eq=False)
class TextPart:
    """A shard's usable rows, on a worker. None if it has none."""

    rows: Labelled | None

    def __sizeof__(self) -> int:
        return len(self.rows.texts.data) + 24 * len(self.rows.texts) if self.rows else 0


@dataclass(frozen=True, eq=False)
class Draw:
    """Each row draws a lot by its place. The lowest are held out, and the next are sampled."""

    seed: int
    held_under: float
    sampled_under: float

    def lots(self, first_row: int, n_rows: int) -> Array:
        return lots_of(np.arange(first_row, first_row + n_rows), self.seed)


@dataclass(frozen=True, eq=False)
class TextParts:
    """The pool's handle on each `TextPart` that has rows, with the place of its first row."""

    handles: Sequence[Any]
    first_rows: Sequence[int]
    draw: Draw


@dataclass(frozen=True, eq=False)
class _Survey:
    account: Account
    n_bytes: int
    digest: bytes
    fingerprints: Array


def load_in_parts(
    dataset: FileDataset, pool: Pool, holds_out: bool, seed: int
) -> tuple[Corpus, TextParts]:
    """The sample, and the parts."""
    handles, surveys = _read_all(dataset, pool)
    *first_rows, n_rows = offsets_of(np.array([s.account.used for s in surveys])).tolist()
    affordable = _MOST_SAMPLED_BYTES / sum(survey.n_bytes for survey in surveys)
    held = min(_HELD_SHARE, _MOST_HELD / n_rows, affordable) if holds_out else 0.0
    draw = Draw(seed, held, held + min(_MOST_SAMPLED / n_rows, affordable))
    parts = TextParts(handles, first_rows, draw)
    corpus = _sampled_corpus(dataset, pool, parts, [survey.account for survey in surveys])

    why = "it would not fit in memory" if dataset.sharded == "auto" else "dataset.sharded says so"
    notes = [f"The corpus stays in parts ({len(handles):,}), since {why}."]
    if holds_out:
        notes[0] += f" {corpus.n_validation:,} rows are held out, in place of folds."
    fingerprints = distinct(np.concatenate([survey.fingerprints for survey in surveys]))
    if n_seen := _count_seen(corpus.texts.take(corpus.test_rows), fingerprints):
        share = n_seen / corpus.n_test
        notes.append(f"{n_seen:,} test rows ({share:.1%}) have a text that is also in training.")
    whole = replace(
        corpus,
        accounts=tuple(account for account in corpus.accounts if account.part != "validation"),
        notes=(*notes, *corpus.notes),
        n_in_parts=n_rows,
        digest_of_parts=hashlib.sha256(b"".join(s.digest for s in surveys)).hexdigest(),
        fingerprints_of_parts=fingerprints,
    )
    return whole, parts


def _read_all(dataset: FileDataset, pool: Pool) -> tuple[list[Any], list[_Survey]]:
    """The handle and the survey of each part that has rows."""
    layout, options = dataset.layout, dataset.options
    labels = (("label", column) for column in layout.label_columns)
    wanted = Wanted((*Wanted.of(layout.text, ()).columns, *labels))
    shards = shards_of(str(dataset.path), wanted, options)
    handles = [pool.keep(_read, shard, layout, options) for shard in shards]
    calls = ((handle, _MOST_FINGERPRINTS // len(handles)) for handle in handles)
    filled, surveys = [], []
    with progress("Reading", len(handles)) as advance:
        for handle, survey in zip(handles, in_order(pool, _survey, calls), strict=True):
            if survey is not None:
                filled.append(handle)
                surveys.append(survey)
            advance(1)
    if not surveys:
        raise DataError(f"{dataset.path} has no row with both a text and a label.")
    return filled, surveys


def _sampled_corpus(
    dataset: FileDataset, pool: Pool, parts: TextParts, accounts: Sequence[Account]
) -> Corpus:
    options, source = dataset.options, str(dataset.path)
    shifts = offsets_of(np.array([account.read for account in accounts])).tolist()
    calls = zip(parts.handles, parts.first_rows, shifts, repeat(parts.draw), strict=False)
    sampled, held_out = zip(*in_order(pool, _sample, calls), strict=True)
    train = replace(_joined(sampled, "train"), source=source, account=_summed(accounts, shifts))
    train = replace(train, notes=(*train.notes, *check_labels(train, options)))
    tests = dataset.read_test(dataset.layout)
    if not train.not_one_label.any():
        tests = [test.with_one_label_a_row() for test in tests]
    validation = []
    if parts.draw.held_under:
        validation = [replace(_joined(held_out, "validation"), source=source)]
        if len(validation[0].texts) < 2:
            raise DataError(f"{source} has too few rows to hold out. Set dataset.sharded=false.")
    corpus = dataset.checked(to_corpus([train, *validation, *tests], options))
    if corpus.task.default_model == "tree":
        raise refusal(f"A task of {corpus.n_classes:,} labels")
    return corpus


def _count_seen(texts: Strings, fingerprints: Array) -> int:
    if not len(texts):
        return 0
    own = text_fingerprints(TermCounter(texts).words())
    return int(np.isin(own[own != 0], fingerprints).sum())


def _read(shard: Shard, layout: Layout, options: ReadOptions) -> TextPart | DataError:
    """An error is returned for `_survey` to raise, or a Dask worker would print a traceback."""
    try:
        return TextPart(read_labelled(shard, "train", layout, {}, options))
    except NoRowsError:
        return TextPart(None)
    except DataError as error:
        return error


def _survey(part: TextPart | DataError, most_fingerprints: int) -> _Survey | None:
    if isinstance(part, DataError):
        raise part
    if (rows := part.rows) is None:
        return None
    if len(rows.labels.spellings()) > _MOST_SPELLINGS:
        raise refusal(f"A task of over {_MOST_SPELLINGS:,} labels")
    digest = hashlib.sha256(repr(rows.labels.distinct).encode())
    for array in rows.texts.data, rows.texts.offsets, rows.labels.codes:
        digest.update(np.ascontiguousarray(array).data)
    fingerprints = text_fingerprints(TermCounter(rows.texts).words())[:most_fingerprints].copy()
    return _Survey(rows.account, len(rows.texts.data), digest.digest(), fingerprints)


def _sample(part: TextPart, first_row: int, shift: int, draw: Draw) -> tuple[Labelled, Labelled]:
    """Its sampled rows, and its held-out ones. Each label has a sampled row, as has multi-label."""
    assert part.rows is not None
    rows, lots = (
        replace(part.rows, numbers=part.rows.numbers + shift),
        draw.lots(first_row, len(part.rows.texts)),
    )
    is_held = lots < draw.held_under
    is_sampled, others, seen = (
        ~is_held & (lots < draw.sampled_under),
        np.flatnonzero(~is_held),
        set[Any](),
    )
    codes, firsts = np.unique(rows.labels.codes[others], return_index=True)
    for code, row in zip(codes.tolist(), others[firsts].tolist(), strict=True):
        traits = {*(rows.labels.distinct[code] or ()), bool(rows.not_one_label[row])}
        is_sampled[row] |= not traits <= seen
        seen |= traits
    return rows.take(np.flatnonzero(is_sampled), "", ()), rows.take(np.flatnonzero(is_held), "", ())


def _joined(pieces: Sequence[Labelled], part: str) -> Labelled:
    numbers = np.concatenate([piece.numbers for piece in pieces])
    return replace(
        pieces[0],
        texts=Rows.joined([piece.texts for piece in pieces]),
        labels=LabelCells.concatenate([piece.labels for piece in pieces]),
        numbers=numbers,
        account=Account(part, len(numbers)),
        notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.notes))[:5],
    )


def _summed(accounts: Sequence[Account], shifts: Sequence[int]) -> Account:
    by_reason = defaultdict(list)
    for account, shift in zip(accounts, shifts, strict=False):
        for dropped in account.dropped:
            by_reason[dropped.reason].append(dropped.rows + shift)
    reasons = tuple(Dropped(reason, np.concatenate(rows)) for reason, rows in by_reason.items())
    return Account("train", sum(account.used for account in accounts), reasons)

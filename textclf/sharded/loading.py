"""Has the workers read a corpus's parts, and gives the driver a sample of them.

The sample is a corpus like any other. Its validation rows are the held-out ones, and its training
rows stand for the rest in the model's word profile.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array, lots_of, offsets_of
from textclf.base.errors import DataError, NoRowsError
from textclf.base.jobs import Pool, in_order
from textclf.base.progress import progress
from textclf.base.rows import Rows
from textclf.data.assembly import to_corpus
from textclf.data.corpus import Account, Corpus, Dropped, Layout
from textclf.data.files import FileDataset
from textclf.data.label_checks import check_labels
from textclf.data.labelled import Labelled, read_labelled
from textclf.data.labels.cells import LabelCells
from textclf.data.shards import shards_of
from textclf.data.tables.parts import Shard
from textclf.data.tables.table import ReadOptions, Wanted
from textclf.sharded.limits import refusal

_HELD_SHARE, _MOST_HELD, _MOST_SAMPLED = 0.1, 30_000, 100_000
_MOST_SAMPLED_BYTES = 30_000_000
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


def load_in_parts(
    dataset: FileDataset, pool: Pool, holds_out: bool, seed: int
) -> tuple[Corpus, TextParts]:
    """The sample, and the parts."""
    layout, options, source = dataset.layout, dataset.options, str(dataset.path)
    wanted = Wanted(
        (*Wanted.of(layout.text, ()).columns, *(("label", c) for c in layout.label_columns))
    )
    handles = [
        pool.keep(_read, shard, layout, options) for shard in shards_of(source, wanted, options)
    ]
    surveys: dict[int, _Survey] = {}
    with progress("Reading", len(handles)) as advance:
        for place, survey in enumerate(in_order(pool, _survey, zip(handles, strict=True))):
            surveys |= {place: survey} if survey else {}
            advance(1)
    if not surveys:
        raise DataError(f"{source} has no row with both a text and a label.")
    handles, accounts = [handles[place] for place in surveys], [s.account for s in surveys.values()]
    *first_rows, n_rows = offsets_of(np.array([account.used for account in accounts])).tolist()
    affordable = _MOST_SAMPLED_BYTES / sum(survey.n_bytes for survey in surveys.values())
    held = min(_HELD_SHARE, _MOST_HELD / n_rows, affordable) * holds_out
    parts = TextParts(
        handles, first_rows, Draw(seed, held, held + min(_MOST_SAMPLED / n_rows, affordable))
    )

    shifts = offsets_of(np.array([account.read for account in accounts])).tolist()
    calls = zip(handles, first_rows, shifts, [parts.draw] * len(handles), strict=False)
    sampled, held_out = zip(*in_order(pool, _sample, calls), strict=True)
    train = replace(_joined(sampled, "train"), source=source, account=_summed(accounts, shifts))
    train = replace(train, notes=(*train.notes, *check_labels(train, options)))
    tests = dataset.read_test(layout)
    if not train.not_one_label.any():
        tests = [test.with_one_label_a_row() for test in tests]
    validation = [replace(_joined(held_out, "validation"), source=source)] if holds_out else []
    if validation and len(validation[0].texts) < 2:
        raise DataError(f"{source} has too few rows to hold some out. Set dataset.sharded=false.")
    corpus = dataset.checked(to_corpus([train, *validation, *tests], options))
    if corpus.task.default_model == "tree":
        raise refusal(f"A task of {corpus.n_classes:,} labels")
    why = "it would not fit in memory" if dataset.sharded == "auto" else "dataset.sharded says so"
    note = f"The corpus stays in {len(handles):,} parts, since {why}."
    if holds_out:
        note += f" {corpus.n_validation:,} rows are held out, in place of folds."
    return replace(
        corpus,
        accounts=tuple(account for account in corpus.accounts if account.part != "validation"),
        notes=(note, *corpus.notes),
        n_in_parts=n_rows,
        digest_of_parts=hashlib.sha256(b"".join(s.digest for s in surveys.values())).hexdigest(),
    ), parts


def _read(shard: Shard, layout: Layout, options: ReadOptions) -> TextPart | DataError:
    """An error is returned for `_survey` to raise, or a Dask worker would print a traceback."""
    try:
        return TextPart(read_labelled(shard, "train", layout, {}, options))
    except NoRowsError:
        return TextPart(None)
    except DataError as error:
        return error


def _survey(part: TextPart | DataError) -> _Survey | None:
    if isinstance(part, DataError):
        raise part
    if (rows := part.rows) is None:
        return None
    if len(rows.labels.spellings()) > _MOST_SPELLINGS:
        raise refusal(f"A task of over {_MOST_SPELLINGS:,} labels")
    digest = hashlib.sha256(repr(rows.labels.distinct).encode())
    for array in rows.texts.data, rows.texts.offsets, rows.labels.codes:
        digest.update(np.ascontiguousarray(array).data)
    return _Survey(rows.account, len(rows.texts.data), digest.digest())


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

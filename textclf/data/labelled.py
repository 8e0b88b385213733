"""The usable rows of one labelled file, with every other row accounted for."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array, lots_of
from textclf.base.errors import DataError, NoRowsError
from textclf.base.machine import memory_bytes
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.base.strings import Strings
from textclf.data.corpus import Account, Dropped, Layout
from textclf.data.labels.cells import LabelCells, factorize
from textclf.data.labels.names import label_key
from textclf.data.labels.ordered import ends_in_a_total, values_of
from textclf.data.labels.votes import Votes, are_multilabel
from textclf.data.piece import Piece
from textclf.data.tables.parts import Shard
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted

_BYTES_A_ROW, _HARMLESS_BYTES, _COPIES_IN_TRAINING = 30, 50_000_000, 4


@dataclass(frozen=True, eq=False)
class Labelled:
    """One file's usable texts and labels, with an account of its other rows."""

    source: str
    texts: Rows
    labels: LabelCells
    extras: dict[str, Strings]  # by option, such as `group` or `slices department`
    numbers: Array
    account: Account
    notes: tuple[str, ...]
    layout: Layout  # with the columns as this file names them
    cells: Any = None  # of the layout's features, until they are read into the `texts`

    @cached_property
    def not_one_label(self) -> Array:
        """Flags for the rows that have several labels, or an empty list of them."""
        keep_case = self.layout.keep_label_case
        counts = [
            1
            if isinstance(cell, Votes)
            else len({label_key(label, keep_case) for label in cell or ()})
            for cell in self.labels.distinct
        ]
        return np.asarray(np.array(counts)[self.labels.codes] != 1)

    def with_one_label_a_row(self) -> Labelled:
        """Without the other rows, which a model of one label a row can neither learn nor match."""
        if not self.not_one_label.any():
            return self
        reason = "without exactly one label, which each training row has"
        if self.not_one_label.all():
            raise DataError(f"Every row of {self.source} is {reason}. Check its label column.")
        return self.without(self.not_one_label, reason)

    def without(self, flags: Array, reason: str) -> Labelled:
        """With the flagged rows dropped for this reason."""
        if not flags.any():
            return self
        dropped = *self.account.dropped, Dropped(reason, self.numbers[flags])
        return self.take(np.flatnonzero(~flags), self.account.part, dropped)

    def take(self, kept: Array, part: str, dropped: tuple[Dropped, ...]) -> Labelled:
        """These rows, as a part with an account of its own."""
        return replace(
            self,
            texts=self.texts.take(kept),
            labels=self.labels.take(kept),
            extras={option: cells.take(kept) for option, cells in self.extras.items()},
            numbers=self.numbers[kept],
            account=Account(part, len(kept), dropped),
            cells=None if self.cells is None else self.cells.take(kept),
        )

    def with_columns(self, columns: dict[FeatureColumn, Array]) -> Labelled:
        """With these values in place of its `cells`."""
        texts, layout = (
            replace(self.texts, columns=columns),
            replace(self.layout, features=(*columns,)),
        )
        return replace(self, texts=texts, layout=layout, cells=None)


class RowSample:
    """A random sample of about twice `size` rows of a stream, of whatever length."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed, self.n_read = size, seed, 0

    def thinned(self, table: RawTable) -> RawTable:
        """With the rows that are in the sample so far. Later rows push some of them out."""
        self.n_read += len(table)
        return table.take(np.flatnonzero(self.has(table.numbers)))

    def has(self, numbers: Array) -> Array:
        return lots_of(numbers, self._seed) * self.n_read < 2 * self._size + 100


def read_labelled(
    given: str | RawTable | Shard,
    part: str,
    layout: Layout,
    extras: dict[str, Column],
    options: ReadOptions,
    optional: dict[str, Column] | None = None,
    sample: RowSample | None = None,
) -> Labelled:
    """Read a file's texts and labels.

    `extras` are further columns, by the option that names each. `optional` may be absent.
    """
    columns = list(Wanted.of(layout.text, layout.features).columns)
    # A file that only has the label may stand beside one with votes.
    wanted = layout.votes if part == "train" else ()
    columns += [("label", column) for column in wanted or layout.label_columns * (not layout.votes)]
    pieces, dropped, notes = list[Piece](), defaultdict(list), []
    held_bytes = 0
    for table in read_tables(given, Wanted((*columns, *extras.items())), options):
        table = sample.thinned(table) if sample else table
        if not len(table) and not pieces:
            continue
        table = table.with_paths(
            [
                *layout.text,
                *layout.label_columns,
                *layout.votes,
                *extras.values(),
                *(optional or {}).values(),
            ]
        )
        if not pieces:
            extras = extras | {o: c for o, c in (optional or {}).items() if table.has(c)}
        piece = Piece(table, layout, extras, options, bool(wanted))
        pieces.append(piece)
        notes += [*table.notes, *piece.notes]
        held_bytes += len(piece.texts.data) + _BYTES_A_ROW * len(table) * (1 + len(layout.features))
        if held_bytes > _HARMLESS_BYTES and held_bytes > memory_bytes() / _COPIES_IN_TRAINING:
            raise DataError(
                f"{table.source} is too large for {memory_bytes() / 1e9:.1f} GB of memory: by row "
                f"{table.numbers[-1]:,} it holds {held_bytes // 10**6:,} MB. Set "
                "dataset.limit or dataset.sharded."
            )
        for entry in (*table.dropped, *piece.dropped):
            dropped[entry.reason].append(entry.rows)
    if not pieces:
        raise NoRowsError(
            f"{'The data' if isinstance(given, RawTable) else given} has no rows of data."
        )
    numbers = np.concatenate([piece.numbers for piece in pieces])
    reasons = [Dropped(reason, np.sort(np.concatenate(rows))) for reason, rows in dropped.items()]
    account = Account(part, len(numbers), tuple(reasons))
    if not len(numbers):
        raise NoRowsError(f"{pieces[0].source} has no row with both a text and a label. {account}.")
    rows = Labelled(
        pieces[0].source,
        Rows.joined([piece.texts for piece in pieces]),
        LabelCells.concatenate([piece.labels for piece in pieces]),
        {option: Strings.concatenate([p.extras[option] for p in pieces]) for option in extras},
        numbers,
        account,
        tuple(dict.fromkeys(notes)),
        pieces[0].layout,
        pieces[0].cells.joined([piece.cells for piece in pieces]) if layout.features else None,
    )
    if sample:
        kept = np.flatnonzero(sample.has(rows.numbers))
        note = f"{sample.n_read:,} rows would not fit in memory, so only a sample was read."
        rows = replace(rows.take(kept, part, ()), notes=(note, *rows.notes))
    if layout.order == "numeric":
        values = values_of(rows.labels, layout.order, rows.source, rows.numbers)
        is_last = np.arange(len(values)) == len(values) - 1
        rows = rows.without(is_last & ends_in_a_total(values), "with the total of the labels")
    if rows.layout.votes and not are_multilabel(rows.labels):
        rows = rows.without(np.array([not cell for cell in rows.labels.in_use()]), "with no vote")
    return _with_a_row_a_text(rows) if layout.row_per_label else rows


def _with_a_row_a_text(rows: Labelled) -> Labelled:
    """A text's first row gets the labels of its other rows."""
    _, firsts, text_of = np.unique(factorize(rows.texts)[0], return_index=True, return_inverse=True)
    is_later = firsts[text_of] != np.arange(len(text_of))
    merged = rows.without(is_later, "joined to the first row with their text")
    return replace(merged, labels=rows.labels.merged(text_of))

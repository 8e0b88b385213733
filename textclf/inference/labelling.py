"""Predictions for the rows of a table, as more columns of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.tables.table import Column, RawTable, ReadOptions, empty_rows
from textclf.data.unlabelled import unlabelled_texts
from textclf.inference.answers import FLAGS
from textclf.inference.columns import answer_columns
from textclf.inference.monitor import Monitor
from textclf.inference.predictor import Predictor
from textclf.inference.rule import Policy

_PIECE_ROWS = 50_000


@dataclass(eq=False)
class Labeller:
    """Adds a model's predictions to the tables of a file.

    `tally` counts the rows, and what was notable about them.
    """

    model: Predictor
    columns: Sequence[Column]
    options: ReadOptions
    policy: Policy
    top_k: int | None = None
    monitor: Monitor = field(default_factory=Monitor)
    tally: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)

    def label(self, tables: Iterator[RawTable]) -> Iterator[RawTable]:
        """At least one table, so that a file with only a header gives one too."""
        seen = False
        for table in tables:
            self.notes |= dict.fromkeys(table.notes)
            for dropped in table.dropped:
                self.tally[f"{dropped.reason}, skipped"] += len(dropped.rows)
            for first in range(0, max(len(table), not seen), _PIECE_ROWS):
                if table.names:
                    seen = True
                    yield self._extended(table.slice(first, first + _PIECE_ROWS))
        if not seen:
            raise DataError("The input has no rows.")

    def _extended(self, table: RawTable) -> RawTable:
        texts = unlabelled_texts(table, self.columns, self.options)
        if (empty := empty_rows(table, texts)).any():
            self.tally["empty, skipped"] += int(empty.sum())
            kept = np.flatnonzero(~empty)
            table, texts = table.take(kept), texts.take(kept)
        added = self._columns(texts, table.numbers)
        if table.is_lines and self.monitor.tally:  # an empty line is no missing text
            self.monitor.tally = replace(self.monitor.tally, blank=0)
        names = _distinct([name or f"column_{n}" for n, name in enumerate(table.names)], set(added))
        return replace(table, names=(*names, *added), columns=(*table.columns, *added.values()))

    def _columns(self, texts: Strings, numbers: Array) -> dict[str, pa.Array]:
        pieces, by_batch = [], list(self.model.answer(texts, self.policy, self.top_k))
        self.monitor.watch(texts, numbers, by_batch)
        for answers in by_batch:
            pieces.append(answer_columns(answers, self.model.packed_classes, self.model.multilabel))
            by_flag = np.bincount(answers.flags, minlength=len(FLAGS)).tolist()
            self.tally.update(dict(zip(FLAGS[1:3], by_flag[1:3], strict=True)))
            self.tally.update(rows=len(answers.flags), abstained=int(answers.withheld.sum()))
        return {name: pa.concat_arrays([piece[name] for piece in pieces]) for name in pieces[0]}


def _distinct(names: list[str], taken: set[str]) -> list[str]:
    """An input column keeps its place under a new name if another has its own."""
    result = []
    for name in names:
        while name in taken:
            name = f"{name}_input"
        taken.add(name)
        result.append(name)
    return result

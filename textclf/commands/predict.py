"""Predictions for the rows of a table, as more columns of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import NoRowsError
from textclf.base.rows import Rows
from textclf.data.columns.rows import unlabelled_rows
from textclf.data.corpus import Layout
from textclf.data.tables.table import RawTable, ReadOptions, empty_rows
from textclf.inference.columns import prediction_columns
from textclf.inference.predictor import Predictor
from textclf.monitoring.drift import FEWEST_ROWS
from textclf.monitoring.judging import judge_drift
from textclf.monitoring.monitor import Monitor
from textclf.outputs.predictions import FLAGS
from textclf.rules.rule import Rule

_PIECE_ROWS = 50_000


class Labeller:
    """Adds a model's predictions to the tables of a file.

    `tally` counts the rows, and what was notable about them.
    """

    def __init__(
        self,
        model: Predictor,
        layout: Layout,
        options: ReadOptions,
        rule: Rule,
        top_k: int,
    ) -> None:
        model.check_top_k(top_k)
        self.model, self.layout, self.options = model, layout, options
        self.rule, self.top_k = rule, top_k
        self.monitor = Monitor(model.drift_profile)
        self.tally, self.notes = Counter[str](), dict[str, None]()

    def drift_warning(self) -> str | None:
        """About the rows that were labelled."""
        if self.monitor.rows < FEWEST_ROWS:
            return None
        by_saved_rule = self.rule.goal is self.model.goal
        drifted = judge_drift(self.monitor, self.model.word_profile, by_saved_rule).drifted
        if not drifted:
            return None
        return (
            f"WARNING: these texts have drifted from the training texts ({', '.join(drifted)}), so "
            "the confidence and any rule's precision may not hold. See `textclf drift`."
        )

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
            raise NoRowsError("The input has no rows.")

    def _extended(self, table: RawTable) -> RawTable:
        texts = unlabelled_rows(table, self.layout, self.options)
        if (empty := empty_rows(table, texts)).any():
            self.tally["empty, skipped"] += int(empty.sum())
            kept = np.flatnonzero(~empty)
            table, texts = table.take(kept), texts.take(kept)
        added = self._columns(texts, table.numbers)
        if table.is_lines and self.monitor.tally:  # an empty line is no missing text
            self.monitor.tally = replace(self.monitor.tally, blank=0)
        names = _distinct([name or f"column_{n}" for n, name in enumerate(table.names)], set(added))
        return replace(table, names=(*names, *added), columns=(*table.columns, *added.values()))

    def _columns(self, texts: Rows, numbers: Array) -> dict[str, pa.Array]:
        pieces = []
        for batch in self.monitor.watch(texts, numbers, self.model.answer(texts, self.rule)):
            pieces.append(prediction_columns(self.model, batch, self.top_k))
            by_flag = np.bincount(batch.flags, minlength=len(FLAGS)).tolist()
            self.tally.update(dict(zip(FLAGS[1:3], by_flag[1:3], strict=True)))
            self.tally.update(rows=len(batch), abstained=int((~batch.is_labelled).sum()))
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

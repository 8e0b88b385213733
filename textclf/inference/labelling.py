"""Predictions for the rows of a table, as more columns of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.data.tables.columns import number_array, text_array
from textclf.data.tables.table import Column, RawTable, ReadOptions, empty_rows
from textclf.data.unlabelled import unlabelled_texts
from textclf.inference.predictor import ABSTAINED, NO_KNOWN_TERMS, Predictor

_PIECE_ROWS = 50_000


@dataclass(eq=False)
class Labeller:
    """Adds a model's predictions to the tables of a file.

    `tally` counts the rows, and what was notable about them.
    """

    model: Predictor
    columns: Sequence[Column]
    options: ReadOptions
    top_k: int = 1
    precision: float | None = None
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
        if len(table.names) > 1 and (empty := empty_rows(table, texts)).any():
            self.tally["empty, skipped"] += int(empty.sum())
            kept = np.flatnonzero(~empty)
            table, texts = table.take(kept), texts.take(kept)
        added = self._columns(texts)
        names = _distinct([name or f"column_{n}" for n, name in enumerate(table.names)], set(added))
        return replace(table, names=(*names, *added), columns=(*table.columns, *added.values()))

    def _columns(self, texts: Strings) -> dict[str, pa.Array]:
        predictions, classes = self.model.decide(texts), Strings.pack([*self.model.classes, ""])
        withheld = np.zeros(len(texts), np.bool_)
        if self.precision is not None:
            withheld = self.model.abstains(predictions, self.precision)
            if self.model.abstains_always(self.precision):
                self.notes[
                    f"The training scores do not support a precision of {self.precision:g} for "
                    "any row."
                ] = None
        flags = np.where(predictions.known, 2 * withheld, 1)
        self.tally.update(
            {
                "rows": len(texts),
                NO_KNOWN_TERMS: int((flags == 1).sum()),
                ABSTAINED: int((flags == 2).sum()),
            }
        )
        if self.model.multilabel:
            kept = replace(predictions, chosen=predictions.chosen & ~withheld[:, None])
            chosen = kept.predicted(len(self.model.classes))
            offsets, names = chosen.offsets, classes.take(chosen.codes)
            # An empty list is a prediction, so an abstention is null.
            buffers = [
                pa.py_buffer(np.packbits(~withheld, bitorder="little")),
                pa.py_buffer(offsets),
            ]
            kind = pa.large_list(pa.large_string())
            best = pa.Array.from_buffers(kind, len(texts), buffers, children=[text_array(names)])
        else:
            best = text_array(classes.take(np.where(withheld, len(classes) - 1, predictions.best)))
        columns = {"prediction": best, "confidence": number_array(predictions.confidence)}
        if self.top_k > 1:
            labels, probabilities = predictions.top(self.top_k)
            for place in range(labels.shape[1]):
                columns[f"top_{place + 1}"] = text_array(classes.take(labels[:, place]))
                columns[f"top_{place + 1}_probability"] = number_array(
                    probabilities[:, place].copy()
                )
        return columns | {
            "flag": text_array(Strings.pack(["", NO_KNOWN_TERMS, ABSTAINED]).take(flags))
        }


def _distinct(names: list[str], taken: set[str]) -> list[str]:
    """An input column keeps its place under a new name if another has its own."""
    result = []
    for name in names:
        while name in taken:
            name = f"{name}_input"
        taken.add(name)
        result.append(name)
    return result

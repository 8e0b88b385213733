"""The work behind `textclf shares`: one pass over a file, in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.cells import natural_key
from textclf.base.errors import DataError, ModelError
from textclf.base.progress import progress
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.base.strings import blank
from textclf.data.columns.reading import Cells
from textclf.data.columns.rows import unlabelled_rows
from textclf.data.columns.slices import value_names
from textclf.data.corpus import Layout
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, empty_rows
from textclf.inference.predictor import Predictor
from textclf.monitoring.shares import ShareEstimator, Shares, signals_of
from textclf.reporting.shares_page import GroupShares, SharesReport, shares_report

_MOST_GROUPS = 500
_SAMPLE_CELLS, _FEWEST_SAMPLED = 4_000_000, 2_000  # of probabilities; rows of a group


def estimate_shares(
    model: Predictor, given: str | RawTable, layout: Layout, by: Column | None, reading: ReadOptions
) -> SharesReport:
    """Of the whole file, or of the rows with each value of the column `by`."""
    model.task.require("shares")
    if model.held_out is None:
        raise ModelError(
            "Shares need a model's calibrated scores on held-out rows, and this one has none. "
            "Train it again, with cv.folds and calibrate as they are by default."
        )
    source, sample, n_blank = given if isinstance(given, str) else given.source, _Sample(), 0
    with progress("Reading", None):
        for rows, groups in _grouped_rows(given, layout, by, reading):
            kept = np.flatnonzero(~blank(rows) | bool(layout.features))
            n_blank += len(rows) - len(kept)
            for batch in model.answer(rows.take(kept)) if len(kept) else ():
                of_batch, kept = np.split(kept, [len(batch)])
                sample.add(groups[of_batch], batch.probabilities, signals_of(batch))
    if not sample.sizes:
        raise DataError(f"{source} has no texts.")
    curve = getattr(model.calibration.stages[-1], "majority_curve", None)
    sharpness = 1.0 if curve is None else float(curve[0])
    labels = model.task.exclusive_sets(len(model.classes))
    estimators = [ShareEstimator(model.held_out, label, sharpness) for label in labels]
    found = [
        GroupShares(
            name, size, _joined([e.estimate(*sample.of(name), size) for e in estimators], labels)
        )
        for name, size in _in_order(sample.sizes).items()
    ]
    return shares_report(source, model.classes, by, found, n_blank)


def _grouped_rows(
    given: str | RawTable, layout: Layout, by: Column | None, reading: ReadOptions
) -> Iterator[tuple[Rows, Array]]:
    """Pieces of the file, with each row's group. The first piece tells whether `by` has dates."""
    column = None if by is None else FeatureColumn(by)
    wanted = Wanted.of(layout.text, [*layout.features, *filter(None, [column])])
    for table in read_tables(given, wanted, reading):
        if not len(table):
            continue
        rows, groups = unlabelled_rows(table, layout, reading), np.full(len(table), "", object)
        if column is not None:
            cells = Cells.of(table, [column.name], reading)
            if column.kind is None:
                column = replace(
                    column, kind="date" if cells.kind_of(column.name) == "date" else "category"
                )
                (column,) = cells.infer([column], None, reading)
            groups = value_names(column, cells.read([column], reading)[column])
        kept = np.flatnonzero(~(blank(rows) if table.is_lines else empty_rows(table, rows)))
        yield rows.take(kept), groups[kept]


def _joined(parts: list[Shares], labels: list[int | None]) -> Shares:
    """With several labels a row, each part's second class is its label."""
    if labels == [None]:
        return parts[0]
    values, lows, highs = np.array([[p.values[1], p.lows[1], p.highs[1]] for p in parts]).T
    # One label's share cannot explain all that the others' do to the texts.
    drifted = [
        name
        for name in parts[0].signals_that_drifted
        if all(name in p.signals_that_drifted for p in parts)
    ]
    return Shares(values, lows, highs, drifted)


def _in_order(sizes: Counter[str]) -> dict[str, int]:
    """Numbers and months are sorted. Words stay as the file has them, which suits Jan and Feb."""
    if all(name[:1] in "0123456789-(" for name in sizes):
        return {name: sizes[name] for name in sorted(sizes, key=natural_key)}
    return sizes


class _Sample:
    """A reservoir for each group: its rows with the least random keys."""

    def __init__(self) -> None:
        self.sizes = Counter[str]()
        self._parts: dict[str, list[tuple[Array, Array, Array]]] = {}
        self._random, self._quota = np.random.default_rng(0), 0

    def add(self, groups: Array, probabilities: Array, signals: Array) -> None:
        sizes = Counter(groups.tolist())
        self.sizes.update(sizes)
        if len(self.sizes) > _MOST_GROUPS:
            raise DataError(
                f"The column of --by has over {_MOST_GROUPS} values. Use a coarser one."
            )
        self._quota = max(
            _SAMPLE_CELLS // (probabilities.shape[1] * len(self.sizes)), _FEWEST_SAMPLED
        )
        for name in sizes:
            rows, parts = np.flatnonzero(groups == name), self._parts.setdefault(name, [])
            keys = self._random.random(len(rows))
            parts.append((keys, probabilities[rows].astype(np.float32), signals[rows]))
        for name, parts in self._parts.items():
            if sum(len(keys) for keys, _, _ in parts) > 2 * self._quota:
                self._parts[name] = [self._least(name)]

    def of(self, name: str) -> tuple[Array, Array]:
        return self._least(name)[1:]

    def _least(self, name: str) -> tuple[Array, Array, Array]:
        keys, probabilities, signals = map(np.concatenate, zip(*self._parts[name], strict=True))
        kept = np.argsort(keys)[: self._quota]
        return keys[kept], probabilities[kept], signals[kept]

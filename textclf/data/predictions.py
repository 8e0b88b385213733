"""Another tool's predictions, matched to the labelled rows that they are for."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.labels.cells import LabelCells
from textclf.data.labels.names import label_key
from textclf.data.tables.columns import as_strings
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, empty_rows, texts_of

PREDICTION, ROW, LABEL = "prediction", "row", "label"
_NO_LABEL = "(no prediction)"
_OPTIONS = ReadOptions()


def read_predictions(
    given: str | RawTable,
    row_numbers: Array,
    truth: Sequence[Sequence[str]],
    multilabel: bool,
    separator: str | None = None,
    keep_case: bool = False,
) -> list[list[str]]:
    """The predicted labels of each of these rows, whose true labels are `truth`.

    The table has a column `prediction`, and is in the rows' order unless a column `row` numbers
    them. A column `label` must agree with the truth, which catches a file in another order.
    """
    wanted = Wanted(((LABEL, PREDICTION),))
    tables = [_without_empty_rows(table) for table in read_tables(given, wanted, _OPTIONS)]
    source = given if isinstance(given, str) else given.source
    if not (tables and tables[0].has(PREDICTION)):
        raise DataError(f"{source} needs a column named {PREDICTION}.")
    places = _places(tables, row_numbers, source)
    if tables[0].has(LABEL):
        labels = _labels(tables, LABEL, places, separator)
        for number, theirs, ours in zip(row_numbers.tolist(), labels, truth, strict=True):
            if _keys(theirs, keep_case) != _keys(ours, keep_case):
                raise DataError(
                    f"{source} gives row {number:,} the label {', '.join(theirs)!r}, not "
                    f"{', '.join(ours)!r}. Keep the rows' order, or number them in a column {ROW}."
                )
    predicted = _labels(tables, PREDICTION, places, separator)
    if multilabel:
        return predicted
    if any(len(labels) > 1 for labels in predicted):
        raise DataError(f"{source} predicts several labels for a row, and the task has one a row.")
    return [labels or [_NO_LABEL] for labels in predicted]


def targets_of(rows: Sequence[Sequence[str]], keep_case: bool = False) -> tuple[Targets, list[str]]:
    """Each row's labels as numbers, and the labels' names."""
    spellings = dict.fromkeys(label for labels in rows for label in labels)
    names = {label_key(label, keep_case): label for label in spellings}
    columns = {key: column for column, key in enumerate(names)}
    column_of = {label: columns[label_key(label, keep_case)] for label in spellings}
    pairs = [(row, column_of[label]) for row, labels in enumerate(rows) for label in labels]
    places, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    return Targets.from_pairs(places, codes, (len(rows), len(names))), list(names.values())


def _without_empty_rows(table: RawTable) -> RawTable:
    """In a table of one column, an empty row is an empty prediction, and stays."""
    if len(table.names) < 2 or any(pa.types.is_nested(column.type) for column in table.columns):
        return table
    is_empty = empty_rows(table, as_strings(table.columns[0]))
    return table.take(np.flatnonzero(~is_empty))


def _places(tables: list[RawTable], row_numbers: Array, source: str) -> Array:
    """Where each wanted row is in the tables."""
    count = sum(map(len, tables))
    if tables[0].has(ROW):
        cells = Strings.concatenate([texts_of(table, [ROW], _OPTIONS) for table in tables]).tolist()
        numbers = [cell.strip().removesuffix(".0") for cell in cells]
    elif count == len(row_numbers):
        return np.argsort(np.argsort(row_numbers))
    elif tables[0].has(LABEL):  # a copy of the file, with the rows that were dropped from it
        numbers = [str(number) for table in tables for number in table.numbers.tolist()]
    else:
        raise DataError(
            f"{source} has {count:,} predictions for {len(row_numbers):,} usable rows. Add a "
            f"column {LABEL} with the true labels, or number the rows in a column {ROW}."
        )
    place_of = {number: place for place, number in enumerate(numbers)}
    if len(place_of) < count:
        raise DataError(f"{source} has several predictions for one {ROW}.")
    try:
        return np.array([place_of[str(number)] for number in row_numbers.tolist()])
    except KeyError as error:
        raise DataError(
            f"{source} has no prediction for row {error.args[0]}. Rows are numbered as a "
            "spreadsheet shows them."
        ) from None


def _labels(
    tables: list[RawTable], name: str, places: Array, separator: str | None
) -> list[list[str]]:
    columns = [table.columns[table.find(LABEL, name, _OPTIONS)] for table in tables]
    cells = LabelCells.concatenate([LabelCells.read(column, separator) for column in columns])
    return [cells.distinct[code] or [] for code in cells.codes[places].tolist()]


def _keys(labels: Sequence[str], keep_case: bool) -> set[str]:
    return {label_key(label, keep_case) for label in labels}

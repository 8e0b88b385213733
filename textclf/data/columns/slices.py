"""A column's cells as the names of a few groups of rows."""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import FeatureColumn
from textclf.base.strings import Strings
from textclf.data.columns.numbers import read_numbers
from textclf.data.columns.reading import Cells
from textclf.data.tables.columns import text_array
from textclf.data.tables.table import ReadOptions
from textclf.metrics.association import bands

_MOST_NUMBERS, _MOST_MONTHS = 60, 36  # beyond these, numbers go by bands and dates by years
_EMPTY = "(missing)"


def group_names(
    name: str, cells: Strings, source: str, numbers: Array, options: ReadOptions
) -> Array:
    """Each row's: its category, its number's band, or its date's month."""
    column = text_array(cells)
    read = Cells(source, numbers, {name: column})
    found = read_numbers(column)
    is_amount = not found.is_unread.any() and len(np.unique(found.values)) > _MOST_NUMBERS
    if is_amount:
        return np.where(np.isnan(found.values), _EMPTY, bands(found.values))
    kind = read.kind_of(name)
    declared = FeatureColumn(name, "date" if kind == "date" else "category")
    ((known, values),) = read.infer([declared], None, options).items()
    names = value_names(known, values)
    if kind == "date" and len(set(names.tolist())) > _MOST_MONTHS:
        return value_names(known, values, "Y")
    return names


def value_names(column: FeatureColumn, values: Array, period: str = "M") -> Array:
    """A category's own names, or the months of dates."""
    is_missing = column.is_missing(values)
    if column.kind == "date":
        days = np.floor(np.nan_to_num(values)).astype("datetime64[D]")
        periods, places = np.unique(days.astype(f"datetime64[{period}]"), return_inverse=True)
        values = periods.astype(str).astype(object)[places]
    return np.where(is_missing, _EMPTY, values)

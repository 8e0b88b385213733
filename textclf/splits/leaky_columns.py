"""Columns that would flatter a model: those that give the label away, and ids."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array, distinct
from textclf.base.rows import FeatureColumn
from textclf.data.corpus import Corpus
from textclf.metrics.association import quantile_bins, uncertainty_explained

_ROWS_EXAMINED, _FEWEST_ROWS, _BINS = 20_000, 20, 32
_TELLING = 0.6  # of the entropy; for two even classes, about as much as being right on 92% of rows
_NEARLY_ALL = 0.9  # of the rows have a value of their own
_DENSE = 10  # the usual gap between a counter's values is at most this


@dataclass(frozen=True)
class LeakyColumns:
    """The names of each kind."""

    telling: list[str]
    ids: list[str]


def leaky_columns(corpus: Corpus) -> LeakyColumns:
    """Among the training rows."""
    rows = np.random.default_rng(0).permutation(corpus.n_train)[:_ROWS_EXAMINED]
    classes, found = corpus.task.strata(corpus.targets.take(rows)), LeakyColumns([], [])
    for column, values in corpus.texts.columns.items() if len(rows) >= _FEWEST_ROWS else ():
        if _tells(column, values[rows], classes):
            found.telling.append(str(column.name))
        elif _is_id(column, values[: corpus.n_train]):
            found.ids.append(str(column.name))
    return found


def _tells(column: FeatureColumn, values: Array, classes: Array) -> bool:
    """Whether it all but fixes the class; or the class it, as stars do `recommended`.

    That a cell is filled may be all that tells.
    """
    if column.kind == "category":
        groups = np.unique(values, return_inverse=True)[1]
    else:
        groups = quantile_bins(values, _BINS)
    is_missing = column.is_missing(values).astype(np.int64)
    pairs = (classes, groups), (groups, classes), (is_missing, classes)
    return max(uncertainty_explained(*pair) for pair in pairs) >= _TELLING


def _is_id(column: FeatureColumn, values: Array) -> bool:
    """Amounts differ in every row too, so a number must also count rows, or have a fixed length."""
    values = values[~column.is_missing(values)]
    if column.kind == "date" or len(values) < _FEWEST_ROWS:
        return False
    if column.kind == "category":
        return len(set(values.tolist())) >= _NEARLY_ALL * len(values)
    low, high = values.min(), values.max()
    is_unique = (values == np.round(values)).all() and len(distinct(values)) >= 0.99 * len(values)
    is_dense = np.median(np.diff(np.sort(values))) <= _DENSE
    has_one_length = low >= 1e5 and int(np.log10(low)) == int(np.log10(high))
    return bool(is_unique and (is_dense or has_one_length))

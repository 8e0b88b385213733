"""Rows' weights."""

import math
import re

import numpy as np

from textclf.base.arrays import Array, distinct
from textclf.base.errors import DataError
from textclf.data.corpus import Corpus
from textclf.data.labelled import Labelled
from textclf.data.labels.cells import factorize

_MANY_ROWS, _NEARLY_ALL = 0.1, 0.9


def refuse_votes_as_rows(corpus: Corpus) -> None:
    """A row for each class of a text, weighted by its share, would be scored as so many texts."""
    targets, texts = corpus.targets.slice(0, corpus.n_train), factorize(corpus.texts)[0]
    if not targets.has_one_a_row:
        return
    texts = texts[: corpus.n_train]
    is_repeated = np.bincount(texts)[texts] > 1
    pairs = distinct(texts[is_repeated] * targets.n_labels + targets.codes[is_repeated])
    is_once_a_class = len(pairs) > _NEARLY_ALL * is_repeated.sum()
    if (
        is_repeated.mean() > _MANY_ROWS
        and is_once_a_class
        and np.ptp(targets.row_weights[is_repeated])
    ):
        raise DataError(
            f"{corpus.name} has a weighted row for each class of a text, as for votes. Its scores "
            "and probabilities would be wrong. Give each text one row, with a column of counts or "
            "shares for each class, and name those in dataset.votes."
        )


def weights_of(part: Labelled) -> Array:
    """Each row's weight; 1 in a file without the column."""
    if "weight" not in part.extras:
        return np.ones(len(part.texts))
    codes, cells = factorize(part.extras["weight"])
    weights = np.array([_number(cell) for cell in cells])[codes]
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        raise DataError(
            f"{part.source}, row {part.numbers[wrong[0]]}: the weight {cells[codes[wrong[0]]]!r} "
            "is not a number of at least 0, such as 2 or 0.5."
        )
    return np.asarray(weights)


def _number(cell: str) -> float:
    """NaN if it is none. A decimal comma is taken, unless it could mark thousands."""
    if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell.strip()):
        cell = cell.replace(",", ".")
    try:
        return float(cell)
    except ValueError:
        return math.nan

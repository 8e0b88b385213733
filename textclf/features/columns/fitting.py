"""Which columns a fold uses, and how much each weighs beside the text."""

from statistics import NormalDist

import numpy as np

from textclf.base.arrays import Array
from textclf.features.columns.encoder import ColumnEncoder, OneHot, Splines
from textclf.features.columns.reader import RARE, ColumnReader
from textclf.metrics.association import chi_squared, quantile_bins

_CATEGORY_WEIGHT, _NUMBER_WEIGHT = 0.5, 0.7  # beside a text of length 1
_KNOTS, _BINS = 5, 4
_FALSE_KEEPS = 0.05  # the chance that some column of pure noise is kept
_ROWS_EXAMINED = 200_000
_LEVELS_IF_DENSE, _LEVELS_FOR_TREES, _ROWS_FOR_TREES = 64, 24, 10


def fit_encoder(
    reader: ColumnReader, matrix: Array, classes: Array, scale: float, is_dense: bool
) -> ColumnEncoder:
    """For a model that sums its features, whose text has the length `scale`.

    Each column would add its noise. So one is kept only if a chi-squared test finds that it goes
    with the rows' `classes`, and it weighs by the part of that statistic which is not chance.
    """
    step, parts = len(matrix) // _ROWS_EXAMINED + 1, list[Splines | OneHot]()
    bar = NormalDist().inv_cdf(1 - _FALSE_KEEPS / len(reader))
    for place, variable in enumerate(reader.variables):
        values = matrix[:, place]
        if variable.levels is None:
            test = chi_squared(quantile_bins(values[::step], _BINS), classes[::step])
        else:
            codes = _commonest(values, 2, _LEVELS_IF_DENSE if is_dense else len(values))
            test = chi_squared(np.where(np.isin(values, codes), values, RARE), classes)
        if test.z < bar:
            continue
        weight = float(scale * np.sqrt(test.reliability))
        if variable.levels is None:
            parts.append(Splines.fit(place, _NUMBER_WEIGHT * weight, _KNOTS, values[::step]))
        else:
            parts.append(OneHot(place, _CATEGORY_WEIGHT * weight, codes))
    return ColumnEncoder(reader, tuple(parts))


def fit_encoder_for_trees(reader: ColumnReader, matrix: Array) -> ColumnEncoder:
    """With every column, since trees may find that two tell together what neither does alone."""
    parts = list[Splines | OneHot]()
    for place, variable in enumerate(reader.variables):
        values = matrix[:, place]
        if variable.levels is None and not np.isnan(values).all():
            parts.append(Splines.fit(place, 1.0, 2, values))
        elif variable.levels is not None:
            codes = _commonest(values, _ROWS_FOR_TREES, _LEVELS_FOR_TREES)
            parts += [OneHot(place, 1.0, codes)] if len(codes) else []
    return ColumnEncoder(reader, tuple(parts))


def _commonest(values: Array, fewest_rows: int, most: int) -> Array:
    """The codes of the commonest categories, in order."""
    sizes = np.bincount(values.astype(np.int64), minlength=RARE + 1)
    sizes[RARE] = 0  # whether a category is listed depends on rows outside the fold
    codes = np.argsort(-sizes, kind="stable")[:most]
    return np.sort(codes[sizes[codes] >= fewest_rows])

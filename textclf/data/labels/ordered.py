"""Labels that have an order: the number that each stands for, and the levels of those numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, cast

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.cells import shell_quoted
from textclf.base.errors import DataError, SettingError, suggest
from textclf.data.corpus import Corpus
from textclf.data.labels.cells import LabelCells
from textclf.data.labels.names import label_key
from textclf.outputs.scale import Scale

type Order = tuple[str, ...] | Literal["numeric"]
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_LISTED, _MOST_STARS = 100, 11
# Words of the commonest scales, each from low to high.
_SCALES = (
    "lowest,very low,low,normal,medium,moderate,high,very high,highest,urgent,critical",
    "trivial,minor,mild,moderate,major,severe,critical,blocker",
    "very negative,negative,neutral,positive,very positive",
    "strongly disagree,disagree,neutral,agree,strongly agree",
    "terrible,very poor,poor,bad,fair,average,good,very good,great,excellent",
)


def order_of(setting: Sequence[object] | str | None) -> Order | None:
    """dataset.order, once it is checked."""
    if setting is None or setting == "numeric":
        return cast(Order | None, setting)
    names = tuple(map(str, setting))
    if not 2 <= len({label_key(name, False) for name in names}) == len(names) <= _MOST_LISTED:
        raise SettingError(
            f"dataset.order lists 2 to {_MOST_LISTED} different classes, from low to high, as in "
            "[low,normal,high]. For labels that are numbers: dataset.order=numeric."
        )
    return names


def listed_values(names: Sequence[str]) -> Array:
    """The names themselves if they are rising numbers; and else their places, from 1."""
    if all(map(_NUMBER.fullmatch, names)) and (np.diff(values := np.array(names, float)) > 0).all():
        return values
    return np.arange(1.0, len(names) + 1)


def values_of(cells: LabelCells, order: Order, source: str, numbers: Array) -> Array:
    """The number that each row's label stands for."""
    spellings = [", ".join(cell or ()) for cell in cells.distinct]
    if order == "numeric":
        from textclf.data.columns.numbers import read_numbers  # imports Arrow's functions: slow

        found = read_numbers(pa.array(spellings, pa.large_string()))
        values = found.values
        if not found.decimal_mark:
            raise DataError(
                f"{source}: the comma of a label such as {max(spellings, key=len)!r} could part "
                "thousands or decimals. Save the labels with a decimal point and no other mark."
            )
    else:
        known = {label_key(n, False): v for n, v in zip(order, listed_values(order), strict=True)}
        values = np.array([known.get(label_key(label, False), np.nan) for label in spellings])
    if len(wrong := np.flatnonzero(np.isnan(values[cells.codes]))):
        label = spellings[cells.codes[wrong[0]]]
        what = "is no number, and dataset.order is numeric."
        if order != "numeric":
            what = f"is not in dataset.order. {suggest(label, order)}"
        raise DataError(f"{source}, row {numbers[wrong[0]]}: the label {label[:60]!r} {what}")
    return np.asarray(values[cells.codes])


def with_levels(corpus: Corpus) -> Corpus:
    """The classes of the layout's order; or for numbers, the levels of the training rows."""
    order, values = corpus.layout.order, cast(Array, corpus.targets.values)[: corpus.n_fitted]
    if order == "numeric":
        scale = Scale.of_numbers(values)
        return corpus.on_scale(scale, scale.names)
    assert order is not None
    levels = listed_values(order)
    return corpus.on_scale(Scale(levels, levels, levels, float(values.std()), False), order)


def with_order_hint(corpus: Corpus) -> Corpus:
    """With a note, if its classes look like a rating."""
    names, order = corpus.classes, ""
    if len(names) < 3 or not corpus.targets.has_one_a_row:
        return corpus
    if all(map(_NUMBER.fullmatch, names)):
        values = np.sort(np.array(names, float))
        is_rating = len(names) <= _MOST_STARS or (values % 1).any()
        order = "numeric" if is_rating and np.diff(values).max() <= 1 else ""
    by_key = {label_key(name, False).replace("_", " "): name for name in names[: _MOST_STARS + 1]}
    for words in (scale.split(",") for scale in _SCALES):
        if set(by_key) <= set(words):
            order = f"[{','.join(by_key[word] for word in words if word in by_key)}]"
    if not order:
        return corpus
    setting = shell_quoted(f"dataset.order={order}")
    note = f"If the labels are a rating, so that a near miss is a small one, add {setting}."
    return replace(corpus, notes=(*corpus.notes, note))


def ends_in_a_total(values: Array) -> bool:
    """Whether the last value is the sum of the others, as under a spreadsheet's table."""
    others = values[:-1]
    is_past_the_rest = len(others) > 2 and abs(values[-1]) > 2 * np.abs(others).max()
    return bool(is_past_the_rest and np.isclose(values[-1], others.sum(), rtol=1e-3))

"""Numbers as people save them: 1,5 and 1,200 and 12% and $3."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf.base.arrays import Array

# What pandas, R, SQL and spreadsheets write for no value.
MISSING = "", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?"
_DECORATION = r"[\p{Sc}\p{Z}\s%'’]"
_OTHER_MARK = {".": ",", ",": "."}
_EXAMINED = 2_000


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column's values, NaN where a cell is missing or `is_unread`."""

    values: Array
    is_unread: Array
    decimal_mark: str = "."  # empty if the cells cannot tell, as 1,200 alone does not
    are_plain: bool = True  # any tool would read them as numbers


def read_numbers(cells: pa.Array, usual_mark: str = "") -> Numbers:
    """The decimal mark is the one that the cells show, or else the `usual_mark`."""
    if (values := _plain_values(cells, usual_mark)) is not None:
        return Numbers(np.where(np.isinf(values), np.nan, values), np.zeros(len(cells), np.bool_))
    encoded = pc.dictionary_encode(cells)
    distinct, codes = encoded.dictionary, as_array(encoded.indices)
    bare = pc.replace_substring(pc.replace_substring_regex(distinct, _DECORATION, ""), "−", "-")
    is_missing = _matches(pc.utf8_lower(bare), "|".join(map(_literal, MISSING)))
    fits = {mark: _matches(bare, _pattern(mark)) for mark in _OTHER_MARK}
    if fits["."].sum() == fits[","].sum():
        mark = _mark_of_groups(bare, usual_mark)
    else:
        mark = max(fits, key=lambda mark: fits[mark].sum())
    is_number, decimal = fits[mark or "."], mark or "."
    digits = pc.replace_substring(bare.filter(is_number), _OTHER_MARK[decimal], "")
    values = np.full(len(distinct), np.nan)
    values[is_number] = as_array(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
    values[_matches(distinct, ".*%.*")] /= 100
    are_plain = bool((is_missing | _matches(distinct, r"-?\d*\.?\d*")).all()) and mark == "."
    return Numbers(values[codes], ~(is_number | is_missing)[codes], mark, are_plain)


def as_array(column: pa.Array) -> Array:
    """An Arrow array in NumPy. A null number is NaN."""
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _plain_values(cells: pa.Array, usual_mark: str) -> Array | None:
    """The quick way, for cells that are typed as numbers, or spelt as a program spells them."""
    if not pa.types.is_large_string(cells.type):
        return as_array(cells.cast(pa.float64(), safe=False))
    first = cells[:_EXAMINED]
    could_be_groups = _matches(first, f"{_pattern(',')}|").all()
    if could_be_groups and _mark_of_groups(first, usual_mark) != ".":
        return None
    try:
        return as_array(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _mark_of_groups(cells: pa.Array, usual_mark: str) -> str:
    """The decimal mark, where each mark has three digits after it and so could part thousands.

    1.200 beside 950 parts thousands: a fixed format gives 950.000, and any other gives 1.2.
    """
    marked = {mark: _matches(cells, rf".*\d[{mark}]\d\d\d") for mark in _OTHER_MARK}
    seen = [mark for mark in marked if marked[mark].any()]
    if len(seen) != 1:
        return "" if seen else usual_mark or "."
    (mark,) = seen
    if _matches(cells, r"-?\d+").any() and (marked[mark] & _matches(cells, ".*0")).any():
        return _OTHER_MARK[mark]
    return usual_mark or ("." if mark == "." else "")


def _pattern(mark: str) -> str:
    group = f"[{_OTHER_MARK[mark]}]"
    whole = rf"[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d\d\d|\d+"
    return rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"


def _literal(text: str) -> str:
    return rf"\Q{text}\E"


def _matches(cells: pa.Array, pattern: str) -> Array:
    return as_array(pc.match_substring_regex(cells, f"^({pattern})$"))

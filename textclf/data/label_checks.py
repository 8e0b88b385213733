"""Looks at a file's labels as a whole, for cells that were never meant to be classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from textclf.base.errors import DataError
from textclf.data.labelled import Labelled
from textclf.data.labels.cells import split_cell
from textclf.data.labels.names import label_key
from textclf.data.tables.table import ReadOptions

_FEWEST_ROWS_FOR_AN_ID = 20
_USUAL_SEPARATORS = ",", ";", "|", "#", "\n"
_SEPARATOR_NAMES = {" ": "space", "\t": "tab", "\n": "newline"}
# What may join two labels: a run of punctuation, brackets back to back, or else white space.
_JOINER = re.compile(r"\]\[|\)\(|\}\{|><|(?!(?<=\d)\.\d)[^\w\s'\"\[\](){}]+|[ \t\n_]")
_MOST_OPTIONS = 200  # cells; a form has no more
_MAYBE_MISSING = "null", "na", "n/a", "nan", "nil"
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_SHARE, _COMPUTED = re.compile(r"0([.,]\d+)?|1"), re.compile(r"-?\d+[.,]\d{6,}")
_FEWEST_SHARES = 5
_SLIP_SHARE = 0.2


def check_labels(train: Labelled, options: ReadOptions) -> list[str]:
    """Raise if the labels are plainly no classes. Returns notes on those that may be none."""
    spellings = train.labels.spellings()
    notes = _check_separator(train, list(spellings), options)
    _refuse_measurements(train, spellings)
    _refuse_an_id(train, spellings, options)
    return notes + _maybe_missing(spellings, options) + _lone_number(spellings)


def likely_slips(rows: Counter[str]) -> list[tuple[str, str]]:
    """Rare classes that differ from a common one in punctuation only, each with that one."""
    by_letters = defaultdict(list)
    for label, _ in rows.most_common():
        by_letters[re.sub(r"[\s._,:;!?'\"*-]", "", label)].append(label)
    return [
        (rare, common)
        for common, *others in by_letters.values()
        for rare in others
        if rows[rare] < _SLIP_SHARE * rows[common] and not common.isdigit()
    ]


def _check_separator(train: Labelled, labels: list[str], options: ReadOptions) -> list[str]:
    """Refuse a label separator that never occurs, and classes that plainly need one."""
    separator = train.layout.label_separator
    if separator and not any(len(cell or ()) > 1 for cell in train.labels.distinct):
        raise DataError(
            f"No label of {train.source} has the separator {separator!r}. Leave it out, or name "
            "the one that it has: a character, or space, tab, newline, comma, semicolon or pipe."
        )
    if separator is not None or train.not_one_label.any():
        return []
    mark, joined, having_mark = _likeliest_separator(labels)
    if not joined:
        return []
    finding = f"classes such as {joined[0]!r} are other classes joined."
    if option := _option_with(mark, labels):
        raise DataError(
            f"{train.source}: {finding} But the option {option!r} has {mark!r} in it too, so no "
            "separator can part them. Take it out of that option, or join them by another mark."
        )
    setting = options.spell("label_separator", _SEPARATOR_NAMES.get(mark, mark))
    finding += f" If a row can have several labels: {setting}."
    if len(joined) > 1 and 2 * len(joined) > having_mark:
        raise DataError(
            f"{train.source}: {finding} If not: {options.spell('label_separator', 'none')}."
        )
    return [f"WARNING: {finding}"] if mark in _USUAL_SEPARATORS else []


def _likeliest_separator(labels: Sequence[str]) -> tuple[str, list[str], int]:
    """The mark; the labels that it splits wholly into others; and how many it splits.

    Each mark is tried as the setting would be. One that a lone label has too would cut that label.
    """
    marks = Counter(mark for label in labels for mark in set(_JOINER.findall(label)))
    tried = []
    for mark, having_it in marks.most_common(10):
        parts = {label: _parts(label, mark) for label in labels}
        alone = {part for found in parts.values() if len(found) == 1 for part in found}
        joined = [label for label, found in parts.items() if len(found) > 1 and found <= alone]
        split = sum(len(found) > 1 for found in parts.values())
        merit = len(joined), having_it == split, mark != " "
        tried.append((merit, (mark, joined, split)))
    return max(tried)[1] if tried else ("", [], 0)


def _parts(label: str, mark: str) -> set[str]:
    return {part.strip() for part in split_cell(label, mark)} - {""}


def _option_with(mark: str, labels: Sequence[str]) -> str | None:
    """A class with the mark in it, whose parts never come apart, and that is joined to others."""
    if len(labels) > _MOST_OPTIONS:
        return None
    for label in labels:
        parts = _parts(label, mark)
        sharing = [other for other in labels if parts & _parts(other, mark)]
        if len(parts) > 1 and len(sharing) > 1 and all(label in other for other in sharing):
            return label
    return None


def _refuse_measurements(train: Labelled, spellings: Counter[str]) -> None:
    values = {label_key(label, False) for label in spellings}
    are_shares = len(values) >= _FEWEST_SHARES and all(map(_SHARE.fullmatch, values))
    are_computed = all(map(_NUMBER.fullmatch, values)) and any(map(_COMPUTED.fullmatch, values))
    if are_shares or are_computed:
        what = "shares or probabilities" if are_shares else "measurements or scores"
        raise DataError(
            f"{train.source}: column {train.layout.label!r} has numbers such as "
            f"{max(values, key=len)}, so it seems to hold {what}, not classes. To predict "
            "such numbers, add dataset.order=numeric. Or name another column."
        )


def _refuse_an_id(train: Labelled, spellings: Counter[str], options: ReadOptions) -> None:
    rows, once = len(train.texts), sum(count == 1 for count in spellings.values())
    if once > 0.5 * spellings.total() and (rows >= _FEWEST_ROWS_FOR_AN_ID or once == rows > 4):
        are_numbers = all(_NUMBER.fullmatch(label.strip()) for label in spellings)
        raise DataError(
            f"{train.source}: column {train.layout.label!r} has {len(spellings):,} different "
            f"values in {rows:,} rows, so it looks like an id or a text, not a label. Name the "
            f"label column ({options.spell('label', 'NAME')}), or split cells that hold several "
            f"labels ({options.spell('label_separator', ',')})."
            + " To predict such numbers, add dataset.order=numeric."
            * are_numbers
        )


def _maybe_missing(spellings: Counter[str], options: ReadOptions) -> list[str]:
    found = [label.strip() for label in spellings if label.strip().lower() in _MAYBE_MISSING]
    if not found:
        return []
    setting = options.spell("missing_labels", f"[{','.join(found)}]")
    return [
        f"{' and '.join(found)} is kept as a class. If it means that there is no label: {setting}."
    ]


def _lone_number(spellings: Counter[str]) -> list[str]:
    numbers = [label for label in spellings if _NUMBER.fullmatch(label.strip())]
    if len(spellings) < 3 or len(numbers) != 1 or label_key(numbers[0], False) not in ("0", "-1"):
        return []
    return [
        f"WARNING: {spellings[numbers[0]]:,} rows have the label {numbers[0]}, among classes that "
        "are words. It may stand for no label, or for a workbook's formula that was never "
        "calculated: then open the workbook, and save it again."
    ]

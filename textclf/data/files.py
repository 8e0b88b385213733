"""Users' own data as a corpus."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, IncompatibleError, SettingError
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus, Layout, check_size
from textclf.data.dataset import Dataset
from textclf.data.labelled import Labelled, read_labelled
from textclf.data.labels import LabelCells, factorize, joined_labels, likely_slips, name_classes
from textclf.data.tables.table import (
    Column,
    Escape,
    Format,
    Header,
    RawTable,
    ReadOptions,
    fold,
    named_character,
)
from textclf.data.times import parse_times

_FEWEST_ROWS_FOR_AN_ID = 20
_MERGES_SHOWN = 5
_USUAL_SEPARATORS = ",", ";", "|", "#"


@dataclass(frozen=True)
class FileDataset(Dataset):
    """dataset=file: the user's own tables."""

    prefix: ClassVar[str] = "dataset."  # how the user spells these options

    path: str | RawTable | None
    test_path: str | RawTable | None
    validation_path: str | RawTable | None
    extra_path: str | RawTable | None
    text: Column | tuple[Column, ...]
    label: Column | tuple[Column, ...]
    group: Column | None
    weight: Column | None
    time: Column | None
    time_format: str | None
    label_separator: str | None
    keep_label_case: bool
    format: Format | None
    header: Header
    encoding: str | None
    separator: str | None
    quote: str | None
    escape: Escape | None
    sheet: Column | None
    test_sheet: Column | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is None:
            raise SettingError("dataset=file needs a file: add dataset.path=your-file.csv.")
        if self.time is not None and self.has_validation_set:
            raise IncompatibleError(
                "dataset.time cuts the folds, and dataset.validation_path stands in for them. "
                "Leave one out."
            )

    @property
    def has_validation_set(self) -> bool:
        return self.validation_path is not None

    @property
    def overrules(self) -> dict[str, str]:
        if self.has_validation_set:
            return dict.fromkeys(["cv.folds", "cv.repeats"], "dataset.validation_path")
        return {} if self.time is None else {"cv.repeats": "dataset.time"}

    def read(self) -> Corpus:
        options = ReadOptions(
            self.format,
            self.encoding,
            self.separator,
            self.quote,
            self.escape,
            self.header,
            self.sheet,
            self.prefix,
        )
        parts = self._read_parts(options)
        corpus = to_corpus(parts, options)
        fitted = [part for part in parts if part.account.part in ("train", "extra")]
        if self.weight is not None:
            weights = np.concatenate([_weights(part) for part in parts])
            corpus = replace(corpus, targets=replace(corpus.targets, weights=weights))
        if self.time is not None:
            cells = [cell for part in fitted for cell in part.extras["time"].tolist()]
            source = " or ".join(part.source for part in fitted)
            times = parse_times(
                cells, corpus.row_numbers[: len(cells)], source, self.time_format, options
            )
            span = f"Times run from {cells[times.argmin()]} to {cells[times.argmax()]}."
            corpus = replace(corpus, times=times, notes=(*corpus.notes, span))
        return corpus

    def _read_parts(self, options: ReadOptions) -> list[Labelled]:
        assert self.path is not None
        text = self.text if isinstance(self.text, tuple) else (self.text,)
        separator = named_character(self.label_separator) if self.label_separator else None
        layout = Layout(text, _lone_or_several(self.label), separator, self.keep_label_case)
        train = read_labelled(
            self.path, "train", layout, self._columns("group", "time", "weight"), options
        )
        notes = _check_separator(train, options)
        train = replace(train, notes=(*train.notes, *notes))
        _check_not_an_id(train, options)
        others = []
        # Without its groups, a file that trains or is validated on could share them unseen.
        if self.extra_path is not None:
            needed, optional = self._columns("group", "time"), self._columns("weight")
            others.append(
                read_labelled(self.extra_path, "extra", layout, needed, options, optional)
            )
        if self.validation_path is not None:
            needed = self._columns("group")
            others.append(
                read_labelled(self.validation_path, "validation", layout, needed, options)
            )
        if self.test_sheet is not None:
            options = replace(options, sheet=self.test_sheet)
        if self.test_sheet is not None or self.test_path is not None:
            path = self.path if self.test_path is None else self.test_path
            others.append(read_labelled(path, "test", layout, {}, options, self._columns("group")))
        # The training file alone decides the kind of task.
        if not train.not_one_label.any():
            others = [part.with_one_label_a_row() for part in others]
        return [train, *others]

    def _columns(self, *options: str) -> dict[str, Column]:
        named = {"group": self.group, "time": self.time, "weight": self.weight}
        return {option: column for option in options if (column := named[option]) is not None}


@dataclass(frozen=True)
class Sample(Dataset):
    """dataset=sample: the bundled, model-written support tickets."""

    text: Column | tuple[Column, ...]

    def read(self) -> Corpus:
        path, options = (
            Path(__file__).with_name("sample_tickets.csv"),
            ReadOptions(encoding="utf-8"),
        )
        layout = Layout(self.text if isinstance(self.text, tuple) else (self.text,), "queue")
        corpus = to_corpus([read_labelled(str(path), "train", layout, {}, options)], options)
        return replace(
            corpus, name="the bundled sample: model-written, model-labelled support tickets"
        )


def to_corpus(parts: list[Labelled], options: ReadOptions) -> Corpus:
    """Join the labelled files into one corpus.

    The parts are in the corpus's order, and each one's account says which it is.
    """
    train, layout = parts[0], parts[0].layout
    sizes = Counter({part.account.part: len(part.texts) for part in parts[1:]})
    train_spellings = train.labels.spellings()
    other_spellings = sum((part.labels.spellings() for part in parts[1:]), Counter[str]())
    classes, merged = name_classes(train_spellings, other_spellings, layout.keep_label_case)
    labels = {name: code for code, name in enumerate(sorted(set(classes.values())))}
    cells = LabelCells.concatenate([part.labels for part in parts])
    pairs = [
        (place, labels[classes[spelling]])
        for place, spellings in enumerate(cells.distinct)
        for spelling in spellings or ()
        if spelling in classes
    ]
    check_size(len(cells.codes), len(labels))
    places, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    by_cell = Targets.from_pairs(places, codes, (len(cells.distinct), len(labels)))
    notes = [note for part in parts for note in part.notes] + _merge_note(merged, options)
    notes += _slip_notes(train_spellings + other_spellings, classes)
    corpus = Corpus(
        " and ".join(part.source for part in parts),
        Strings.concatenate([part.texts for part in parts]),
        by_cell.take(cells.codes),
        tuple(labels),
        len(train.texts),
        np.concatenate([part.numbers for part in parts]),
        tuple(part.account for part in parts),
        multilabel=bool(train.not_one_label.any()),
        notes=tuple(dict.fromkeys(notes)),
        layout=layout,
        n_extra=sizes["extra"],
        n_validation=sizes["validation"],
    )
    return _with_groups(corpus, parts) if "group" in train.extras else corpus


def _merge_note(merged: list[list[str]], options: ReadOptions) -> list[str]:
    if not merged:
        return []
    shown = "; ".join(" = ".join(map(repr, spellings)) for spellings in merged[:_MERGES_SHOWN])
    more = f"; and {len(merged) - _MERGES_SHOWN} more" if len(merged) > _MERGES_SHOWN else ""
    keep = options.spell("keep_label_case", True)
    return [
        f"Labels that differ only in space, form, case or a final .0 are one class: {shown}{more}. "
        f"To keep cases apart: {keep}."
    ]


def _slip_notes(spellings: Counter[str], classes: dict[str, str]) -> list[str]:
    rows = Counter[str]()
    for spelling, count in spellings.items():
        rows[classes[spelling]] += count
    return [
        f"WARNING: the label {rare!r} is a class of its own, apart from {common!r}."
        for rare, common in likely_slips(rows)[:_MERGES_SHOWN]
    ]


def _lone_or_several(label: Column | tuple[Column, ...]) -> Column | tuple[Column, ...]:
    if label == ():
        raise SettingError("dataset.label names no column.")
    return label[0] if isinstance(label, tuple) and len(label) == 1 else label


def _check_separator(train: Labelled, options: ReadOptions) -> list[str]:
    """Refuse a label separator that never occurs, and classes that plainly need one."""
    separator = train.layout.label_separator
    if separator and not any(len(cell or ()) > 1 for cell in train.labels.distinct):
        raise DataError(
            f"No label of {train.source} has the separator {separator!r}. Leave it out, or name "
            "the one that it has: a character, or space, tab, comma, semicolon or pipe."
        )
    if separator is not None or train.not_one_label.any():
        return []
    mark, joined, having_mark = joined_labels(list(train.labels.spellings()))
    if not joined:
        return []
    setting = options.spell("label_separator", {" ": "space", "\t": "tab"}.get(mark, mark))
    finding = (
        f"classes such as {joined[0]!r} are other classes joined. If a row can have several "
        f"labels: {setting}."
    )
    if len(joined) > 1 and 2 * len(joined) > having_mark:
        raise DataError(
            f"{train.source}: {finding} If not: {options.spell('label_separator', 'none')}."
        )
    return [f"WARNING: {finding}"] if mark in _USUAL_SEPARATORS else []


def _check_not_an_id(train: Labelled, options: ReadOptions) -> None:
    spellings, rows = train.labels.spellings(), len(train.texts)
    once = sum(count == 1 for count in spellings.values())
    if once > 0.5 * spellings.total() and (rows >= _FEWEST_ROWS_FOR_AN_ID or once == rows > 4):
        raise DataError(
            f"{train.source}: column {train.layout.label!r} has {len(spellings):,} different "
            "values "
            f"in {rows:,} rows, so it looks like an id or a text, not a label. Name the label "
            f"column ({options.spell('label', 'NAME')}), or split cells that hold several labels "
            f"({options.spell('label_separator', ',')})."
        )


def _weights(part: Labelled) -> Array:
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


def _with_groups(corpus: Corpus, parts: list[Labelled]) -> Corpus:
    cells = [part.extras.get("group", Strings.pack([""] * len(part.texts))) for part in parts]
    groups = _group_codes(Strings.concatenate(cells))
    notes = corpus.notes
    shared = np.count_nonzero(np.isin(groups[corpus.test_rows], groups[: corpus.n_fitted]))
    if shared:
        notes += (
            f"{shared:,} test rows ({shared / corpus.n_test:.1%}) have a group that is also in "
            "training, so the test score is not one on new groups.",
        )
    return replace(corpus, groups=groups, notes=notes)


def _group_codes(cells: Strings) -> Array:
    """A row with an empty cell is in a group of its own."""
    codes, distinct = factorize(cells)
    keys: dict[str, int] = {"": 0}
    codes = np.array([keys.setdefault(fold(cell), len(keys)) for cell in distinct])[codes]
    return np.where(codes > 0, codes, len(keys) + np.arange(len(codes)))

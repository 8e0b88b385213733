"""Users' own data as a corpus."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from textclf.base.errors import DataError, SettingError
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Corpus, Dataset, Layout, check_size, indicator
from textclf.data.labelled import Labelled, read_labelled
from textclf.data.labels import LabelCells, factorize, joined_labels, likely_slips, name_classes
from textclf.data.tables.table import (
    Column,
    Format,
    Header,
    MissingColumnError,
    ReadOptions,
    Table,
    fold,
)
from textclf.data.times import parse_times

_FEWEST_ROWS_FOR_AN_ID = 20
_MERGES_SHOWN = 5


@dataclass(frozen=True)
class FileDataset(Dataset):
    prefix: ClassVar[str] = "dataset."  # how the user spells these options

    path: str | Table | None
    test_path: str | Table | None
    text: Column | tuple[Column, ...]
    label: Column
    group: Column | None
    time: Column | None
    time_format: str | None
    label_separator: str | None
    keep_label_case: bool
    format: Format | None
    header: Header
    encoding: str | None
    separator: str | None
    quote: str | None
    sheet: Column | None
    test_sheet: Column | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is None:
            raise SettingError("dataset=file needs a file: add dataset.path=your-file.csv.")

    def read(self) -> Corpus:
        assert self.path is not None
        spelling = self.format, self.encoding, self.separator, self.quote, self.header, self.sheet
        options = ReadOptions(*spelling, self.prefix)
        text = self.text if isinstance(self.text, tuple) else (self.text,)
        layout = Layout(text, self.label, self.label_separator or None, self.keep_label_case)
        extras = {"group": self.group, "time": self.time}
        wanted = {option: column for option, column in extras.items() if column is not None}
        parts = [train := read_labelled(self.path, "train", layout, wanted, options)]
        _check_not_an_id(train, options)
        if self.test_sheet is not None:
            path = self.path if self.test_path is None else self.test_path
            parts.append(self._read_test(path, layout, replace(options, sheet=self.test_sheet)))
        elif self.test_path is not None:
            parts.append(self._read_test(self.test_path, layout, options))
        corpus = to_corpus(parts, options)
        if self.group is not None:
            corpus = _with_groups(corpus, parts)
        if self.time is not None:
            cells = train.extras["time"].tolist()
            times = parse_times(cells, train.numbers, train.source, self.time_format, options)
            span = f"Times run from {cells[times.argmin()]} to {cells[times.argmax()]}."
            corpus = replace(corpus, times=times, notes=(*corpus.notes, span))
        return corpus

    def _read_test(self, path: str | Table, layout: Layout, options: ReadOptions) -> Labelled:
        """With its groups, if it has them."""
        if self.group is not None:
            with suppress(MissingColumnError):
                return read_labelled(path, "test", layout, {"group": self.group}, options)
        return read_labelled(path, "test", layout, {}, options)


@dataclass(frozen=True)
class Sample(Dataset):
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
    """The first part trains, and a second one tests."""
    train, layout = parts[0], parts[0].layout
    train_spellings = train.labels.spellings()
    test_spellings = parts[1].labels.spellings() if len(parts) > 1 else Counter[str]()
    classes, merged = name_classes(train_spellings, test_spellings, layout.keep_label_case)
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
    by_cell = indicator(places, codes, (len(cells.distinct), len(labels)))
    notes = [note for part in parts for note in part.notes] + _merge_note(merged, options)
    notes += _slip_notes(train_spellings + test_spellings, classes)
    if layout.label_separator is None:
        notes += _joined_note(list(labels), options)
    return Corpus(
        " and ".join(part.source for part in parts),
        Strings.concatenate([part.texts for part in parts]),
        by_cell.take(cells.codes, axis=0),
        tuple(labels),
        len(train.texts),
        np.concatenate([part.numbers for part in parts]),
        tuple(part.account for part in parts),
        multilabel=bool((by_cell.sum(axis=1)[cells.codes] != 1).any()),
        notes=tuple(dict.fromkeys(notes)),
        layout=layout,
    )


def _merge_note(merged: list[list[str]], options: ReadOptions) -> list[str]:
    if not merged:
        return []
    shown = "; ".join(" = ".join(map(repr, spellings)) for spellings in merged[:_MERGES_SHOWN])
    more = f"; and {len(merged) - _MERGES_SHOWN} more" if len(merged) > _MERGES_SHOWN else ""
    keep = options.spell("keep_label_case", True)
    return [
        f"Labels that differ only in space, form or case are one class: {shown}{more}. "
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


def _joined_note(labels: list[str], options: ReadOptions) -> list[str]:
    mark, found = joined_labels(labels)
    if not found:
        return []
    return [
        f"WARNING: {len(found):,} classes, such as {found[0]!r}, are other classes joined. If a "
        f"row can have several labels: {options.spell('label_separator', mark)}."
    ]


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


def _with_groups(corpus: Corpus, parts: list[Labelled]) -> Corpus:
    cells = Strings.concatenate([part.extras["group"] for part in parts if part.extras])
    train, test = np.split(_group_codes(cells), [corpus.n_train])
    notes = corpus.notes
    if shared := np.count_nonzero(np.isin(test, train)):
        notes += (
            f"{shared:,} test rows ({shared / len(test):.1%}) have a group that is also in "
            "training, so the test score is not one on new groups.",
        )
    return replace(corpus, groups=train, notes=notes)


def _group_codes(cells: Strings) -> Array:
    """A row with an empty cell is in a group of its own."""
    codes, distinct = factorize(cells)
    keys: dict[str, int] = {"": 0}
    codes = np.array([keys.setdefault(fold(cell), len(keys)) for cell in distinct])[codes]
    return np.where(codes > 0, codes, len(keys) + np.arange(len(codes)))

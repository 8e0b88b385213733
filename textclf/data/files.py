"""Users' own data as a corpus."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError, IncompatibleError, SettingError
from textclf.base.machine import memory_bytes
from textclf.base.rows import Column, FeatureColumn, declared_columns, several
from textclf.data.assembly import to_corpus
from textclf.data.corpus import Corpus, Layout
from textclf.data.dataset import Dataset
from textclf.data.label_checks import check_labels
from textclf.data.labelled import Labelled, RowSample, read_labelled
from textclf.data.labels.ordered import order_of
from textclf.data.tables.parts import unpacked_bytes
from textclf.data.tables.table import Escape, Format, Header, RawTable, ReadOptions, named_character
from textclf.data.times import from_time_on, parse_times
from textclf.data.unlabelled import with_unlabelled, without_labelled_texts
from textclf.data.weights import refuse_votes_as_rows, weights_of

_HARMLESS_BYTES, _MEMORY_A_BYTE = 20_000_000, 16  # of text, in a job with folds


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
    unlabelled_path: str | RawTable | None = None
    descriptions: str | RawTable | None = None
    test_from: str | int | float | None = None
    missing_labels: tuple[str | int, ...] = ()
    row_per_label: bool = False
    sharded: bool | Literal["auto"] = "auto"
    votes: Column | tuple[Column, ...] | None = None
    slices: Column | tuple[Column, ...] = ()
    features: Column | tuple[Column, ...] = ()
    categorical: Column | tuple[Column, ...] = ()
    order: Literal["numeric"] | tuple[str | int | float | bool, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is None:
            raise SettingError("dataset=file needs a file: add dataset.path=your-file.csv.")
        if self.time is not None and self.has_validation_set:
            raise IncompatibleError(
                "dataset.time cuts the folds, and dataset.validation_path stands in for them. "
                "Leave one out."
            )
        if self.test_from is not None and self.time is None:
            raise SettingError("dataset.test_from needs dataset.time, the column of the times.")
        if self.test_from is not None and (self.test_path, self.test_sheet) != (None, None):
            raise IncompatibleError(
                "dataset.test_from takes the test set from the training file, so it cannot go "
                "with dataset.test_path or test_sheet."
            )
        if self.votes is not None and (self.order or self.row_per_label or self.unlabelled_path):
            raise IncompatibleError(
                "dataset.votes cannot go with dataset.order, row_per_label or unlabelled_path. For "
                "ratings by several people, make their mean the label."
            )
        if self.extra_weight is not None and self.extra_path is None:
            raise IncompatibleError(
                "dataset.extra_weight has no effect without dataset.extra_path."
            )
        if self.feature_columns and self.unlabelled_path is not None:
            raise IncompatibleError(
                "dataset.unlabelled_path is read as texts alone, so it cannot go with "
                "dataset.features. Leave one out."
            )

    @property
    def feature_columns(self) -> tuple[FeatureColumn, ...]:
        return declared_columns(several(self.features), several(self.categorical))

    @property
    def has_validation_set(self) -> bool:
        return self.validation_path is not None

    @property
    def is_sharded(self) -> bool:
        return self.limit is None and (self.sharded is True or self._is_too_large)

    @cached_property
    def _is_too_large(self) -> bool:
        if self.sharded is False or not isinstance(self.path, str):
            return False
        size = unpacked_bytes(Path(self.path).expanduser())
        return size > _HARMLESS_BYTES and _MEMORY_A_BYTE * size > memory_bytes()

    @property
    def overrules(self) -> dict[str, str]:
        if self.is_sharded:
            return {"cv.repeats": "dataset.sharded"}
        if self.has_validation_set:
            return dict.fromkeys(["cv.folds", "cv.repeats"], "dataset.validation_path")
        return {} if self.time is None else {"cv.repeats": "dataset.time"}

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(
            self.format,
            self.encoding,
            self.separator,
            self.quote,
            self.escape,
            self.header,
            self.sheet,
            self.prefix,
        )

    @property
    def layout(self) -> Layout:
        separator = named_character(self.label_separator) if self.label_separator else None
        return Layout(
            several(self.text),
            _lone_or_several(self.label),
            separator,
            self.keep_label_case,
            missing_labels=tuple(map(str, self.missing_labels)),
            row_per_label=self.row_per_label,
            features=self.feature_columns,
            order=order_of(self.order),
            votes=several(self.votes),
        )

    def load(self) -> Corpus:
        return without_labelled_texts(super().load())

    def read(self) -> Corpus:
        options = self.options
        parts = self._read_parts(options)
        if self.test_from is not None:
            parts = self._cut_in_time(parts, options)
        if self.feature_columns:
            parts = self._with_columns(parts, options)
        corpus = to_corpus(parts, options)
        fitted = [part for part in parts if part.account.part in ("train", "extra")]
        if self.weight is not None:
            weights = np.concatenate([weights_of(part) for part in parts])
            corpus = replace(corpus, targets=replace(corpus.targets, weights=weights))
            refuse_votes_as_rows(corpus)
        if self.time is not None:
            cells = [cell for part in fitted for cell in part.extras["time"].tolist()]
            source = " or ".join(part.source for part in fitted)
            times = parse_times(
                cells, corpus.row_numbers[: len(cells)], source, self.time_format, options
            )
            span = f"Times run from {cells[times.argmin()]} to {cells[times.argmax()]}."
            # Descriptions were there from the start.
            times = np.append(times, np.full(corpus.n_fitted - len(times), times.min()))
            corpus = replace(corpus, times=times, notes=(*corpus.notes, span))
        if self.unlabelled_path is not None:
            corpus = with_unlabelled(corpus, self.unlabelled_path, options)
        return corpus

    def _read_parts(self, options: ReadOptions) -> list[Labelled]:
        assert self.path is not None
        layout, sample = self.layout, None
        if self.limit is not None and self._is_too_large:
            sample = RowSample(self.limit, self.seed)
        train = read_labelled(
            self.path,
            "train",
            layout,
            self._columns("group", "time", "weight") | self._slices,
            options,
            sample=sample,
        )
        layout = replace(layout, votes=train.layout.votes)
        if not (layout.order or layout.votes):
            train = replace(train, notes=(*train.notes, *check_labels(train, options)))
        others = []
        # Without its groups, a file that trains or is validated on could share them unseen.
        if self.extra_path is not None:
            needed, optional = self._columns("group", "time"), self._columns("weight")
            others.append(
                read_labelled(self.extra_path, "extra", layout, needed, options, optional)
            )
        if self.descriptions is not None:
            others.append(_read_descriptions(self.descriptions, layout, options))
        if self.validation_path is not None:
            needed = self._columns("group")
            others.append(
                read_labelled(
                    self.validation_path, "validation", layout, needed | self._slices, options
                )
            )
        others += self.read_test(layout)
        # The training file alone decides the kind of task.
        if not (layout.order or layout.votes or train.not_one_label.any()):
            others = [part.with_one_label_a_row() for part in others]
        return [train, *others]

    def read_test(self, layout: Layout) -> list[Labelled]:
        """Empty if there is no test file."""
        path, options = self.path if self.test_path is None else self.test_path, self.options
        if path is None or (self.test_sheet is None and self.test_path is None):
            return []
        options = options if self.test_sheet is None else replace(options, sheet=self.test_sheet)
        return [
            read_labelled(path, "test", layout, {}, options, self._columns("group") | self._slices)
        ]

    def _with_columns(self, parts: list[Labelled], options: ReadOptions) -> list[Labelled]:
        """The training rows alone decide each column's kind. Descriptions have no columns."""
        train, *others = parts
        columns = train.cells.infer(self.feature_columns, self.time_format, options)
        others = [
            part if part.cells is None else part.with_columns(part.cells.read([*columns], options))
            for part in others
        ]
        return [train.with_columns(columns), *others]

    def _cut_in_time(self, parts: list[Labelled], options: ReadOptions) -> list[Labelled]:
        """The training file's later rows are the test set, and later extra rows are left out."""

        def is_later(part: Labelled) -> Array:
            cells, start = part.extras["time"].tolist(), str(self.test_from)
            return from_time_on(start, cells, part.numbers, part.source, self.time_format, options)

        whole, *others = parts
        is_test = is_later(whole)
        if is_test.all() or not is_test.any():
            side = "before" if is_test.all() else "at or after"
            raise DataError(f"{whole.source} has no row {side} dataset.test_from={self.test_from}.")
        train = whole.take(np.flatnonzero(~is_test), "train", whole.account.dropped)
        test = whole.take(np.flatnonzero(is_test), "test", ())
        if not (self.order or train.not_one_label.any()):
            test = test.with_one_label_a_row()
        reason = "from the test set's time"
        others = [p.without(is_later(p), reason) if "time" in p.extras else p for p in others]
        return [train, *others, test]

    @property
    def _slices(self) -> dict[str, Column]:
        return {f"slices {column}": column for column in several(self.slices)}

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
        layout = Layout(several(self.text), "queue")
        corpus = to_corpus([read_labelled(str(path), "train", layout, {}, options)], options)
        return replace(
            corpus, name="the bundled sample: model-written, model-labelled support tickets"
        )


def _read_descriptions(given: str | RawTable, layout: Layout, options: ReadOptions) -> Labelled:
    """Each description is one more row of its label. The file is read by its own form."""
    columns = Layout(("description",), "label", keep_label_case=layout.keep_label_case)
    try:
        return read_labelled(given, "descriptions", columns, {}, ReadOptions(prefix=options.prefix))
    except DataError as error:  # its further lines would advise settings of the training file
        cause = str(error).partition("\n")[0].removesuffix(" Its columns are:")
        raise DataError(
            f"{cause} dataset.descriptions is a table with the columns label and description."
        ) from error


def _lone_or_several(label: Column | tuple[Column, ...]) -> Column | tuple[Column, ...]:
    if label == ():
        raise SettingError("dataset.label names no column.")
    return label[0] if isinstance(label, tuple) and len(label) == 1 else label

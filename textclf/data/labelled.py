"""The usable rows of one labelled file, with every other row accounted for."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.machine import memory_bytes
from textclf.base.rows import Column, FeatureColumn, Rows
from textclf.base.strings import Strings, blank
from textclf.data.corpus import NO_TEXT, Account, Dropped, Layout, name_rows
from textclf.data.label_names import label_key
from textclf.data.labels import LabelCells, factorize
from textclf.data.tables.annotations import VOTES_SUFFIX
from textclf.data.tables.columns import as_strings
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import RawTable, ReadOptions, Wanted, empty_rows, fold, texts_of
from textclf.data.votes import Votes, are_multilabel, read_votes

_BYTES_A_ROW, _HARMLESS_BYTES, _COPIES_IN_TRAINING = 30, 50_000_000, 4
_ROWS_EXAMINED, _FEWEST_EXAMINED = 5_000, 20
_TELLING = 0.1  # of the errors that guessing the commonest label makes


@dataclass(frozen=True, eq=False)
class Labelled:
    """One file's usable texts and labels, with an account of its other rows."""

    source: str
    texts: Rows
    labels: LabelCells
    extras: dict[str, Strings]  # by option, such as `group` or `slices department`
    numbers: Array
    account: Account
    notes: tuple[str, ...]
    layout: Layout  # with the columns as this file names them
    cells: Any = None  # of the layout's features, until they are read into the `texts`

    @cached_property
    def not_one_label(self) -> Array:
        """Flags for the rows that have several labels, or an empty list of them."""
        keep_case = self.layout.keep_label_case
        counts = [
            1
            if isinstance(cell, Votes)
            else len({label_key(label, keep_case) for label in cell or ()})
            for cell in self.labels.distinct
        ]
        return np.asarray(np.array(counts)[self.labels.codes] != 1)

    def with_one_label_a_row(self) -> Labelled:
        """Without the other rows, which a model of one label a row can neither learn nor match."""
        if not self.not_one_label.any():
            return self
        reason = "without exactly one label, which each training row has"
        if self.not_one_label.all():
            raise DataError(f"Every row of {self.source} is {reason}. Check its label column.")
        return self.without(self.not_one_label, reason)

    def without(self, flags: Array, reason: str) -> Labelled:
        """With the flagged rows dropped for this reason."""
        if not flags.any():
            return self
        dropped = *self.account.dropped, Dropped(reason, self.numbers[flags])
        return self.take(np.flatnonzero(~flags), self.account.part, dropped)

    def take(self, kept: Array, part: str, dropped: tuple[Dropped, ...]) -> Labelled:
        """These rows, as a part with an account of its own."""
        return replace(
            self,
            texts=self.texts.take(kept),
            labels=self.labels.take(kept),
            extras={option: cells.take(kept) for option, cells in self.extras.items()},
            numbers=self.numbers[kept],
            account=Account(part, len(kept), dropped),
            cells=None if self.cells is None else self.cells.take(kept),
        )

    def with_columns(self, columns: dict[FeatureColumn, Array]) -> Labelled:
        """With these values in place of its `cells`."""
        texts, layout = (
            replace(self.texts, columns=columns),
            replace(self.layout, features=(*columns,)),
        )
        return replace(self, texts=texts, layout=layout, cells=None)


def read_labelled(
    given: str | RawTable,
    part: str,
    layout: Layout,
    extras: dict[str, Column],
    options: ReadOptions,
    optional: dict[str, Column] | None = None,
) -> Labelled:
    """Read a file's texts and labels.

    `extras` are further columns, by the option that names each. `optional` may be absent.
    """
    columns = list(Wanted.of(layout.text, layout.features).columns)
    # A file that only has the label may stand beside one with votes.
    wanted = layout.votes if part == "train" else ()
    columns += [("label", column) for column in wanted or layout.label_columns * (not layout.votes)]
    pieces, dropped, notes = list[_Piece](), defaultdict(list), []
    held_bytes = 0
    for table in read_tables(given, Wanted((*columns, *extras.items())), options):
        if not len(table) and not pieces:
            continue
        table = table.with_paths(
            [
                *layout.text,
                *layout.label_columns,
                *layout.votes,
                *extras.values(),
                *(optional or {}).values(),
            ]
        )
        if not pieces:
            extras = extras | {o: c for o, c in (optional or {}).items() if table.has(c)}
        piece = _Piece(table, layout, extras, options, bool(wanted))
        pieces.append(piece)
        notes += [*table.notes, *piece.notes]
        held_bytes += len(piece.texts.data) + _BYTES_A_ROW * len(table) * (1 + len(layout.features))
        if held_bytes > _HARMLESS_BYTES and held_bytes > memory_bytes() / _COPIES_IN_TRAINING:
            raise DataError(
                f"{table.source} is too large for {memory_bytes() / 1e9:.1f} GB of memory: by row "
                f"{table.numbers[-1]:,} it holds {held_bytes // 10**6:,} MB. Use a sample of it."
            )
        for entry in (*table.dropped, *piece.dropped):
            dropped[entry.reason].append(entry.rows)
    if not pieces:
        raise DataError(f"{given if isinstance(given, str) else 'The data'} has no rows of data.")
    numbers = np.concatenate([piece.numbers for piece in pieces])
    reasons = [Dropped(reason, np.sort(np.concatenate(rows))) for reason, rows in dropped.items()]
    account = Account(part, len(numbers), tuple(reasons))
    if not len(numbers):
        raise DataError(f"{pieces[0].source} has no row with both a text and a label. {account}.")
    rows = Labelled(
        pieces[0].source,
        Rows.joined([piece.texts for piece in pieces]),
        LabelCells.concatenate([piece.labels for piece in pieces]),
        {option: Strings.concatenate([p.extras[option] for p in pieces]) for option in extras},
        numbers,
        account,
        tuple(dict.fromkeys(notes)),
        pieces[0].layout,
        pieces[0].cells.joined([piece.cells for piece in pieces]) if layout.features else None,
    )
    if rows.layout.votes and not are_multilabel(rows.labels):
        rows = rows.without(np.array([not cell for cell in rows.labels.in_use()]), "with no vote")
    return _with_a_row_a_text(rows) if layout.row_per_label else rows


def _with_a_row_a_text(rows: Labelled) -> Labelled:
    """A text's first row gets the labels of its other rows."""
    _, firsts, text_of = np.unique(factorize(rows.texts)[0], return_index=True, return_inverse=True)
    is_later = firsts[text_of] != np.arange(len(text_of))
    merged = rows.without(is_later, "joined to the first row with their text")
    return replace(merged, labels=rows.labels.merged(text_of))


class _Piece:
    """The wanted cells of one table's usable rows."""

    def __init__(
        self,
        table: RawTable,
        layout: Layout,
        extras: dict[str, Column],
        options: ReadOptions,
        needs_votes: bool,
    ) -> None:
        texts = texts_of(table, layout.text, options)
        text_places = table.text_places(layout.text, options)
        vote_places = _vote_places(table, layout, needs_votes, options)
        label_places = vote_places or _label_places(table, layout, options)
        if both := set(label_places) & set(text_places):
            raise DataError(
                f"{table.source}: column {table.names[min(both)] or min(both)!r} is both the label "
                "and part of the text, so a model would only read the answer off it."
            )
        if vote_places:
            labels = read_votes(table, vote_places, layout)
        else:
            labels = _read_labels(table, label_places, layout)
            labels = labels.without(layout.missing_labels) if layout.missing_labels else labels
        label_place = label_places[0]
        no_text, no_label = blank(texts), labels.missing
        is_empty = empty_rows(table, texts)
        if layout.features:  # they may be all that a row has
            no_text = is_empty
        repeats = _repeats_header(table, texts, text_places, labels, label_place)
        reasons = {
            "empty": is_empty,
            NO_TEXT: no_text & ~is_empty,
            "with no label": no_label & ~no_text,
            "repeating the header": repeats,
        }
        kept = np.flatnonzero(~(no_text | no_label | repeats))

        def usable(cells: Any) -> Any:
            return cells if len(kept) == len(cells) else cells.take(kept)

        def named(place: int) -> Column:
            name = table.names[place]
            return name if name and list(map(fold, table.names)).count(fold(name)) == 1 else place

        self.source, self.numbers = table.source, table.numbers[kept]
        self.texts, self.labels = usable(texts), labels.take(kept)
        self.extras = {
            option: usable(
                as_strings(table.columns[table.find(option.split()[0], column, options)])
            )
            for option, column in extras.items()
        }
        self.cells: Any = None
        if layout.features:
            self.cells = usable(_feature_cells(table, layout, label_places, options))
        self.dropped = [Dropped(why, table.numbers[f]) for why, f in reasons.items() if f.any()]
        self.notes = _stray_cells(table, [*text_places, label_place], options)
        if len(text_places) > 1:
            self.notes += _telling_columns(table, text_places, kept, self.labels)
        label: Column | tuple[Column, ...] = layout.label
        if vote_places:
            layout = replace(layout, votes=tuple(map(named, vote_places)))
        elif isinstance(label, tuple):
            label = tuple(map(named, label_places))
        elif len(label_places) == 1:
            label = named(label_place)
        else:
            self.notes.append(f"The {len(label_places)} columns named {label!r} all give labels.")
        text = tuple(map(named, text_places))
        self.layout = replace(layout, text=text, label=label, has_header=table.has_header)


def _feature_cells(
    table: RawTable, layout: Layout, label_places: list[int], options: ReadOptions
) -> Any:
    from textclf.data.columns.reading import Cells  # imports Arrow's functions, which is slow

    names = [column.name for column in layout.features]
    for name in names:
        if set(table.places_of(name)) & set(label_places):
            raise DataError(
                f"{table.source}: column {name!r} is both the label and one of the features, so a "
                "model would only read the answer off it."
            )
    return Cells.of(table, names, options)


def _vote_places(
    table: RawTable, layout: Layout, is_needed: bool, options: ReadOptions
) -> list[int]:
    """Empty if the table has plain labels. An annotation tool's export has votes unasked."""
    names = layout.votes or layout.label_columns
    if len(names) == 1 and table.has(of_annotations := f"{names[0]}{VOTES_SUFFIX}"):
        return table.places_of(of_annotations)
    has_label_only = all(map(table.has, layout.label_columns)) and not all(map(table.has, names))
    if has_label_only and not is_needed:
        return []
    return [table.find("votes", column, options) for column in layout.votes]


def _label_places(table: RawTable, layout: Layout, options: ReadOptions) -> list[int]:
    if isinstance(layout.label, tuple):
        return [table.find("label", column, options) for column in layout.label]
    # Jira writes a row's labels in as many columns of one name as it needs.
    same_name = [place for place, name in enumerate(table.names) if name == layout.label]
    return same_name or [table.find("label", layout.label, options)]


def _read_labels(table: RawTable, places: list[int], layout: Layout) -> LabelCells:
    """Several columns either each flag the label that they are named for, or each name a label."""
    flags = {}
    if isinstance(layout.label, tuple):
        names = {place: table.names[place] or str(place) for place in places}
        flags = {p: LabelCells.of_flags(table.columns[p], name) for p, name in names.items()}
    strays = {
        place: [code for code, cell in enumerate(cells.distinct) if cell and cell != [names[place]]]
        for place, cells in flags.items()
    }
    if all(strays[place] or cells.missing.all() for place, cells in flags.items()):
        separator = layout.label_separator or None
        return LabelCells.union([LabelCells.read(table.columns[p], separator) for p in places])
    for place, codes in strays.items():
        if codes:
            row = int(np.argmax(flags[place].codes == codes[0]))
            raise DataError(
                f"{table.source}, row {table.numbers[row]}: column {names[place]!r} has "
                f"{as_strings(table.columns[place])[row][:40]!r}. Beside other yes/no columns, "
                "each cell must be 1 or 0, true or false, yes or no, or x or empty."
            )
    return LabelCells.union(list(flags.values()))


def _repeats_header(
    table: RawTable, texts: Strings, text_places: list[int], labels: LabelCells, label_place: int
) -> Array:
    """Files that were joined end to end keep their headers."""
    header = [table.names[label_place]]
    flags = np.array([(cell or [])[:1] == header for cell in labels.distinct], np.bool_)[
        labels.codes
    ]
    heading = "\n".join(table.names[place] for place in text_places)
    flags[flags] = [
        text.lstrip("\ufeff") == heading for text in texts.tolist(np.flatnonzero(flags))
    ]
    return np.asarray(flags)


def _stray_cells(table: RawTable, used: list[int], options: ReadOptions) -> list[str]:
    """A note on cells to the right of the last named column, where text may have spilt."""
    last = max((place for place, name in enumerate(table.names) if name), default=len(table.names))
    places = [place for place in range(last + 1, len(table.names)) if place not in used]
    filled = [as_strings(table.columns[place]).lengths > 0 for place in places]
    if not np.any(filled):
        return []
    rows = table.numbers[np.any(filled, axis=0)]
    joined = ",".join(map(str, [*used[:-1], *places]))
    return [
        f"{len(rows):,} rows have cells in columns with no name, which were not read "
        f"({name_rows(rows)}). To read them as text: {options.spell('text', f'[{joined}]')}."
    ]


def _telling_columns(
    table: RawTable, places: list[int], rows: Array, labels: LabelCells
) -> list[str]:
    """A note on each text column with a few values, each of which belongs to one label."""
    picked = np.arange(0, len(rows), len(rows) // _ROWS_EXAMINED + 1)
    if len(picked) < _FEWEST_EXAMINED:
        return []
    label_codes = labels.codes[picked].tolist()
    errors_by_guess = len(picked) - max(Counter(label_codes).values())
    notes = []
    for place in places:
        cells = as_strings(table.columns[place]).encoded(rows[picked])
        pairs = Counter(zip(cells, label_codes, strict=True))
        commonest = {cell: count for (cell, _), count in reversed(pairs.most_common())}
        errors = len(picked) - sum(commonest.values())
        if 4 * len(commonest) <= len(picked) and errors < _TELLING * errors_by_guess:
            notes.append(
                f"WARNING: the text column {table.names[place] or place!r} gives the label away: "
                f"its value alone tells the label of {1 - errors / len(picked):.0%} of the rows. "
                "Leave it out, unless new texts will have it too."
            )
    return notes

"""One table of a labelled file, which is read in many."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.rows import Column
from textclf.base.strings import Strings, blank
from textclf.data.corpus import NO_TEXT, Dropped, Layout, name_rows
from textclf.data.labels.cells import LabelCells
from textclf.data.labels.votes import read_votes
from textclf.data.tables.annotations import VOTES_SUFFIX
from textclf.data.tables.columns import as_strings
from textclf.data.tables.table import RawTable, ReadOptions, empty_rows, fold, texts_of

_ROWS_EXAMINED, _FEWEST_EXAMINED = 5_000, 20
_TELLING = 0.1  # of the errors that guessing the commonest label makes


class Piece:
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

"""The usable rows of one labelled file, with every other row accounted for."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from textclf.base.errors import DataError
from textclf.base.strings import Array, Strings
from textclf.data.corpus import Account, Dropped, Layout, name_rows
from textclf.data.labels import LabelCells
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import (
    Column,
    ReadOptions,
    Table,
    Wanted,
    as_strings,
    blank,
    fold,
    texts_of,
)


@dataclass(frozen=True, eq=False)
class Labelled:
    source: str
    texts: Strings
    labels: LabelCells
    extras: dict[str, Strings]  # by option, such as the group column
    numbers: Array
    account: Account
    notes: tuple[str, ...]
    layout: Layout  # with the columns as this file names them


def read_labelled(
    given: str | Table, part: str, layout: Layout, extras: dict[str, Column], options: ReadOptions
) -> Labelled:
    columns = *(("text", column) for column in layout.text), ("label", layout.label)
    pieces, dropped, notes = list[_Piece](), defaultdict(list), []
    for table in read_tables(given, Wanted((*columns, *extras.items())), options):
        if not len(table) and not pieces:
            continue
        pieces.append(piece := _Piece(table, layout, extras, options))
        notes += [*table.notes, *piece.notes]
        for entry in (*table.dropped, *piece.dropped):
            dropped[entry.reason].append(entry.rows)
    if not pieces:
        raise DataError(f"{given if isinstance(given, str) else 'The data'} has no rows of data.")
    numbers = np.concatenate([piece.numbers for piece in pieces])
    reasons = [Dropped(reason, np.sort(np.concatenate(rows))) for reason, rows in dropped.items()]
    account = Account(part, len(numbers), tuple(reasons))
    if not len(numbers):
        raise DataError(f"{pieces[0].source} has no row with both a text and a label. {account}.")
    return Labelled(
        pieces[0].source,
        Strings.concatenate([piece.texts for piece in pieces]),
        LabelCells.concatenate([piece.labels for piece in pieces]),
        {option: Strings.concatenate([p.extras[option] for p in pieces]) for option in extras},
        numbers,
        account,
        tuple(dict.fromkeys(notes)),
        pieces[0].layout,
    )


class _Piece:
    """The wanted cells of one table's usable rows."""

    def __init__(
        self, table: Table, layout: Layout, extras: dict[str, Column], options: ReadOptions
    ) -> None:
        texts = texts_of(table, layout.text, options)
        text_places = [table.find("text", column, options) for column in layout.text]
        label_place = table.find("label", layout.label, options)
        if label_place in text_places:
            raise DataError(
                f"{table.source}: column {layout.label!r} is both the label and part of the text, "
                "so a model would only read the answer off it."
            )
        labels = LabelCells.read(table.columns[label_place], layout.label_separator)
        if labels.is_flag_matrix:
            raise DataError(
                f"{table.source}: the labels are rows of 0 and 1. Give each row its label, or "
                "the list of its labels, by name."
            )
        no_text, no_label = blank(texts), labels.missing
        repeats = _repeats_header(table, texts, text_places, labels, label_place)
        reasons = {
            "empty": no_text & no_label,
            "with no text": no_text & ~no_label,
            "with no label": no_label & ~no_text,
            "repeating the header": repeats,
        }
        kept = np.flatnonzero(~(no_text | no_label | repeats))

        def usable(cells: Strings) -> Strings:
            return cells if len(kept) == len(cells) else cells.take(kept)

        def named(place: int) -> Column:
            name = table.names[place]
            return name if name and list(map(fold, table.names)).count(fold(name)) == 1 else place

        self.source, self.numbers = table.source, table.numbers[kept]
        self.texts, self.labels = usable(texts), labels.take(kept)
        self.extras = {
            option: usable(as_strings(table.columns[table.find(option, column, options)]))
            for option, column in extras.items()
        }
        self.dropped = [Dropped(why, table.numbers[f]) for why, f in reasons.items() if f.any()]
        self.notes = _stray_cells(table, [*text_places, label_place], options)
        self.layout = Layout(
            tuple(map(named, text_places)),
            named(label_place),
            layout.label_separator,
            layout.keep_label_case,
            table.has_header,
        )


def _repeats_header(
    table: Table, texts: Strings, text_places: list[int], labels: LabelCells, label_place: int
) -> Array:
    """Files that were joined end to end keep their headers."""
    header = [table.names[label_place]]
    flags = np.array([cell == header for cell in labels.distinct], np.bool_)[labels.codes]
    heading = "\n".join(table.names[place] for place in text_places)
    flags[flags] = [
        text.lstrip("\ufeff") == heading for text in texts.tolist(np.flatnonzero(flags))
    ]
    return np.asarray(flags)


def _stray_cells(table: Table, used: list[int], options: ReadOptions) -> list[str]:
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

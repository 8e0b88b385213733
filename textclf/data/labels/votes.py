"""Labels from several people, or from a model that was asked several times."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.base.targets import Targets
from textclf.data.corpus import Layout
from textclf.data.labels.cells import LabelCells, cleaned, parsed_collection, split_cell
from textclf.data.labels.names import label_key
from textclf.data.tables.columns import cell_text
from textclf.data.tables.table import RawTable

MOST_CLASSES, _MOST_CELLS = 500, 50_000_000
_AMOUNT = re.compile(r"[-\d.,eE]+ ?%?")
_ROUNDING = 0.05  # by which the shares of one label a row may miss a sum of 1


class Votes(list[str]):
    """A label cell of votes. As a list, it is the labels that got any."""

    def __init__(
        self, amounts: Mapping[str, float], ballots: Sequence[tuple[str, ...]] = ()
    ) -> None:
        super().__init__(label for label, amount in amounts.items() if amount)
        self.amounts = amounts  # counts or shares
        self.ballots = ballots  # each voter's labels, where the file has them

    @classmethod
    def of_ballots(cls, ballots: Sequence[tuple[str, ...]]) -> Votes:
        return cls(Counter(label for ballot in ballots for label in set(ballot)), ballots)


def read_votes(table: RawTable, places: Sequence[int], layout: Layout) -> LabelCells:
    """From one column of lists or of {class: amount}, or a column for each class or each voter."""
    names, cells = [table.names[place] or str(place) for place in places], list[Any]()
    columns = [_values(table.columns[place]) for place in places]
    is_by_class = len(places) > 1 and _are_amounts(columns)
    for number, *row in zip(table.numbers.tolist(), *columns, strict=True):
        is_header = len(places) > 1 and row == names  # of a file that was joined to another
        given: Any = row[0]
        if is_by_class:
            given = dict(zip(names, row, strict=True))
        elif len(places) > 1:
            given = [split_cell(cell_text(cell), layout.label_separator or None) for cell in row]
            given = list(filter(None, given))
        try:
            cells.append(None if is_header else _votes_in(given, layout))
        except ValueError as error:
            raise DataError(f"{table.source}, row {number}: {error}") from None
    return LabelCells(np.arange(len(cells)), cells)


def _values(column: pa.Array) -> list[Any]:
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def _are_amounts(columns: list[list[Any]]) -> bool:
    """Whether most of the first filled cells are numbers, and so are not voters' labels."""
    texts = [cell_text(cell).strip() for column in columns for cell in column[:100]]
    are_numbers = [bool(_AMOUNT.fullmatch(text)) for text in texts if text]
    return 2 * sum(are_numbers) >= len(are_numbers)


def _votes_in(cell: Any, layout: Layout) -> Votes | None:
    separator = layout.label_separator or None
    missing = {label_key(label, False) for label in layout.missing_labels}
    if isinstance(cell, str) and (parsed := parsed_collection(cell.strip())) is not None:
        cell = parsed if isinstance(parsed, dict) or "," in cell else split_cell(cell.strip(), ",")
    if isinstance(cell, dict):
        amounts = {cell_text(label): _amount(amount) for label, amount in cell.items()}
        votes = Votes({k: v for k, v in amounts.items() if label_key(k, False) not in missing})
        return votes if votes.amounts and any(map(cell_text, cell.values())) else None
    items = cell if isinstance(cell, list) else split_cell(cell_text(cell), separator)
    given = (
        cleaned([*map(cell_text, item if isinstance(item, list) else [item])]) for item in items
    )
    ballots = [tuple(sorted(ballot)) for ballot in given if ballot is not None]
    ballots = [b for b in ballots if missing.isdisjoint(label_key(label, False) for label in b)]
    return Votes.of_ballots(ballots) if ballots else None


def _amount(cell: Any) -> float:
    text = cell_text(cell).strip()
    try:
        amount = float(text.replace(",", ".").removesuffix("%") or 0) / (100 if "%" in text else 1)
    except ValueError:
        amount = np.nan
    if not 0 <= amount < np.inf:
        raise ValueError(f"{text[:40]!r} is no count or share of votes.")
    return amount


def are_multilabel(cells: LabelCells) -> bool:
    """Whether a voter gave other than one label, or shares do not sum to 1."""
    votes = [cell for cell in cells.in_use() if isinstance(cell, Votes)]
    if any(len(ballot) != 1 for cell in votes for ballot in cell.ballots):
        return True
    amounts = [list(cell.amounts.values()) for cell in votes if not cell.ballots]
    are_shares = max(map(max, amounts), default=0) <= 1 and any(
        a % 1 for row in amounts for a in row
    )
    return are_shares and bool(np.mean([abs(sum(row) - 1) > _ROUNDING for row in amounts]) > 0.1)


def voted_targets(
    cells: LabelCells, code_of: Mapping[str, int], n_labels: int, is_multilabel: bool
) -> Targets:
    """Each row's shares, and its majority. A plain label is one vote."""
    if n_labels > MOST_CLASSES or n_labels * len(cells.codes) > _MOST_CELLS:
        raise DataError(
            f"Votes for {n_labels:,} classes on {len(cells.codes):,} rows are past the limit of "
            f"{MOST_CLASSES} classes, and {_MOST_CELLS:,} rows times classes. If a cell holds "
            "several votes, name what parts them: dataset.label_separator."
        )
    amounts, voters = np.zeros((len(cells.distinct), n_labels)), np.ones(len(cells.distinct))
    for place in np.unique(cells.codes).tolist():
        cell = cells.distinct[place] or []
        votes = cell if isinstance(cell, Votes) else Votes.of_ballots([tuple(cell)])
        voters[place] = len(votes.ballots) or 1
        for label in votes:
            amounts[place, code_of[label]] += votes.amounts[label]
    totals = voters if is_multilabel else np.maximum(amounts.sum(axis=1), 1e-30)
    shares = np.minimum(amounts / totals[:, None], 1)[cells.codes].astype(np.float32)
    if is_multilabel:
        return replace(Targets.from_dense(shares > 0.5), shares=shares)
    # A lot breaks each tie, since the first class winning all would be something to learn.
    lots = np.random.default_rng(0).random(shares.shape, np.float32)
    majority = np.where(shares == shares.max(axis=1, keepdims=True), lots, -1).argmax(axis=1)
    return replace(Targets.one_a_row(majority, n_labels), shares=shares)


def agreement_note(cells: LabelCells, code_of: Mapping[str, int], shares: Array) -> str:
    """How far the voters of these rows agree, as a yardstick for the model."""
    note = f"Votes: {is_unanimous(shares).mean():.1%} of the rows are unanimous."
    rows_by_split = Counter(_split(cell, code_of) for cell in cells.in_use())
    rows_by_split = Counter({split: n for split, n in rows_by_split.items() if sum(split) > 1})
    if not rows_by_split:
        return note
    by_split = [(_pairs_agreeing(split), _matching_the_others(split)) for split in rows_by_split]
    pairs, matching = np.average(by_split, axis=0, weights=list(rows_by_split.values()))
    return (
        f"{note} Two voters agree {pairs:.1%} of the time. One voter matches the majority of the "
        f"others {matching:.1%} of the time, which is a yardstick for the accuracy."
    )


def is_unanimous(shares: Array) -> Array:
    return np.asarray(((shares == 0) | (shares == 1)).all(axis=1))


def _split(cell: list[str] | None, code_of: Mapping[str, int]) -> tuple[int, ...]:
    """How many voters gave each answer. Shares do not tell."""
    if not isinstance(cell, Votes):
        return ()
    sizes = Counter[Any](frozenset(map(code_of.__getitem__, ballot)) for ballot in cell.ballots)
    counts: list[float] = list(sizes.values()) or [cell.amounts[label] for label in cell]
    return () if any(count % 1 for count in counts) else tuple(sorted(map(int, counts)))


def _pairs_agreeing(split: tuple[int, ...]) -> float:
    return sum(size * (size - 1) for size in split) / (sum(split) * (sum(split) - 1))


def _matching_the_others(split: tuple[int, ...]) -> float:
    """Where the others tie, a lot decides."""
    matches = 0.0
    for place, size in enumerate(split):
        others = [*split[:place], size - 1, *split[place + 1 :]]
        matches += size * (size - 1 == max(others)) / others.count(max(others))
    return matches / sum(split)

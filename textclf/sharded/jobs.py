"""What a worker does with one part: find its terms, count them, and weigh them."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from textclf.base.arrays import Array, lots_of
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.labelled import Labelled
from textclf.data.labels.names import label_key
from textclf.features.terms import Analyzer, TermCounter, Vocabulary
from textclf.features.vectorizers import TermSurvey
from textclf.kernels.columns import ColumnTransform
from textclf.kernels.sparse import Sparse
from textclf.models.base import Examples
from textclf.optim.objective.design import Design
from textclf.optim.objective.parts import Part
from textclf.sharded.loading import Draw, TextPart
from textclf.splits.copies import Copies, find_copies, find_repeats
from textclf.splits.natural_repeats import without_natural_repeats
from textclf.splits.overlap import NearDuplicates
from textclf.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Counted:
    """A part's counts of the whole vocabulary's terms, and its labels."""

    counts: Sparse
    labels: Targets

    def __sizeof__(self) -> int:
        return self.counts.nbytes


@dataclass(frozen=True, eq=False)
class HeldTexts:
    """What no part may train on while it is scored."""

    texts: Strings
    draw: Draw
    near_duplicates: NearDuplicates


def own_terms(part: TextPart, analyzer: Analyzer) -> tuple[Vocabulary, Array]:
    """Its vocabulary, and how many of its rows have each term."""
    vocabulary, counts = TermCounter(_rows(part).texts).count(analyzer)
    return vocabulary, np.bincount(counts.indices, minlength=counts.width).astype(np.int32)


def counted(part: TextPart, vocabulary: Vocabulary, classes: tuple[str, ...]) -> Counted:
    rows = _rows(part)
    keep_case, cells = rows.layout.keep_label_case, rows.labels
    code_of = {label_key(name, keep_case): code for code, name in enumerate(classes)}
    keys = [[label_key(label, keep_case) for label in cell or ()] for cell in cells.distinct]
    pairs = [
        (place, code_of[key]) for place, cell in enumerate(keys) for key in cell if key in code_of
    ]
    places, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    by_cell = Targets.from_pairs(places, codes, (len(keys), len(classes)))
    counts = vocabulary.count(rows.texts)
    # Nearly every count fits in a byte, which spares three eighths of the disk.
    is_small = counts.values.max(initial=0) < 2**8
    return Counted(
        counts.with_values(counts.values.astype(np.uint8)) if is_small else counts,
        by_cell.take(cells.codes),
    )


def training_rows(part: TextPart, first_row: int, held: HeldTexts | None, fraction: float) -> Array:
    """A random `fraction` of those that are not held out, and copy no held-out row of any part."""
    rows = _rows(part)
    n_rows = len(rows.texts)
    is_kept = lots_of(np.arange(first_row, first_row + n_rows), 2**32 - 1) < fraction
    if held is not None:
        is_kept &= held.draw.lots(first_row, n_rows) >= held.draw.held_under
    if held is not None and held.near_duplicates != "ignore":
        counter = TermCounter(Strings.concatenate([rows.texts, held.texts]))
        copies = Copies.exact(repeats := find_repeats(counter))
        if held.near_duplicates == "together":
            copies = find_copies(counter.words(), repeats, n_rows)
            copies = without_natural_repeats(
                copies, counter.words(), np.zeros(len(repeats), np.int64)
            )
        is_kept &= ~copies.of_rows(np.arange(n_rows, len(repeats)))[:n_rows]
    return np.flatnonzero(is_kept)


def surveyed(part: Counted, rows: Array, with_totals: bool) -> tuple[TermSurvey, Array]:
    """These rows' terms, and how many of the rows have each label."""
    terms, frequency = part.counts.survey(rows)
    totals = frequency
    if with_totals:
        taken = part.counts.take(rows)
        totals = np.bincount(taken.indices, taken.values, taken.width)[terms]
    return TermSurvey(len(rows), terms.copy(), frequency, totals), part.labels.take(rows).counts()


def weighed(
    part: Counted, rows: Array, weighting: ColumnTransform, task: Task, classes: tuple[str, ...]
) -> Part:
    """These rows' features. Few of the terms occur in any one part, so it numbers its own."""
    terms, _ = part.counts.survey(rows)
    terms = np.sort(terms[weighting.columns[terms] >= 0])
    columns = weighting.columns[terms]
    own = ColumnTransform.keeping(terms, part.counts.width, weighting.weights[columns])
    features = replace(weighting, columns=own.columns, weights=own.weights)(part.counts, rows)
    return Part(Examples(Design(features), part.labels.take(rows), task, classes), columns)


def _rows(part: TextPart) -> Labelled:
    return cast(Labelled, part.rows)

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
    """A part's own vocabulary, its counts of those terms, and its labels."""

    vocabulary: Vocabulary
    counts: Sparse
    labels: Targets

    def __sizeof__(self) -> int:
        return self.counts.nbytes + 16 * len(self.vocabulary)


@dataclass(frozen=True, eq=False)
class HeldTexts:
    """What no part may train on while it is scored."""

    texts: Strings
    draw: Draw
    near_duplicates: NearDuplicates


def counted(part: TextPart, analyzer: Analyzer, classes: tuple[str, ...]) -> Counted:
    rows = _rows(part)
    vocabulary, counts = TermCounter(rows.texts).count(analyzer)
    if counts.values.max(initial=0) < 2**8:  # which spares three eighths of the disk
        counts = counts.with_values(counts.values.astype(np.uint8))
    return Counted(vocabulary, counts, _labels(rows, classes))


def _labels(rows: Labelled, classes: tuple[str, ...]) -> Targets:
    keep_case, cells = rows.layout.keep_label_case, rows.labels
    code_of = {label_key(name, keep_case): code for code, name in enumerate(classes)}
    keys = [[label_key(label, keep_case) for label in cell or ()] for cell in cells.distinct]
    pairs = [
        (place, code_of[key]) for place, cell in enumerate(keys) for key in cell if key in code_of
    ]
    places, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    return Targets.from_pairs(places, codes, (len(keys), len(classes))).take(cells.codes)


def own_terms(part: Counted) -> tuple[Vocabulary, Array]:
    """Its vocabulary, and how many of its rows have each term."""
    terms, of_terms = part.counts.survey(np.arange(len(part.counts)))
    frequency = np.zeros(part.counts.width, np.int32)
    frequency[terms] = of_terms
    return part.vocabulary, frequency


def term_numbers(part: Counted, merged: Vocabulary) -> Array:
    """The merged vocabulary's number for each of the part's terms. Negative if it was too rare."""
    return merged.numbers_of(part.vocabulary)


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


def surveyed(
    part: Counted, numbers: Array, rows: Array, with_totals: bool
) -> tuple[TermSurvey, Array]:
    """These rows' terms, by their merged `numbers`; and how many of the rows have each label."""
    terms, frequency = part.counts.survey(rows)
    is_kept = numbers[terms] >= 0
    terms, frequency = terms[is_kept], frequency[is_kept]
    totals = frequency
    if with_totals:
        taken = part.counts.take(rows)
        totals = np.bincount(taken.indices, taken.values, taken.width)[terms]
    return TermSurvey(len(rows), numbers[terms], frequency, totals), part.labels.take(rows).counts()


def weighed(
    part: Counted,
    numbers: Array,
    rows: Array,
    weighting: ColumnTransform,
    task: Task,
    classes: tuple[str, ...],
) -> Part:
    """These rows' features. Few of the terms occur in any one part, so it numbers its own."""
    column_of = np.where(numbers >= 0, weighting.columns[numbers], -1)
    terms = np.flatnonzero(column_of >= 0)
    terms = terms[np.argsort(column_of[terms])]  # so that each round reads the weights in order
    columns = column_of[terms]
    own = replace(
        ColumnTransform.keeping(terms, part.counts.width, weighting.weights[columns]),
        damping=weighting.damping,
        unit_length=weighting.unit_length,
        boundary=weighting.boundary and part.vocabulary.second_half,
    )
    examples = Examples(Design(own(part.counts, rows)), part.labels.take(rows), task, classes)
    return Part(examples, columns)


def _rows(part: TextPart) -> Labelled:
    return cast(Labelled, part.rows)

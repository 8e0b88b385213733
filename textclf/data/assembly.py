"""Joins labelled files into one corpus, and notes what looks wrong in their labels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus, check_size
from textclf.data.label_checks import likely_slips
from textclf.data.labelled import Labelled
from textclf.data.labels.cells import LabelCells, factorize, name_classes
from textclf.data.labels.ordered import values_of
from textclf.data.labels.votes import Votes, agreement_note, are_multilabel, voted_targets
from textclf.data.tables.table import (
    ReadOptions,
    fold,
)

_MERGES_SHOWN = 5


def to_corpus(parts: list[Labelled], options: ReadOptions) -> Corpus:
    """Join the labelled files into one corpus.

    The parts are in the corpus's order, and each one's account says which it is.
    """
    layout, values = parts[0].layout, None
    if layout.order:  # `Corpus.on_scale` gives the labels, once the levels are known
        by_part = [
            values_of(part.labels, layout.order, part.source, part.numbers) for part in parts
        ]
        values = np.concatenate(by_part)
        parts = [replace(p, labels=LabelCells(0 * p.labels.codes, [["?"]])) for p in parts]
    train = parts[0]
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
    check_size(len(labels))
    places, codes = np.array(pairs, np.int64).reshape(-1, 2).T
    by_cell = Targets.from_pairs(places, codes, (len(cells.distinct), len(labels)))
    targets = replace(by_cell.take(cells.codes), values=values)
    is_multilabel = bool(train.not_one_label.any())
    notes = [note for part in parts for note in part.notes] + _merge_note(merged, options)
    notes += _slip_notes(train_spellings + other_spellings, classes)
    if layout.votes:
        code_of = {spelling: labels[name] for spelling, name in classes.items()}
        is_multilabel |= are_multilabel(train.labels)
        targets = voted_targets(cells, code_of, len(labels), is_multilabel)
        notes += _vote_notes(train, code_of, targets.slice(0, len(train.texts)))
    corpus = Corpus(
        " and ".join(dict.fromkeys(part.source for part in parts)),
        Rows.joined([part.texts for part in parts]),
        targets,
        tuple(labels),
        len(train.texts),
        np.concatenate([part.numbers for part in parts]),
        tuple(part.account for part in parts),
        multilabel=is_multilabel,
        notes=tuple(dict.fromkeys(notes)),
        layout=layout,
        n_extra=sizes["extra"] + sizes["descriptions"],
        n_validation=sizes["validation"],
    )
    if names := [
        option.partition(" ")[2] for option in train.extras if option.startswith("slices ")
    ]:
        corpus = replace(
            corpus, slices={name: _slice_names(name, parts, options) for name in names}
        )
    return _with_groups(corpus, parts) if "group" in train.extras else corpus


def _vote_notes(train: Labelled, code_of: dict[str, int], targets: Targets) -> list[str]:
    assert targets.shares is not None
    has_votes = any(isinstance(cell, Votes) for cell in train.labels.distinct)
    return [agreement_note(train.labels, code_of, targets.shares)] if has_votes else []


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


def _slice_names(column: str, parts: list[Labelled], options: ReadOptions) -> Array:
    from textclf.data.columns.slices import group_names  # imports Arrow's functions: slow

    cells = [
        part.extras.get(f"slices {column}", Strings.pack([""] * len(part.texts))) for part in parts
    ]
    numbers = np.concatenate([part.numbers for part in parts])
    return group_names(column, Strings.concatenate(cells), parts[0].source, numbers, options)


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

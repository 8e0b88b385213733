"""What a run says of its data before it fits: the rows, their copies, and likely leaks."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from textclf.base.arrays import Array
from textclf.data.corpus import Corpus
from textclf.reporting.page import Block
from textclf.splits.leaky_columns import leaky_columns
from textclf.splits.overlap import Overlap

_NAMES_SHOWN, _CHARACTERS_OF_NAMES, _GIVEAWAYS_SHOWN = 10, 150, 3
_LOPSIDED = 1 / 3  # of the rows, in one split group
_WORTH_SAYING, _MANY_REPEATS = 0.01, 0.1  # of the rows


def describe_data(overlap: Overlap, has_folds: bool = True) -> list[Block]:
    """Sentences on a corpus: its rows, those dropped, and its copies."""
    corpus = overlap.corpus
    sizes = {
        "training": corpus.n_in_parts or corpus.n_train,
        "extra": corpus.n_extra,
        "validation": 0 if corpus.n_in_parts else corpus.n_validation,
        "test": corpus.n_test,
    }
    rows = ", ".join(f"{size:,} {part} rows" for part, size in sizes.items() if size)
    lines: list[Block] = [f"Data: {corpus.name}. {rows}, {corpus.n_classes:,} {corpus.task.noun}."]
    lines += [*map(str, corpus.accounts), *corpus.notes]
    if corpus.n_in_parts:  # the sample's copies say little of the whole's
        return lines + _unlearnt(corpus, "test", corpus.test_rows) + _giveaways(overlap)
    if corpus.n_validation:
        lines += _validation(overlap)
    elif has_folds:  # looking for copies takes as long as a fit
        lines += _copies(overlap) + _folds(overlap)
    lines += _row_per_label(overlap) + _extra_rows(overlap) + _test_overlap(overlap)
    lines += _unlearnt(corpus, "validation", corpus.validation_rows)
    lines += _unlearnt(corpus, "test", corpus.test_rows)
    return lines + _columns(corpus) + _giveaways(overlap)


def some_names(names: list[str]) -> str:
    """The first few of these names, for a sentence."""
    lengths = accumulate(map(len, names[:_NAMES_SHOWN]))
    count = max(sum(length <= _CHARACTERS_OF_NAMES for length in lengths), 1)
    shown = ", ".join(names[:count])
    return f"{shown} and {len(names) - count:,} more" if len(names) > count else shown


def _copies(overlap: Overlap) -> list[Block]:
    corpus, clusters = overlap.corpus, overlap.training_clusters
    is_first = overlap.repeats[: corpus.n_train] == np.arange(corpus.n_train)
    if overlap.near_duplicates == "ignore":
        repeats = np.count_nonzero(~is_first)
        return [f"Each row is dealt by itself, though {repeats:,} repeat another."] * bool(repeats)
    is_copy = np.ones(corpus.n_train, np.bool_)
    is_copy[clusters.one_of_each_text] = False
    repeats, near_copies = (np.count_nonzero(is_copy & flags) for flags in (~is_first, is_first))
    lines: list[Block] = []
    if repeats or near_copies:
        rule = "Copies of a text stay in one fold"
        if corpus.times is not None or corpus.groups is not None:
            rule = "No fold trains on a copy of a text that it is scored on"
        lines.append(f"{rule}; repeats: {repeats:,}; near-copies: {near_copies:,}.")
    is_natural = overlap.in_training.is_natural
    if is_natural.mean() > _WORTH_SAYING:
        commonest = np.bincount(overlap.repeats[: corpus.n_train][is_natural]).argmax()
        lines.append(
            f"{np.count_nonzero(is_natural):,} rows have short texts that repeat by nature, such "
            f"as {corpus.texts[int(commonest)][:40]!r}. Each is dealt and counted by itself."
        )
    in_template = overlap.in_training.in_template
    if in_template.any():
        lines.append(
            f"{np.count_nonzero(in_template):,} rows, such as row "
            f"{corpus.row_numbers[in_template.argmax()]}, follow templates that recur throughout "
            "the data. The folds share those, so the scores hold only for texts that "
            "follow them too."
        )
    return lines


def _row_per_label(overlap: Overlap) -> list[Block]:
    """Many texts come under several labels, and hardly any twice under one."""
    corpus = overlap.corpus
    if not corpus.targets.has_one_a_row:
        return []
    texts = overlap.repeats[: corpus.n_train]
    repeats = corpus.n_train - np.count_nonzero(np.bincount(texts))
    if repeats < _MANY_REPEATS * corpus.n_train:
        return []
    pairs = len(np.unique(texts * corpus.n_classes + corpus.targets.codes[: corpus.n_train]))
    if corpus.n_train - pairs > _MANY_REPEATS * repeats:
        return []
    return [
        f"WARNING: {repeats:,} rows repeat a text under another label, as if the file had one row "
        "for each label of a text. If a text can have several labels: dataset.row_per_label=true."
    ]


def _folds(overlap: Overlap) -> list[Block]:
    corpus, split_groups = overlap.corpus, overlap.training_clusters.split_groups
    if corpus.times is not None:
        return ["Each fold trains on the past and is scored on the period after it."]
    sizes = np.bincount(split_groups)
    if sizes.max() <= max(_LOPSIDED * corpus.n_train, 2 * np.median(sizes)):
        return []
    row = corpus.row_numbers[np.argmax(split_groups == sizes.argmax())]
    what, remedy = "text", "Drop its repeats"
    if corpus.groups is not None:
        what, remedy = "group", "Leave the cell empty for a row with no group"
    return [
        f"WARNING: {sizes.max() / corpus.n_train:.0%} of the rows have the {what} of row {row}. "
        f"They are one fold, which decides much of the CV score and trains on the rest alone. "
        f"{remedy}."
    ]


def _validation(overlap: Overlap) -> list[Block]:
    corpus = overlap.corpus
    apart = overlap.apart_from(np.arange(corpus.n_fitted), corpus.validation_rows)
    if len(apart) == corpus.n_fitted:
        return []
    return [
        f"{corpus.n_fitted - len(apart):,} rows copy a validation row or share its group. The "
        "model that is validated trains without them, and the final model with them."
    ]


def _extra_rows(overlap: Overlap) -> list[Block]:
    if not overlap.corpus.n_extra:
        return []
    lines: list[Block] = [
        "The extra rows are never scored, and no fold trains on those that copy its rows."
    ]
    corpus = overlap.corpus
    is_new = (corpus.fitted_counts > 0) & (corpus.targets.slice(0, corpus.n_train).counts() == 0)
    if is_new.any():
        names = some_names([repr(corpus.labels[k]) for k in np.flatnonzero(is_new)])
        lines.append(f"{is_new.sum():,} labels have only extra rows or descriptions: {names}.")
    return lines


def _test_overlap(overlap: Overlap) -> list[Block]:
    repeated = np.count_nonzero(overlap.repeated_in_test)
    near = np.count_nonzero(overlap.copied_in_test) - repeated
    seen = "training or validation" if overlap.corpus.n_validation else "training"
    counts = {f"have a text that is also in {seen}": repeated, f"nearly copy a {seen} row": near}
    return [
        f"{count:,} test rows ({count / overlap.corpus.n_test:.1%}) {what}."
        for what, count in counts.items()
        if count
    ]


def _unlearnt(corpus: Corpus, part: str, rows: Array) -> list[Block]:
    if not len(rows):
        return []
    targets = corpus.targets.take(rows)
    unseen = np.flatnonzero((targets.counts() > 0) & (corpus.fitted_counts == 0))
    if not len(unseen):
        return []
    names = some_names([repr(corpus.labels[k]) for k in unseen])
    count = np.count_nonzero(np.diff(targets.of_labels(unseen).offsets))
    return [
        f"{count:,} {part} rows count as errors, since training never has their label: {names}."
    ]


def _columns(corpus: Corpus) -> list[Block]:
    if not corpus.texts.columns:
        return []
    by_kind = defaultdict(list)
    for column in corpus.texts.columns:
        by_kind[column.kind].append(str(column.name))
    kinds = "; ".join(f"as a {kind}: {', '.join(names)}" for kind, names in by_kind.items())
    lines, leaky = list[Block]([f"Columns, each read {kinds}."]), leaky_columns(corpus)
    lines += [
        f"WARNING: the column {name!r} gives the label away, or nearly. Leave it out, unless new "
        "rows will have it before their label is known."
        for name in leaky.telling
    ]
    return lines + [
        f"WARNING: the column {name!r} looks like an id: nearly every row has a value of its own. "
        "Leave it out, or if it holds words, move it to dataset.text."
        for name in leaky.ids
    ]


def _giveaways(overlap: Overlap) -> list[Block]:
    found = overlap.giveaways
    if not found:
        return []
    named = "; ".join(
        f"{one.term!r} is in {one.recall:.0%} of the rows of {overlap.corpus.labels[one.label]!r}"
        for one in found[:_GIVEAWAYS_SHOWN]
    )
    more = (
        f" (and {len(found) - _GIVEAWAYS_SHOWN} more classes)" if found[_GIVEAWAYS_SHOWN:] else ""
    )
    return [
        f"WARNING: the text gives the label away: {named}{more}, and almost nowhere else. The "
        "scores hold only if new texts will have such terms too. `textclf audit` lists them."
    ]

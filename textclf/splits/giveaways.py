"""Terms that give the label away, such as a tag that was added when the row was labelled."""

from dataclasses import dataclass, replace

import numpy as np

from textclf.base.arrays import Array
from textclf.base.targets import Targets
from textclf.data.corpus import Corpus
from textclf.features.terms import Analyzer, TermCounter
from textclf.kernels.columns import ColumnTransform

_PRECISION, _RECALL, _FEWEST_ROWS = 0.97, 0.5, 10
_MOST_CLASSES, _MOST_CELLS = 500, 200_000_000
_NEARLY_ALL, _LARGE_CLASS = 0.95, 0.02
_SAMPLE_BYTES, _SAMPLE_ROWS_A_CLASS, _SAMPLE_CELLS = 400_000, 40, 2_000_000


@dataclass(frozen=True)
class Giveaway:
    """A term that all but names a class."""

    term: str
    label: int
    precision: float  # of the rows with the term, the share in the class
    recall: float  # of the class's rows, the share with the term


def find_giveaways(counter: TermCounter, targets: Array) -> list[Giveaway]:
    """Words and word pairs that are in most rows of one class and in almost no other row.

    `targets` are those of the counter's first rows.
    """
    vocabulary, counts = counter.count(Analyzer("unicode", 1, 2))
    counts = counts.slice(0, len(targets))
    terms, frequency = counts.survey(np.arange(len(counts)))
    common, frequency = terms[frequency >= _FEWEST_ROWS], frequency[frequency >= _FEWEST_ROWS]
    both = ColumnTransform.keeping(common, counts.width)(counts).presence().sums_by_label(targets)
    precision = both / frequency[:, None]
    recall = both / np.maximum(targets.sum(axis=0), 1)
    # Any common word is precise for a class that has nearly every row.
    is_precise = 1 - precision <= (1 - _PRECISION) * (1 - targets.mean(axis=0))
    places, labels = np.nonzero(is_precise & (recall >= _RECALL))
    found = [
        Giveaway(term, k, precision[j, k], recall[j, k])
        for term, j, k in zip(
            vocabulary.names(common[places]), places, labels.tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda giveaway: -giveaway.recall)


def giveaways_in(counter: TermCounter, labels: Targets) -> list[Giveaway]:
    """Those of the largest classes, which are all classes unless they are many."""
    count = min(_MOST_CLASSES, max(_MOST_CELLS // len(labels), 2))
    largest = np.sort(np.argsort(-labels.counts(), kind="stable")[:count])
    found = find_giveaways(counter, labels.of_labels(largest).dense())
    return [replace(giveaway, label=int(largest[giveaway.label])) for giveaway in found]


def blatant_giveaways(corpus: Corpus) -> list[Giveaway]:
    """The best one of each class, from a sample of the rows; if they are more than a topic's words.

    That is so if most classes have one, or if one marks nearly every row of a large class.
    """
    rows = _sample(corpus)
    targets = corpus.class_targets.take(rows).dense()
    best: dict[int, Giveaway] = {}
    for giveaway in find_giveaways(TermCounter(corpus.texts.take(rows)), targets):
        best.setdefault(giveaway.label, giveaway)
    sizes = targets.sum(axis=0)
    if 2 * len(best) > np.count_nonzero(sizes >= _FEWEST_ROWS):
        return list(best.values())
    return [
        giveaway
        for label, giveaway in best.items()
        if giveaway.recall >= _NEARLY_ALL and sizes[label] >= _LARGE_CLASS * len(rows)
    ]


def _sample(corpus: Corpus) -> Array:
    """Training rows: enough to see a term that half of a class has, and quick to count."""
    n_train = corpus.n_train
    wanted = n_train * _SAMPLE_BYTES // max(int(corpus.texts.offsets[n_train]), 1)
    wanted = max(wanted, _SAMPLE_ROWS_A_CLASS * corpus.n_classes)
    wanted = min(wanted, n_train, _SAMPLE_CELLS // corpus.n_classes)
    return np.sort(np.random.default_rng(0).choice(n_train, wanted, replace=False))

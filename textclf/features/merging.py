"""One vocabulary from those of a corpus's parts."""

import numpy as np

from textclf.base.arrays import Array
from textclf.features.terms import Analyzer, Vocabulary, pair_table
from textclf.kernels.lexicon import Lexicon


class VocabularyMerger:
    """Exact while there are at most `most` terms. Past that it keeps the commonest so far."""

    def __init__(self, analyzer: Analyzer, most: int) -> None:
        self._analyzer, self._most, self.is_pruned = analyzer, most, False
        self._start()

    def add(self, part: Vocabulary, frequency: Array) -> None:
        """`frequency` is the number of the part's rows that have each of its terms."""
        by_table = np.split(frequency, part.bases[1:-1])
        numbers: list[Array] = []
        for order, (table, counts) in enumerate(zip(part.tables, by_table, strict=True)):
            if 0 < order < len(part.tables) - 1:  # pairs of the part's own numbers
                heads, tails = part.pairs(order).T
                table = pair_table(np.c_[numbers[order - 1][heads], numbers[0][tails]])
            numbers.append(self._lexicons[order].ids_of(table))
            totals = self._totals[order]
            self._totals[order] = totals = np.pad(
                totals, (0, len(self._lexicons[order]) - len(totals))
            )
            totals[numbers[order]] += counts
        if sum(map(len, self._lexicons)) > 2 * self._most:
            kept = self._commonest()
            self._start()
            self.add(*kept)

    def merged(self) -> Vocabulary:
        return self._commonest()[0]

    def _start(self) -> None:
        self._lexicons = [Lexicon() for _ in range(self._analyzer.ngram_max + 1)]
        self._totals = [np.zeros(0, np.int64) for _ in self._lexicons]

    def _commonest(self) -> tuple[Vocabulary, Array]:
        whole = Vocabulary(self._analyzer, tuple(lexicon.strings for lexicon in self._lexicons))
        totals = np.concatenate(self._totals)
        if len(totals) <= self._most:
            return whole, totals
        self.is_pruned = True
        # Terms that tie all go: to keep some would favour the first parts, and their classes.
        terms = np.flatnonzero(totals > np.partition(totals, -self._most - 1)[-self._most - 1])
        smaller, numbers = whole.subset(terms)
        frequency = np.zeros(len(smaller), np.int64)
        frequency[numbers] = totals[terms]
        return smaller, frequency

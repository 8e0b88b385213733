"""One vocabulary from those of a corpus's parts."""

import numpy as np

from textclf.base.arrays import Array
from textclf.features.terms import Analyzer, Vocabulary
from textclf.kernels.lexicon import Lexicon


class VocabularyMerger:
    """Exact while there are at most `most` terms. Past that it keeps the commonest so far."""

    def __init__(self, analyzer: Analyzer, most: int) -> None:
        self._analyzer, self._most = analyzer, most
        self._start()

    def add(self, part: Vocabulary, frequency: Array) -> None:
        """`frequency` is the number of the part's rows that have each of its terms."""
        by_table = np.split(frequency, part.bases[1:-1])
        for order, ids in enumerate(part.ids_in(self._lexicons)):
            n_new = len(self._lexicons[order]) - len(self._totals[order])
            self._totals[order] = np.pad(self._totals[order], (0, n_new))
            self._totals[order][ids] += by_table[order]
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
        # Terms that tie all go: to keep some would favour the first parts, and their classes.
        terms = np.flatnonzero(totals > np.partition(totals, -self._most - 1)[-self._most - 1])
        smaller, numbers = whole.subset(terms)
        frequency = np.zeros(len(smaller), np.int64)
        frequency[numbers] = totals[terms]
        return smaller, frequency

"""Watches a stream of predictions in bounded memory, for drift to be judged at its end."""

from collections.abc import Iterable, Iterator

import numpy as np

from textclf.base.arrays import Array
from textclf.base.rows import Rows
from textclf.base.strings import Strings, blank
from textclf.monitoring.drift import DriftProfile, Tally
from textclf.outputs.predictions import Predictions

# Texts are kept whole, as they were counted in training.
_SAMPLE_ROWS, _SAMPLE_BYTES = 10_000, 12_000_000


class Monitor:
    """Every row is in the `tally`. `texts`, `numbers` and `scores` are of a random sample."""

    def __init__(self, profile: DriftProfile | None) -> None:
        self.profile = profile
        self.tally: Tally | None = None
        self.by_column = [0 * each.counts for each in profile.columns] if profile else []
        self.texts: list[str] = []
        self.numbers, self.scores = np.empty(0, np.int64), np.empty(0)
        self._keys, self._sizes = np.empty(0), np.empty(0, np.int64)
        self._random, self._bar = np.random.default_rng(0), 1.0

    @property
    def rows(self) -> int:
        return self.tally.rows + self.tally.blank if self.tally else 0

    def watch(
        self, texts: Rows, numbers: Array, batches: Iterable[Predictions]
    ) -> Iterator[Predictions]:
        """Pass on the predictions for these texts, and count them if the model has a profile."""
        if (profile := self.profile) is None:
            yield from batches
            return
        is_blank, scores = blank(texts), []
        for batch in batches:
            of_batch, is_blank = np.split(is_blank, [len(batch)])
            tally = Tally.of(batch, of_batch, len(profile.expected.labels), profile.length_edges)
            self.tally = self.tally + tally if self.tally else tally
            scores.append(batch.familiarity_score)
            yield batch
        for counts, each in zip(self.by_column, profile.columns, strict=True):
            counts += each.binned(texts.columns[each.column])
        self._sample(texts, numbers, scores)

    def _sample(self, texts: Strings, numbers: Array, scores: list[Array]) -> None:
        """Reservoir sampling: the rows whose random keys are under a falling bar stay."""
        keys, size = np.append(self._keys, self._random.random(len(texts))), len(self.texts)
        keys[size:][blank(texts)] = np.inf
        sizes, under = np.append(self._sizes, texts.lengths), np.flatnonzero(keys < self._bar)
        order = under[np.argsort(keys[under])]
        room = np.clip(np.searchsorted(np.cumsum(sizes[order]), _SAMPLE_BYTES), 1, _SAMPLE_ROWS)
        if room < len(order):
            self._bar = keys[order[room]]
        kept = np.sort(order[:room])
        new = texts.tolist(kept[kept >= size] - size)
        self.texts = [self.texts[place] for place in kept[kept < size].tolist()] + new
        self.numbers = np.append(self.numbers, numbers)[kept]
        self.scores = np.concatenate([self.scores, *scores])[kept]
        self._keys, self._sizes = keys[kept], sizes[kept]

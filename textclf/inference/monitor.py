"""Watches a stream of predictions in bounded memory, for drift to be judged at its end."""

import numpy as np

from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.inference.answers import Answers
from textclf.inference.drift import Tally

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 10_000, 5_000


class Monitor:
    """Every row is in the `tally`. `texts`, `numbers` and `familiarity` are of a random sample."""

    def __init__(self) -> None:
        self.tally: Tally | None = None
        self.texts: list[str] = []
        self.numbers, self.familiarity = np.empty(0, np.int64), np.empty(0)
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def watch(self, texts: Strings, numbers: Array, answers: list[Answers]) -> None:
        """`answers` are for these texts, batch by batch. A model with no profile gives no tally."""
        familiarity = []
        for part in answers:
            if part.tally is None or part.familiarity is None:
                return
            self.tally = self.tally + part.tally if self.tally else part.tally
            familiarity.append(part.familiarity)
        # Reservoir sampling: the rows with the least random keys stay.
        keys, size = np.append(self._keys, self._random.random(len(texts))), len(self.texts)
        kept = np.arange(len(keys))
        if len(keys) > _SAMPLE_ROWS:
            kept = np.sort(np.argpartition(keys, _SAMPLE_ROWS)[:_SAMPLE_ROWS])
        new = [text[:_SAMPLE_CHARACTERS] for text in texts.tolist(kept[kept >= size] - size)]
        self.texts = [self.texts[place] for place in kept[kept < size].tolist()] + new
        self.numbers = np.append(self.numbers, numbers)[kept]
        self.familiarity = np.concatenate([self.familiarity, *familiarity])[kept]
        self._keys = keys[kept]

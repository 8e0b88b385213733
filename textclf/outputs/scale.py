"""The levels of ordered labels, and the numbers that they stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, require

MOST_LEVELS = 32  # numbers with more different values are cut into this many quantiles


@dataclass(frozen=True, eq=False)
class Scale:
    """Each level's lowest, mean and highest value. They differ only for a continuous number."""

    lows: Array
    means: Array
    highs: Array
    spread: float  # the labels' standard deviation
    is_numeric: bool  # a prediction is a number, and not a class's name

    @classmethod
    def of_numbers(cls, values: Array) -> Scale:
        distinct, sizes = np.unique(values, return_counts=True)
        levels = np.arange(len(distinct))
        if len(distinct) > MOST_LEVELS:
            middles = (np.cumsum(sizes) - sizes / 2) / len(values)
            levels = np.unique(np.floor(MOST_LEVELS * middles), return_inverse=True)[1]
        firsts = np.flatnonzero(np.diff(levels, prepend=-1))
        lows, highs = distinct[firsts], np.maximum.reduceat(distinct, firsts)
        means = np.bincount(levels, distinct * sizes) / np.bincount(levels, sizes)
        return cls(lows, np.clip(means, lows, highs), highs, float(values.std()), True)

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def cuts(self) -> Array:
        """Between each level and the next."""
        return (self.highs[:-1] + self.lows[1:]) / 2

    @property
    def is_continuous(self) -> bool:
        return bool((self.lows < self.highs).any())

    @property
    def names(self) -> tuple[str, ...]:
        """Of the levels of numbers, such as `4` or `2.5 to 2.75`."""
        for digits in 4, 8, 17:
            ends = [
                [_spelt(end, digits) for end in pair]
                for pair in zip(self.lows, self.highs, strict=True)
            ]
            names = tuple(" to ".join(dict.fromkeys(pair)) for pair in ends)
            if len(set(names)) == len(names):
                break
        return names

    def levels_of(self, values: Array) -> Array:
        """The nearest level of each."""
        return np.searchsorted(self.cuts, values)

    def check(self, n_levels: int) -> None:
        for values in self.lows, self.means, self.highs:
            check_array(values, "f8", n_levels)
        require((np.diff(self.means) > 0).all() and self.spread > 0, "the scale")


def _spelt(value: float, digits: int) -> str:
    return str(int(value)) if value.is_integer() else f"{value:.{digits}g}"

"""Scores of ordered labels, each with every row's influence on it. See intervals.py."""

import numpy as np

from textclf.base.arrays import Array

Score = tuple[float, Array]


def mean_absolute_error(truth: Array, predicted: Array) -> Score:
    errors = np.abs(truth - predicted)
    return float(errors.mean()), errors - errors.mean()


def root_mean_squared_error(truth: Array, predicted: Array) -> Score:
    squares = np.square(truth - predicted)
    root = float(np.sqrt(squares.mean()))
    return root, (squares - root**2) / (2 * root or 1)


def r_squared(truth: Array, predicted: Array) -> Score:
    return _one_less_ratio(np.square(truth - predicted), np.square(truth - truth.mean()))


def quadratic_kappa(truth: Array, predicted: Array) -> Score:
    """Cohen's kappa with quadratic weights, between the levels' numbers."""
    by_chance = truth**2 + predicted**2 - 2 * (truth * predicted.mean() + predicted * truth.mean())
    # Each mean is in that twice, which is right for the influences and not for the value.
    by_chance += 2 * truth.mean() * predicted.mean()
    return _one_less_ratio(np.square(truth - predicted), by_chance)


def spearman(truth: Array, predicted: Array) -> Score:
    """The correlation of the ranks, where ties share theirs. It is 0 if either is constant."""
    ours, theirs = _Ranks(truth), _Ranks(predicted)
    both, on_both = _covariance(ours, theirs)
    (first, on_first), (second, on_second) = _covariance(ours, ours), _covariance(theirs, theirs)
    if not first * second:
        return 0.0, np.zeros(len(truth))
    value = both / np.sqrt(first * second)
    on_scales = (on_first / first + on_second / second) / 2
    return float(value), on_both / np.sqrt(first * second) - value * on_scales


def _one_less_ratio(errors: Array, by_chance: Array) -> Score:
    if not by_chance.mean() > 0:
        return float(not errors.any()), np.zeros(len(errors))
    ratio = errors.mean() / by_chance.mean()
    return float(1 - ratio), (ratio * by_chance - errors) / by_chance.mean()


class _Ranks:
    def __init__(self, values: Array) -> None:
        _, self._ties, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self.centred = ((np.cumsum(sizes) - sizes / 2) / len(values) - 0.5)[self._ties]

    def above(self, weights: Array) -> Array:
        """For each row, the weights of the rows whose rank it raises, over the number of rows."""
        sums = np.bincount(self._ties, weights)
        return ((sums.sum() - np.cumsum(sums) + sums / 2) / len(weights))[self._ties]


def _covariance(left: _Ranks, right: _Ranks) -> Score:
    products = left.centred * right.centred
    influences = products + left.above(right.centred) + right.above(left.centred)
    return float(products.mean()), influences - influences.mean()

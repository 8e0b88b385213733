"""How far two ways of grouping the same rows go together."""

from dataclasses import dataclass

import numpy as np

from textclf.base.arrays import Array

_PRIOR_ROWS = 2.0  # that draw a group's shares towards those of all rows


@dataclass(frozen=True)
class ChiSquared:
    """Pearson's test of independence."""

    statistic: float
    freedom: int

    @property
    def z(self) -> float:
        """As a standard normal score, by Wilson and Hilferty's approximation."""
        if not self.freedom:
            return -np.inf
        variance = 2 / (9 * self.freedom)
        return float((np.cbrt(self.statistic / self.freedom) - 1 + variance) / np.sqrt(variance))

    @property
    def reliability(self) -> float:
        """The share of the statistic that is more than chance gives."""
        return max(1 - self.freedom / self.statistic, 0.0)


def quantile_bins(values: Array, count: int) -> Array:
    """Each number's bin. A value that fills a bin has one to itself, and so have missing ones."""
    is_missing = np.isnan(values)
    if is_missing.all():
        return np.zeros(len(values), np.int64)
    shares = np.linspace(0, 1, count + 1)
    edges, times = np.unique(
        np.quantile(values[~is_missing], shares, method="lower"), return_counts=True
    )
    edges = np.union1d(edges[:-1], np.nextafter(edges[times > 1], -np.inf))
    edges = edges if times[0] > 1 else edges[1:]
    return np.where(is_missing, len(edges) + 1, np.searchsorted(edges, values))


def bands(values: Array, count: int = 4) -> Array:
    """The name of each number's quantile, such as `18 to 34`."""
    bins = quantile_bins(values, count)
    names = np.empty(bins.max() + 1, object)
    for place in np.flatnonzero(np.bincount(bins)):
        ends = values[bins == place].min(), values[bins == place].max()
        names[place] = " to ".join(dict.fromkeys(f"{end:.10g}" for end in ends))
    return np.asarray(names[bins])


def chi_squared(groups: Array, classes: Array) -> ChiSquared:
    """Both are whole numbers from 0."""
    groups = groups.astype(np.int64)
    of_groups, of_classes = np.bincount(groups), np.bincount(classes)
    cells, observed = np.unique(groups * len(of_classes) + classes, return_counts=True)
    group, k = np.divmod(cells, len(of_classes))
    statistic = len(groups) * (np.sum(observed**2 / (of_groups[group] * of_classes[k])) - 1)
    freedom = (np.count_nonzero(of_groups) - 1) * (np.count_nonzero(of_classes) - 1)
    return ChiSquared(float(statistic), int(freedom))


def uncertainty_explained(target: Array, given: Array) -> float:
    """Theil's U: the share of the `target`'s entropy that `given` removes.

    Each row is predicted from the other rows, so an id explains nothing.
    """
    shares = np.bincount(target)[target] / len(target)
    _, cell, sizes = np.unique(given * (target.max() + 1) + target, False, True, True)
    others = np.bincount(given)[given] - 1
    chances = (sizes[cell] - 1 + _PRIOR_ROWS * shares) / (others + _PRIOR_ROWS)
    return float(1 - (np.log(chances).sum() - 1) / (np.log(shares).sum() - 1))

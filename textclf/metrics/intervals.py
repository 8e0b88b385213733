"""Standard errors and paired tests, by influence functions.

To first order, a score's error is the mean of its rows' influences. For accuracy, a row's influence
is its hit (0 or 1) minus the accuracy. The standard error is then sqrt(sum of squares) / rows,
where the influences of rows that are not independent are added up before they are squared.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from textclf.base.arrays import Array

FALSE_ALARM_RATE = 0.05
Z_95 = 1.96
_LEAST_ERRORS = 1.5  # the rule of three: no error in n texts allows 3 / n at 95%
_STUDENT = (
    2.3  # with g groups, Student's t and Bessel's correction come to about 1 + this / (g - 1)
)


@dataclass(frozen=True)
class Estimate:
    """A score and its standard error, which is NaN where it is not known."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Clusters:
    """Which scored rows are not independent. See `Overlap` for split groups and families."""

    split_groups: Array
    families: Array

    @classmethod
    def independent(cls, rows: int) -> Clusters:
        return cls(np.arange(rows), np.arange(rows))

    def take(self, places: Array) -> Clusters:
        split_groups = self.split_groups[places]
        return Clusters(split_groups, self.families[places] if self.grouped else split_groups)

    @cached_property
    def grouped(self) -> bool:
        return not np.array_equal(self.split_groups, self.families)

    @cached_property
    def n_texts(self) -> int:
        return int(np.count_nonzero(np.bincount(self.families)))

    @cached_property
    def one_of_each_text(self) -> Array:
        """The place of each family's first row."""
        firsts = np.full(self.families.max() + 1, -1)
        firsts[self.families[::-1]] = np.arange(len(self.families))[::-1]
        return np.asarray(firsts[firsts >= 0])

    @cached_property
    def has_copy(self) -> Array:
        """Flags for the rows whose family has other rows."""
        return np.asarray(np.bincount(self.families)[self.families] > 1)

    def design_effect(self, values: Array) -> float:
        """How many rows tell as much about the mean of `values` as one independent row would."""
        influences = values - values.mean()
        independent = Clusters.independent(len(values)).standard_error(influences)
        return (self.standard_error(influences) / independent) ** 2

    def standard_error(self, influences: Array, metric: str = "") -> float:
        """Cluster-robust. A few clusters can cancel by chance, so the finer ones set a floor."""
        total = max(_length(influences), _length(np.bincount(self.families, influences)))
        if self.grouped:
            sizes = np.bincount(self.split_groups)
            groups = max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2)  # Kish's effective number
            by_split_group = _length(np.bincount(self.split_groups, influences))
            total = max(total, by_split_group * (1 + _STUDENT / (groups - 1)))
        return max(total / len(influences), _LEAST_ERRORS * self._of_one_text(metric))

    def paired_p_value(self, difference: float, influences: Array, metric: str = "") -> float:
        """Two-sided. `influences` are the differences between two models' on the same rows.

        For accuracy this is McNemar's test with its continuity correction.
        """
        excess = abs(difference) - self._of_one_text(metric)
        if excess <= 0:
            return 1.0
        return 2 * NormalDist().cdf(-excess / self.standard_error(influences + difference, metric))

    def _of_one_text(self, metric: str) -> float:
        """What one text can change. That is not known of a metric in the labels' own unit."""
        return 0.0 if metric in ("mae", "rmse") else 1 / self.n_texts


def _length(vector: Array) -> float:
    return float(np.sqrt(np.square(vector, dtype=np.float64).sum()))

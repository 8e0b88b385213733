"""Training rows that lie in parts on the workers, of which a fit sees only sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.jobs import Pool, in_order
from textclf.kernels.products import add_rows

# Arrays with a row for each feature, and a vector of other totals.
Sums = tuple[list[Array], Array]


@dataclass(frozen=True, eq=False)
class Part:
    """Its `examples` have only the features that occur in it, which `columns` numbers."""

    examples: Any
    columns: Array

    def __sizeof__(self) -> int:
        """By this Dask knows when to spill, and sends a job to its part."""
        return int(self.examples.features.nbytes + self.columns.nbytes)


@dataclass(frozen=True, eq=False)
class Parts:
    """The pool's handles on each `Part`."""

    pool: Pool
    handles: Sequence[Any]
    width: int
    n_rows: int
    label_counts: Array
    on_round: Callable[[float], None] = lambda rounds: None  # for a progress bar

    def sum(self, function: Callable[..., Sums], *arguments: Any) -> Sums:
        """Of `function(part, *arguments)`, added in order so that any workers give the same."""
        shared = self.pool.send(arguments)
        calls = ((function, part, shared) for part in self.handles)
        totals, others = list[Array](), np.zeros(1)
        for columns, by_feature, rest in in_order(self.pool, _with_columns, calls):
            totals = totals or [np.zeros((self.width, a.shape[1]), a.dtype) for a in by_feature]
            for total, array in zip(totals, by_feature, strict=True):
                add_rows(total, columns, array)
            others = others + rest
        self.on_round(1)
        return totals, others

    def changed(self, function: Callable[..., Any], *arguments: Any) -> Parts:
        """With `function(part, *arguments)` as each part's examples."""
        shared = self.pool.send(arguments)
        return replace(
            self, handles=[self.pool.keep(_changed, function, p, shared) for p in self.handles]
        )


def _with_columns(
    function: Callable[..., Sums], part: Part, arguments: tuple[Any, ...]
) -> tuple[Array, list[Array], Array]:
    return np.array(part.columns), *function(part, *arguments)


def _changed(function: Callable[..., Any], part: Part, arguments: tuple[Any, ...]) -> Part:
    return Part(function(part, *arguments), part.columns)

"""A fitted kernel ridge regression. See models/kernel.py."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.checks import check_array, require
from textclf.data.corpus import Corpus
from textclf.inference.scorers import Scorer, Terms
from textclf.kernels.dense import Dense

_ROWS_A_STEP, _NEIGHBORS = 512, 3
_SOFTNESS, _SLOPE = 0.25, 1.7


def unit_rows(values: Array, center: Array) -> Array:
    """The rows about the centre, at unit length."""
    rows = values - center
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return rows


def _inner_products(left: Array, right: Array) -> Array:
    """Of each pair of rows. A lone row wakes no BLAS thread, which would spin for long after."""
    return np.vecdot(left, right)[None] if len(left) == 1 else left @ right.T


def gaussian_kernel(left: Array, right: Array, gamma: float) -> Array:
    """exp(gamma (cosine - 1)), for each pair of rows of unit length."""
    kernel = _inner_products(left * np.float32(gamma), right)
    kernel -= np.float32(gamma)
    return np.exp(kernel, out=kernel)


@dataclass(frozen=True, eq=False)
class KernelRidge(Scorer):
    """Estimates each class's probability as its share plus a weighted sum over the stored rows."""

    description = "likeness to the training rows"

    center: Array
    rows: Array  # of unit length, in half precision
    gamma: float
    coefficients: Array  # rows by classes
    shares: Array
    multilabel: bool
    row_names: Any = None
    sources: Array | None = None  # the rows' places in the corpus, until they are named
    gives_estimates: bool = False  # as they are, for an ordered label; its one share is the mean

    def scores(self, features: Dense) -> Array:
        estimates = np.empty((len(features), len(self.shares)))
        for first in range(0, len(features), _ROWS_A_STEP):
            step = slice(first, first + _ROWS_A_STEP)
            rows = unit_rows(features.values[step], self.center)
            estimates[step] = _inner_products(
                gaussian_kernel(rows, self._rows, self.gamma), self.coefficients.T
            )
        estimates += self.shares
        if self.gives_estimates:
            return estimates
        if not self.multilabel:
            return estimates * (3 + 2 * np.log(len(self.shares)))  # near what calibration finds
        # Log odds, with each estimate bent smoothly into the range from 0 to 1.
        softness = _SOFTNESS * np.sqrt(self.shares * (1 - self.shares))
        odds = [np.logaddexp(0, np.maximum(p / softness, -30)) for p in (estimates, 1 - estimates)]
        return _SLOPE * np.log(odds[0] / odds[1])

    def likeness(self, features: Any) -> Array:
        cosines, count = np.empty(len(features)), min(_NEIGHBORS, len(self.rows))
        for first in range(0, len(features), _ROWS_A_STEP):
            step = slice(first, first + _ROWS_A_STEP)
            block = _inner_products(unit_rows(features.values[step], self.center), self._rows)
            cosines[step] = np.partition(block, -count)[:, -count:].mean(axis=1)
        return cosines

    def nearest(self, row: Dense, count: int) -> Terms:
        cosines = self._rows @ unit_rows(row.values, self.center)[0]
        named = np.flatnonzero(self.row_names.lengths)
        best = named[np.argsort(-cosines[named], kind="stable")[:count]]
        return list(zip(self.row_names.tolist(best), cosines[best].tolist(), strict=True))

    def with_row_names(self, corpus: Corpus) -> KernelRidge:
        assert self.sources is not None
        return replace(self, row_names=corpus.row_names(self.sources), sources=None)

    def check(self, width: int, n_classes: int) -> None:
        check_array(self.center, "f4", width)
        check_array(self.rows, "f2", None, width)
        check_array(self.coefficients, "f4", len(self.rows), n_classes)
        check_array(self.shares, "f8", n_classes)
        self.row_names.check()
        require(len(self.row_names) == len(self.rows) and self.gamma > 0, "the kernel")

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.coefficients.nbytes

    @cached_property
    def _rows(self) -> Array:
        return self.rows.astype(np.float32)

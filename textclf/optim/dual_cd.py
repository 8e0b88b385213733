"""Dual block coordinate ascent: one row at a time, all classes at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from textclf.base.arrays import Array
from textclf.kernels import dual
from textclf.optim.base import Optimizer, State, Trait
from textclf.optim.objective.problem import Problem

_PLAIN_PASSES = 2
_MAX_REVISITS = 50
_STIFF = 200


@dataclass(frozen=True)
class DualCd(Optimizer):
    """optimizer=dual_cd: coordinate descent on the dual problem."""

    name = "dual_cd"
    handles = frozenset({Trait.KINK})

    def steps(self, problem: Problem, weights: Array, seed: int) -> Iterator[State]:
        matrix, kind = problem.design.matrix, problem.loss.dual_kind
        targets = np.ascontiguousarray(problem.targets)
        costs, lengths = problem.row_weights / problem.l2, problem.design.squared_lengths
        constant = _intercept_constant(problem, costs, lengths)
        # Gaps are noted as rows are met. Where one row can undo the others, they are rechecked.
        stiff = np.max(costs * lengths) > _STIFF
        duals = (targets * (kind == dual.SOFTMAX)).astype(weights.dtype)
        logs = np.zeros(duals.shape, np.float32)
        center = np.zeros_like(weights[-1])
        random, gaps = np.random.default_rng(seed), np.zeros(len(matrix))

        def visit(rows: Array, mode: int = dual.LATER) -> float:
            fixed = *matrix.arrays, targets, costs, lengths, constant, kind
            return dual.dual_pass(*fixed, rows, mode, weights, duals, logs, gaps)

        def gap_of(objective: float) -> float:
            drift = (weights[-1] - center) * (not problem.penalize_intercept)
            gap = abs(float(gaps.sum())) + float(drift @ drift) / (2 * constant)
            return problem.relative_gap(problem.l2 * gap, objective)

        yield State(weights)
        for done in count():
            loss = visit(random.permutation(len(matrix)), dual.LATER if done else dual.FIRST)
            objective = problem.l2 * loss + problem.penalty(weights)
            if stiff and done and gap_of(objective) <= self.tol:
                visit(np.arange(len(matrix)), dual.MEASURE)
            yield State(weights, gap_of(objective) if done else None)
            if done >= _PLAIN_PASSES:
                # A few rows, such as repeats with two labels, soon hold most of the gap.
                hard = np.flatnonzero(gaps > gaps.mean())
                for _ in range(min(len(matrix) // max(len(hard), 1), _MAX_REVISITS)):
                    visit(random.permutation(hard))
            if not problem.penalize_intercept:
                # The dual needs a penalty on the intercept. Moving that penalty's centre to
                # the current value after each pass (the method of multipliers) frees it.
                drift, center = weights[-1] - center, weights[-1].copy()
                weights[-1] += drift


def _intercept_constant(problem: Problem, costs: Array, lengths: Array) -> float:
    """Small enough not to slow the rows, and large enough to move a strongly penalised fit."""
    if problem.penalize_intercept:
        return 1.0
    return float(0.03 * np.median(lengths) + 20 * max(problem.targets.shape[1], 2) / costs.sum())

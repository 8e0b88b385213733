"""Ridge regression on an ordered label's value: scikit-learn's `Ridge`, with a free intercept."""

from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np

from textclf.base.arrays import Array
from textclf.base.jobs import check_cancelled
from textclf.base.settings import Range, Strength
from textclf.inference.scorers import Linear
from textclf.kernels.ridge import ridge_pass
from textclf.models.base import Context, Examples, Fitted, Model
from textclf.optim.loop import CONVERGED, MAX_ITER, Report

_MOST_PASSES = 1_000


@dataclass(frozen=True)
class Ridge(Model):
    """model=ridge: least squares, plus `alpha` times the squared weights."""

    handles_weights = True
    needs_order = True

    alpha: Strength
    tol: Annotated[float, Range(0, 1, above=True)]

    def fit(self, train: Examples, context: Context) -> Fitted:
        matrix, shares = train.features.sparse(), train.row_weights / train.row_weights.sum()
        values, mean = cast(Array, train.labels.values), matrix.column_sums(shares)
        on_mean, mean_square = (matrix @ mean[:, None])[:, 0], float(mean @ mean)
        curvatures = np.maximum(matrix.squared_lengths() - 2 * on_mean + mean_square, 0)
        rows = values - shares @ values, self.alpha / train.row_weights, curvatures, on_mean
        duals, sums = np.zeros(len(matrix)), np.zeros(matrix.width, np.float32)
        random = np.random.default_rng(context.seed)
        curves: dict[str, list[float]] = {"train/loss": [], "train/gap": []}
        for _ in range(_MOST_PASSES):
            check_cancelled()
            order = random.permutation(len(matrix))
            gap = ridge_pass(*matrix.arrays, *rows, mean_square, order, duals, sums)
            # At the optimum, this is the squared errors plus the penalty.
            objective = self.alpha * (duals @ rows[0])
            curves["train/loss"].append(objective / train.row_weights.sum())
            curves["train/gap"].append(self.alpha * gap / max(objective, 1e-300))
            if curves["train/gap"][-1] <= self.tol:
                break
        weights = sums - duals.sum() * mean
        scorer = Linear(
            weights.astype(np.float32)[:, None], np.array([shares @ values - mean @ weights])
        )
        passes, is_done = len(curves["train/gap"]), curves["train/gap"][-1] <= self.tol
        report = Report(
            "dual_cd",
            CONVERGED if is_done else MAX_ITER,
            passes,
            curves if context.trace else {},
            passes,
            advice="Raise model.alpha, or use vectorizer=tfidf",
        )
        return Fitted(scorer, report, estimates_value=True)

"""Carries a calibration over from the folds' models to the refitted one.

The refit has more rows than a fold, so its logits are spread wider and its rare classes shifted.
Applied as it is, the folds' calibration can miss a rare class's probabilities by a third. Each fold
and the refit therefore score the same sample of training rows, and a least-squares line through
the pairs maps the refit's logits to the folds' scale. No label is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.calibration.base import Calibration
from textclf.outputs.logits import IMPOSSIBLE

_LEAST_R_SQUARED = 0.8  # below it, no line describes the change


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted model's logits on some of its own training rows."""

    rows: Array
    logits: Any


def transferred(
    calibration: Calibration, members: Sequence[tuple[Probe, Sequence[Probe]]]
) -> Calibration:
    """The folds' calibration, moved to the scale of the refit's logits.

    Each member has its refit's probe and its folds'.
    """
    weights, offsets = calibration.weights.copy(), calibration.offsets.copy()
    for place, (refit, folds) in enumerate(members):
        slope, intercepts = _line(calibration, refit, folds)
        offsets += weights[place] * intercepts
        weights[place] *= slope
    return replace(calibration, weights=weights, offsets=offsets)


def _line(calibration: Calibration, refit: Probe, folds: Sequence[Probe]) -> tuple[float, Array]:
    """The slope, and each class's intercept, from the refit's logits to the folds'."""
    of_refit, of_folds = [], []
    for fold in folds:
        _, in_refit, in_fold = np.intersect1d(refit.rows, fold.rows, True, return_indices=True)
        of_refit.append(refit.logits[in_refit])
        of_folds.append(fold.logits[in_fold])
    pair = np.array([np.concatenate(of_refit), np.concatenate(of_folds)], np.float64)
    learnt = np.asarray((np.abs(pair) < -IMPOSSIBLE / 2).all(axis=(0, 1)))
    intercepts = np.zeros(len(learnt))
    if not (pair.size and learnt.any()):
        return 1.0, intercepts
    pair = calibration.centred(pair[:, :, learnt])
    means = pair.mean(axis=1)
    x, y = (pair - means[:, None]).reshape(2, -1)
    if x @ y <= np.sqrt(_LEAST_R_SQUARED * (x @ x) * (y @ y)):
        return 1.0, intercepts
    slope = float(x @ y / (x @ x))
    intercepts[learnt] = means[1] - slope * means[0]
    return slope, intercepts

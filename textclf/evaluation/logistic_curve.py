"""Platt scaling of one claimed probability a row."""

import numpy as np

from textclf.base.arrays import Array
from textclf.inference.calibration import sigmoid

_CURVE_PRIOR = 5.0  # draws the curve towards no change, where rows are few


def fit_curve(log_odds: Array, right: Array) -> Array | None:
    """The slope and intercept that correct claimed log odds; None if the slope is not positive."""
    features, identity = np.c_[log_odds, np.ones(len(right))], np.array([1.0, 0.0])
    # From a flat start, Newton's steps on a logistic loss do not overshoot.
    curve = np.zeros(2)
    for _ in range(20):
        claimed = sigmoid(features @ curve)
        gradient = (claimed - right) @ features + _CURVE_PRIOR * (curve - identity)
        hessian = (features.T * (claimed * (1 - claimed))) @ features + _CURVE_PRIOR * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        curve -= step
        if np.abs(step).max() < 1e-2:
            break
    return curve if curve[0] > 0 else None

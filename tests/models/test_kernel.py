import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from textclf.base.targets import Targets
from textclf.kernels.cholesky import solve_in_place
from textclf.kernels.dense import Dense
from textclf.models.base import Context, Examples
from textclf.models.kernel import Kernel
from textclf.optim.objective.design import Design


def clusters(rows, noise=1.0):
    random = np.random.default_rng(0)
    codes = random.integers(4, size=rows)
    values = random.normal(size=(4, 12))[codes] + noise * random.normal(size=(rows, 12))
    return values.astype("f4"), codes


def fit(values, codes, weights=None, **settings):
    labels = Targets(np.arange(len(codes) + 1), codes, 4, weights)
    model = Kernel(**{"alpha": 0.3, "gamma": 1.5, "rank": 1000} | settings)
    return model.fit(Examples(Design(Dense(values)), labels=labels), Context()).scorer


def estimates(scorer, values):
    return scorer.scores(Dense(values)) / (3 + 2 * np.log(4))


def test_the_exact_fit_is_scikit_learns_with_weights():
    values, codes = clusters(700)
    weights = np.random.default_rng(1).uniform(0.2, 3, 600)
    rows = values - np.average(values[:600], axis=0, weights=weights)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    targets = np.eye(4)[codes[:600]]
    shares = np.average(targets, axis=0, weights=weights)
    oracle = KernelRidge(0.3, kernel="rbf", gamma=0.75).fit(rows[:600], targets - shares, weights)
    found = estimates(fit(values[:600], codes[:600], weights), values[600:])
    np.testing.assert_allclose(found, oracle.predict(rows[600:]) + shares, atol=0.01)


def test_the_low_rank_fit_is_near_the_exact_one_and_keeps_only_its_rank():
    values, codes = clusters(2500)
    exact, low = (fit(values[:2400], codes[:2400], alpha=3, rank=rank) for rank in (800, 300))
    assert (len(exact.rows), len(low.rows)) == (2400, 300)
    assert np.abs(estimates(exact, values[2400:]) - estimates(low, values[2400:])).mean() < 0.01


def test_noisier_labels_get_a_stronger_penalty():
    values, codes = clusters(300, noise=0.3)
    sizes = [
        np.abs(fit(values, labels, alpha=None).coefficients).max()
        for labels in (codes, codes[::-1])
    ]
    unpenalized = np.abs(fit(values, codes[::-1], alpha=0.02).coefficients).max()
    assert (
        sizes[1] < unpenalized / 20
        and sizes[0] > np.abs(fit(values, codes, alpha=5).coefficients).max()
    )


@pytest.mark.parametrize("size", [1, 256, 600])
def test_the_blocked_cholesky_is_numpys(size):
    random = np.random.default_rng(0)
    root, right = random.normal(size=(size, size)), random.normal(size=(size, 3))
    matrix = root @ root.T + np.eye(size)
    lower = np.where(np.tri(size, dtype=bool), matrix, np.nan)
    np.testing.assert_allclose(
        solve_in_place(lower, right), np.linalg.solve(matrix, right), atol=1e-8
    )

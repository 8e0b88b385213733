"""gd, sgd and adam: their rates, and their rules for stopping."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from tests.helpers import fit_matrix, one_hot, outcome, trial
from tests.optim.problems import COUNTS, LABELS, QUEUES, TFIDF, objective_of, problem
from textclf.kernels.sparse import Sparse
from textclf.optim.loop import DivergedError, minimize
from textclf.optim.objective import losses
from textclf.optim.objective.design import Design
from textclf.optim.objective.problem import Problem


@pytest.mark.parametrize(("reduction", "rate"), [("mean", 0.3), ("sum", 5e-4)])
@pytest.mark.parametrize("centered", [False, True])
def test_gradient_descent_equals_dense_numpy(reduction, rate, centered):
    dense = TFIDF.toarray()
    center = dense.mean(axis=0) if centered else None
    rows, weights = (
        np.c_[dense - (0 if center is None else center), np.ones(600)],
        np.zeros((dense.shape[1] + 1, 6)),
    )
    for _ in range(25):
        gradient = rows.T @ (softmax(rows @ weights, axis=1) - one_hot(QUEUES))
        weights -= rate * gradient / (600 if reduction == "mean" else 1)
    optimizer = trial(
        optimizer="gd", optimizer__lr=rate, optimizer__reduction=reduction, optimizer__max_iter=25
    ).learner.optimizer
    posed = Problem(
        Design(Sparse.from_scipy(TFIDF), center), one_hot(QUEUES), losses.Softmax(), np.ones(600)
    )
    solution = minimize(posed, optimizer)
    assert (solution.report.stop_reason, solution.report.iterations) == ("max_iter", 25)
    np.testing.assert_allclose(
        dense @ solution.weights[:-1] + solution.weights[-1], rows @ weights, atol=1e-4
    )


@pytest.mark.parametrize(
    ("rule", "curve"), [("grad_change", "train/grad_norm"), ("loss_change", "train/loss")]
)
def test_change_rules_are_in_percent(rule, curve):
    settings = {
        "optimizer": "gd",
        "optimizer.loss_change": 0,
        f"optimizer.{rule}": 0.5,
        "optimizer.lr": 0.2,
    }
    _, report = fit_matrix(COUNTS, one_hot(QUEUES), **settings)
    changes = np.abs(np.diff(report.curves[curve])) / report.curves[curve][:-1]
    assert report.stop_reason == rule
    assert changes[-1] < 0.005 <= changes[:-1].min()


def test_a_rise_in_validation_loss_keeps_the_best_weights():
    optimizer = trial(
        optimizer="gd", optimizer__patience=3, optimizer__loss_change=0
    ).learner.optimizer
    train, watched = (
        Problem(
            Design(Sparse.from_scipy(COUNTS[rows])),
            one_hot(QUEUES)[rows],
            losses.Softmax(),
            np.ones(300),
            exclusive=True,
        )
        for rows in (slice(300), slice(300, None))
    )
    solution = minimize(train, optimizer, watched=watched, trace=True)
    curve = solution.report.curves["val/loss"]
    assert solution.report.stop_reason == "validation_loss"
    assert solution.report.kept_iteration == np.argmin(curve) == len(curve) - 4
    assert watched.at(solution.weights).data_loss / 300 == pytest.approx(min(curve), rel=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "rate"), [("gd", 500), ("gd", 1e30), ("sgd", 1e5), ("adam", 1e4)]
)
def test_divergence_names_the_rate(optimizer, rate):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(DivergedError, match=r"optimizer\.lr="),
    ):
        outcome(vectorizer="count", optimizer=optimizer, optimizer__lr=rate)


@pytest.mark.parametrize("name", ["sgd", "adam"])
def test_stochastic_optimizers_are_seeded_and_near_the_optimum(name):
    posed = replace(problem(losses.Softmax()), design=Design(Sparse.from_scipy(TFIDF)), l2=1.0)
    optimizer = trial(optimizer=name).learner.optimizer
    first, again, other = (minimize(posed, optimizer, seed=seed, trace=True) for seed in (0, 0, 1))
    assert np.array_equal(first.weights, again.weights) and not np.array_equal(
        first.weights, other.weights
    )
    best = minimize(posed, trial().learner.optimizer, trace=True).report.curves["train/loss"][-1]
    assert first.report.curves["train/loss"][-1] == pytest.approx(best, rel=0.02)


def test_a_rule_that_stops_a_fit_at_its_start_is_not_convergence():
    report = outcome(optimizer="gd", optimizer__lr=1e-4).fit_report
    assert report.stop_reason == "loss_change" and report.unfinished


@pytest.mark.parametrize("penalize_intercept", [False, True])
@pytest.mark.parametrize("loss", [losses.Softmax(), losses.Sigmoid(), losses.SquaredHinge()])
def test_descent_at_its_own_rate_reaches_the_optimum(loss, penalize_intercept):
    design = Design(Sparse.from_scipy(TFIDF))
    posed = replace(problem(loss), design=design, l2=1.0, penalize_intercept=penalize_intercept)
    solution = minimize(posed, trial(optimizer="gd").learner.optimizer, trace=True)
    best = minimize(posed, trial(optimizer="newton_cg").learner.optimizer)
    assert solution.report.iterations < 300
    assert (np.diff(solution.report.curves["train/loss"]) < 0).all()
    assert objective_of(solution) == pytest.approx(objective_of(best), rel=1e-3)


def test_the_logged_rate_repeats_a_descent():
    first = outcome(optimizer="gd", cv__folds=0).fit_report
    again = outcome(optimizer="gd", cv__folds=0, optimizer__lr=first.rate, optimizer__center=True)
    assert again.fit_report.curves == first.curves


@pytest.mark.parametrize("c", [0.01, 0.1, 1])
def test_sgd_fits_the_intercept_under_a_strong_penalty(c):
    design, targets = Design(Sparse.from_scipy(TFIDF)), LABELS["binary"][:, None]
    posed = Problem(design, targets, losses.Sigmoid(), np.ones(600), l2=1 / c)
    ours, best = (minimize(posed, trial(optimizer=o).learner.optimizer) for o in ("sgd", "auto"))
    assert objective_of(ours) == pytest.approx(objective_of(best), rel=0.005)


def test_descent_finds_a_stable_rate_where_every_row_has_the_same_length():
    random = np.random.default_rng(0)
    counts = np.eye(32)[random.integers(32, size=(256, 6))].sum(axis=1)
    posed = Problem(
        Design(Sparse.from_dense(counts)), counts[:, :1] > 0, losses.Sigmoid(), np.ones(256), l2=1
    )
    ours, best = (minimize(posed, trial(optimizer=o).learner.optimizer) for o in ("gd", "auto"))
    assert objective_of(ours) == pytest.approx(objective_of(best), rel=0.005)

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from tests.helpers import fit_matrix, one_hot, outcome, tickets, trial
from textclf.kernels.sparse import Sparse
from textclf.optim import losses
from textclf.optim.design import Design
from textclf.optim.gradient_check import gradient_error
from textclf.optim.loop import DivergedError, minimize
from textclf.optim.preconditioner import Preconditioner
from textclf.optim.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
TFIDF = TfidfVectorizer().fit_transform(tickets()[0])
COUNTS = CountVectorizer(min_df=10).fit_transform(tickets()[0]).astype(float)
QUEUES = np.array(tickets()[1])
LABELS = {"softmax": QUEUES, "binary": QUEUES == "billing"}
TIGHT = {"optimizer.tol": 1e-10, "optimizer.max_iter": 5000}


def probabilities(matrix, labels, **settings):
    classifier, report = fit_matrix(matrix, one_hot(labels), **settings)
    assert report.stop_reason == "converged"
    return softmax(classifier.logits(Sparse.from_scipy(matrix)), axis=1)


@pytest.mark.parametrize("optimizer", ["auto", "dual_cd", "lbfgs", "newton_cg"])
@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize(("matrix", "c"), [(TFIDF, 0.01), (TFIDF, 100), (COUNTS, 1)])
def test_every_solver_reaches_sklearns_optimum(optimizer, kind, matrix, c):
    expected = (
        LogisticRegression(C=c, solver="newton-cg", tol=1e-10)
        .fit(matrix, LABELS[kind])
        .predict_proba(matrix)
    )
    settings = {"optimizer": optimizer, "model.C": c}
    np.testing.assert_allclose(
        probabilities(matrix, LABELS[kind], **settings, **TIGHT), expected, atol=1e-4
    )
    np.testing.assert_allclose(probabilities(matrix, LABELS[kind], **settings), expected, atol=2e-2)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"model.multiclass": "ovr"}, OneVsRestClassifier(LogisticRegression(tol=1e-10))),
        (
            {"optimizer": "liblinear"},
            OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-8)),
        ),
        (
            {"model.class_weight": "balanced"},
            LogisticRegression(class_weight="balanced", tol=1e-10, max_iter=999),
        ),
        (
            {"model.penalty": "l1"},
            LogisticRegression(l1_ratio=1, solver="saga", tol=1e-6, max_iter=9999),
        ),
        (
            {"model.penalty": "elasticnet"},
            LogisticRegression(l1_ratio=0.5, solver="saga", tol=1e-6, max_iter=9999),
        ),
        (
            {"model.penalty": "l1", "optimizer": "liblinear"},
            OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-8)),
        ),
    ],
)
def test_logistic_variants(ours, theirs):
    matrix = TfidfVectorizer(min_df=15).fit_transform(tickets()[0])
    expected = theirs.fit(matrix, QUEUES).predict_proba(matrix)
    np.testing.assert_allclose(probabilities(matrix, QUEUES, **ours, **TIGHT), expected, atol=3e-3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "newton_cg"])
def test_no_penalty(optimizer):
    matrix = CountVectorizer(max_features=15).fit_transform(tickets()[0]).astype(float)
    expected = (
        LogisticRegression(C=1e12, tol=1e-10, max_iter=999)
        .fit(matrix, QUEUES)
        .predict_proba(matrix)
    )
    ours = probabilities(
        matrix, QUEUES, optimizer=optimizer, model__penalty="none", optimizer__tol=1e-8
    )
    np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "penalty", "optimizer"),
    [
        ("squared_hinge", "l2", "dual_cd"),
        ("squared_hinge", "l2", "newton_cg"),
        ("hinge", "l2", "auto"),
        ("squared_hinge", "l1", "auto"),
    ],
)
def test_svm_equals_linear_svc(loss, penalty, optimizer):
    expected = (
        LinearSVC(penalty, loss, tol=1e-8, max_iter=99999)
        .fit(TFIDF, QUEUES)
        .decision_function(TFIDF)
    )
    settings = {
        "model": "svm",
        "model.loss": loss,
        "model.penalty": penalty,
        "optimizer": optimizer,
    }
    classifier, _ = fit_matrix(TFIDF, one_hot(QUEUES), **settings, **TIGHT)
    np.testing.assert_allclose(classifier.logits(Sparse.from_scipy(TFIDF)), expected, atol=2e-3)


def problem(loss, center=None):
    design = Design(Sparse.from_scipy(COUNTS), center)
    return Problem(design, one_hot(QUEUES), loss, np.linspace(0.5, 2, 600), l2=0.3, exclusive=True)


@pytest.mark.parametrize(
    "loss", [losses.Softmax(), losses.Sigmoid(), losses.SquaredHinge(), losses.SquaredError()]
)
def test_gradient_and_hessian_equal_finite_differences(loss):
    posed, random = problem(loss, COUNTS.toarray().mean(axis=0)), np.random.default_rng(0)
    weights, direction = 0.1 * random.normal(size=(2, *posed.zeros().shape))
    assert gradient_error(posed, weights, 0) < 1e-6
    ahead, behind = (
        posed.gradient(w, posed.at(w).slopes)
        for w in (weights + 1e-7 * direction, weights - 1e-7 * direction)
    )
    bent = loss.bend(posed.at(weights).slopes, posed.targets, posed.design.scores(direction))
    np.testing.assert_allclose(posed.gradient(direction, bent), (ahead - behind) / 2e-7, atol=1e-4)


def test_the_gradient_check_catches_a_wrong_gradient():
    class Wrong(losses.Softmax):
        def evaluate(self, scores, targets):
            values, slopes = super().evaluate(scores, targets)
            return values, 1.1 * slopes

    assert gradient_error(problem(Wrong()), problem(Wrong()).zeros(), 0) > 0.01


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


@pytest.mark.parametrize(
    "optimizer", ["dual_cd", "lbfgs", "newton_cg", "liblinear", "gd", "sgd", "adam", "coordinate"]
)
def test_every_optimizer_has_real_curves(optimizer):
    report = outcome(optimizer=optimizer).traced
    assert set(report.curves) == {"train/loss", "train/grad_norm", "val/loss", "val/accuracy"}
    assert {len(curve) for curve in report.curves.values()} == {report.iterations + 1}
    assert report.curves["train/loss"][-1] < report.curves["train/loss"][0]
    assert report.curves["val/accuracy"][-1] > 0.6


@pytest.mark.parametrize("optimizer", ["dual_cd", "lbfgs", "newton_cg"])
@pytest.mark.parametrize("c", [1e-6, 1e-3])
def test_a_rare_class_under_a_strong_penalty_still_gets_its_intercept(optimizer, c):
    ours = probabilities(TFIDF, np.arange(600) < 4, optimizer=optimizer, model__C=c)
    assert ours[:, 1].mean() == pytest.approx(4 / 600, rel=0.1)


def test_a_rule_that_stops_a_fit_at_its_start_is_not_convergence():
    report = outcome(optimizer="gd", optimizer__lr=1e-4).decisive
    assert report.stop_reason == "loss_change" and report.unfinished


def test_auto_picks_by_the_problem():
    chosen = {
        "dual_cd": {},
        "coordinate": {"model.penalty": "l1"},
        "lbfgs": {"model.penalty": "none"},
        "newton_cg": {"selector": "svd", "vectorizer.standardize": True, "model.C": 10},
    }
    assert [
        outcome(cv__folds=0, **settings).decisive.solver for settings in chosen.values()
    ] == list(chosen)


def objective_of(solution):
    weights = solution.weights.astype(float)
    return solution.problem.at(weights).data_loss + solution.problem.penalty(weights)


def test_the_preconditioner_equals_dense_centring_and_scaling():
    posed, random = problem(losses.Softmax()), np.random.default_rng(0)
    point = posed.at(0.1 * random.normal(size=posed.zeros().shape))
    by_row = posed.weighed(posed.loss.curvature(point.slopes, posed.targets)).mean(axis=1)
    dense = COUNTS.toarray()
    means = by_row @ dense / by_row.sum()
    diagonal = by_row @ np.c_[dense - means, np.ones(600)] ** 2
    to_plain = np.eye(len(diagonal))
    to_plain[-1, :-1] = -means
    gradient = random.normal(size=posed.zeros().shape)
    expected = to_plain @ np.diag((posed.l2 + diagonal) ** -0.5) @ to_plain.T @ gradient
    precondition = Preconditioner.at(posed, point, posed.design.features.squared())
    np.testing.assert_allclose(precondition(gradient), expected, atol=1e-6)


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
    first = outcome(optimizer="gd", cv__folds=0).decisive
    again = outcome(optimizer="gd", cv__folds=0, optimizer__lr=first.rate, optimizer__center=True)
    assert again.decisive.curves == first.curves


@pytest.mark.parametrize("c", [1, 10])
def test_l1_softmax_ends_as_near_its_optimum_as_it_says(c):
    design = Design(Sparse.from_scipy(TFIDF))
    posed = replace(problem(losses.Softmax()), design=design, l2=0.0, l1=1 / c)
    loose, tight = (
        minimize(posed, trial(optimizer="coordinate", **settings).learner.optimizer)
        for settings in ({}, TIGHT)
    )
    assert loose.report.stop_reason == "converged"
    assert objective_of(loose) == pytest.approx(objective_of(tight), rel=2e-4)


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

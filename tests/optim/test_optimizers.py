from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from tests.helpers import fit_matrix, one_hot, outcome, tickets, trial
from tests.optim.problems import COUNTS, LABELS, QUEUES, TFIDF, objective_of, problem
from textclf.kernels.sparse import Sparse
from textclf.optim.loop import minimize
from textclf.optim.objective import losses
from textclf.optim.objective.design import Design
from textclf.optim.objective.gradient_check import gradient_error
from textclf.optim.preconditioner import Preconditioner

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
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


def test_auto_picks_by_the_problem():
    chosen = {
        "dual_cd": {},
        "coordinate": {"model.penalty": "l1"},
        "lbfgs": {"model.penalty": "none"},
        "newton_cg": {"selector": "svd", "vectorizer.standardize": True, "model.C": 10},
    }
    assert [
        outcome(cv__folds=0, **settings).fit_report.solver for settings in chosen.values()
    ] == list(chosen)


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

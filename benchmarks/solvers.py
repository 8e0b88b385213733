"""Linear fits on one matrix. Quality is our objective's excess over the peer's."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, SGDClassifier

from benchmarks.harness import Row, best_time
from benchmarks.stages import features, fit, learner, one_hot
from textclf.base.arrays import Array
from textclf.base.machine import core_count
from textclf.kernels.sparse import Sparse

_EQUAL = 1e-4  # objectives this close count as equal


def objective(
    name: str, kind: str, c: float, weights: Array, intercept: Array, l1: bool = False
) -> float:
    """For softmax the intercept is free; LIBLINEAR's problems penalise it."""
    train, _, labels, _ = features(name)
    weights, targets = weights.astype(np.float64), one_hot(labels)[:, -weights.shape[1] :]
    scores = train @ weights + intercept
    if kind == "softmax":
        return float(
            c * (logsumexp(scores, axis=1) - scores[targets]).sum() + (weights**2).sum() / 2
        )
    margins, everything = np.where(targets, scores, -scores), np.vstack([weights, intercept])
    losses = np.logaddexp(0, -margins) if kind == "logistic" else np.maximum(1 - margins, 0) ** 2
    return float(c * losses.sum() + (np.abs(everything).sum() if l1 else (everything**2).sum() / 2))


def _ours(name: str, kind: str, c: float, **settings: Any) -> tuple[float, float]:
    train, _, labels, _ = features(name)
    matrix, chosen = Sparse.from_scipy(train), learner(**{"model.C": c, **settings})
    seconds, fitted = best_time(lambda: fit(chosen, matrix, labels))
    l1 = settings.get("model.penalty") == "l1"
    return seconds, objective(name, kind, c, fitted.scorer.weights, fitted.scorer.intercept, l1)


def against_sklearn() -> Iterator[Row]:
    """scikit-learn's tolerance is tightened until it reaches the objective that ours does."""
    train, _, labels, _ = features("newsgroups")
    for c in 1, 10, 100:
        peers = {}
        for optimizer, solver, goal in (
            ("auto", "newton-cg", 10),
            ("newton_cg", "newton-cg", 3),
            ("lbfgs", "lbfgs", 3),
        ):
            seconds, ours = _ours("newsgroups", "softmax", c, optimizer=optimizer)
            for tol in () if solver in peers else (1e-4, 1e-5, 1e-6, 1e-7):
                peer = LogisticRegression(C=c, solver=solver, tol=tol, max_iter=2000)
                theirs = best_time(lambda: peer.fit(train, labels), 1)[0]
                peers[solver] = (
                    theirs,
                    objective("newsgroups", "softmax", c, peer.coef_.T, peer.intercept_),
                    tol,
                )
                if peers[solver][1] < ours * (1 + _EQUAL):
                    break
            theirs, reached, tol = peers[solver]
            quality = f"{ours / reached - 1:+.0e}; peer at tol={tol:g}"
            yield Row(
                f"Newsgroups softmax, C={c}, `{optimizer}` against {solver}",
                seconds,
                theirs,
                goal,
                quality,
            )


def stochastic() -> Iterator[Row]:
    for name in "imdb", "newsgroups":
        train, test, labels, truth = features(name)
        peer, matrix = SGDClassifier("log_loss", alpha=1 / len(labels)), Sparse.from_scipy(train)
        theirs = best_time(lambda: peer.fit(train, labels))[0]
        for optimizer in "sgd", "adam", "gd":
            chosen = learner(optimizer=optimizer)
            seconds, fitted = best_time(lambda: fit(chosen, matrix, labels), 2)
            accuracy = np.mean(fitted.logits(Sparse.from_scipy(test)).argmax(axis=1) == truth)
            quality = f"accuracy {accuracy:.2%}"
            if optimizer == "sgd":
                quality += f", {peer.score(test, truth):.2%}"
            yield Row(
                f"{name}, `{optimizer}`",
                seconds,
                theirs if optimizer == "sgd" else None,
                quality=quality,
            )


def against_liblinear() -> Iterator[Row]:
    """Ours has one core; LIBLINEAR has its fastest solver and threads that reach our objective."""
    cases = [
        ("logistic", 1, (0, 7)),
        ("logistic", 100, (0, 7)),
        ("svm", 1, (1, 2)),
        ("logistic", 1, (6,)),
    ]
    for name, goal in ("newsgroups", 3), ("banking77", 3), ("imdb", 1.5):
        for kind, c, solvers in cases:
            l1 = solvers == (6,)
            settings = {
                "model": "svm" if kind == "svm" else "logreg",
                "model.penalty": "l1" if l1 else "l2",
            }
            seconds, ours = _ours(name, kind, c, optimizer="liblinear", **settings)
            theirs, reached, options = min(
                _liblinear(name, kind, c, solver, ours) for solver in solvers
            )
            quality = f"{ours / reached - 1:+.0e}; `{options}`"
            yield Row(
                f"{name}, {'L1 ' if l1 else ''}{kind}, C={c}",
                seconds,
                theirs,
                None if l1 else goal,
                quality,
            )


def _liblinear(
    name: str, kind: str, c: float, solver: int, wanted: float
) -> tuple[float, float, str]:
    with warnings.catch_warnings(action="ignore"):
        from liblinear import liblinearutil as library
    train, _, labels, _ = features(name)
    problem = library.problem(labels, library.scipy.sparse.csr_matrix(train), bias=1)
    tolerances = (
        [1, 0.3, 0.1, 0.03, 0.01, 0.001]
        if solver in (1, 7)
        else [0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5]
    )
    results = []
    for threads in [""] if solver == 7 else ["", f" -m {core_count()}"]:
        for tolerance in tolerances:
            options = f"-s {solver} -e {tolerance}{threads}"
            parameter = library.parameter(f"{options} -c {c} -B 1 -q")
            seconds, model = best_time(lambda: library.train(problem, parameter), 1)
            order = model.get_labels()
            flat = np.ctypeslib.as_array(
                model.w, (train.shape[1] + 1, 1 if len(order) == 2 else len(order))
            )
            weights = flat * (2 * order[0] - 1) if len(order) == 2 else flat[:, np.argsort(order)]
            reached = objective(name, kind, c, weights[:-1], weights[-1], solver == 6)
            if reached < wanted * (1 + _EQUAL):
                break
        results.append(
            (
                min(seconds, best_time(lambda: library.train(problem, parameter), 1)[0]),
                reached,
                options,
            )
        )
    return min(results)

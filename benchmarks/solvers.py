"""Linear fits on one matrix. Quality is our objective's excess over the peer's."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, SGDClassifier

from benchmarks import corpora, peers
from benchmarks.harness import Row, cases_of, in_turn, missing
from benchmarks.stages import features, fit, learner, one_hot
from textclf.base.arrays import Array
from textclf.base.machine import core_count
from textclf.kernels.sparse import Sparse

_EQUAL = 1e-4  # objectives this close count as equal
_TOLERANCES = {
    "sag": [3e-2, 1e-2, 3e-3, 1e-3, 1e-4],
    "newton-cg": [3e-4, 1e-4, 1e-5],
    "lbfgs": [1e-4, 1e-5, 1e-6],
    "dual": [1, 0.3, 0.1, 0.03, 0.01, 0.001],
    "primal": [0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5],
}
_PEER_SOLVERS = "sag", "newton-cg", "lbfgs", "liblinear", "dual"
PEER_SOLVERS_HEADER = f"| Case | {' | '.join(_PEER_SOLVERS)} |\n|---{'|---:' * len(_PEER_SOLVERS)}|"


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


def _ours(name: str, kind: str, c: float, **settings: Any) -> tuple[Callable[[], Any], float]:
    """Our fit, and the objective that it reaches."""
    train, _, labels, _ = features(name)
    matrix, chosen = Sparse.from_scipy(train), learner(**{"model.C": c, **settings})
    scorer, l1 = fit(chosen, matrix, labels).scorer, settings.get("model.penalty") == "l1"
    reached = objective(name, kind, c, scorer.weights, scorer.intercept, l1)
    return lambda: fit(chosen, matrix, labels), reached


def _seconds(call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def peer_solvers() -> Iterator[str]:
    """scikit-learn's solvers with their defaults, once each: seconds, and held-out accuracy.

    The whole jobs take their peer's solver from this table.
    """
    cases = [("newsgroups", "tfidf", c) for c in (1, 10, 100)]
    cases += [("newsgroups", "binary", 1), ("banking77", "tfidf", 10), ("imdb", "bigrams", 10)]
    for name, kind, c in cases_of(cases):
        data = corpora.load(name)
        rows, labels = peers.FEATURES[kind]().fit_transform(data.texts), np.array(data.labels)
        held, cells = np.arange(len(labels)) % 5 == 0, []
        for solver in _PEER_SOLVERS:
            model = peers.classifier(f"{solver}:{c}")
            with warnings.catch_warnings(action="ignore"):
                seconds = _seconds(lambda: model.fit(rows[~held], labels[~held]))
            cells.append(f"{seconds:.1f} s, {model.score(rows[held], labels[held]):.1%}")
        yield f"| {name}, {kind}, C={c} | {' | '.join(cells)} |"


def against_sklearn() -> Iterator[Row]:
    """scikit-learn's tolerance is the loosest that reaches the objective that ours does."""
    train, _, labels, _ = features("newsgroups")
    cases = [("auto", "sag"), ("newton_cg", "newton-cg"), ("lbfgs", "lbfgs")]
    for c in cases_of([1, 10]):
        for optimizer, solver in cases:
            our_fit, ours = _ours("newsgroups", "softmax", c, optimizer=optimizer)
            for tol in _TOLERANCES[solver]:
                peer = LogisticRegression(
                    C=c, solver=solver, tol=tol, max_iter=2000, random_state=0
                )
                peer.fit(train, labels)
                reached = objective("newsgroups", "softmax", c, peer.coef_.T, peer.intercept_)
                if reached < ours * (1 + _EQUAL):
                    break
            (seconds, _), (theirs, _) = in_turn(our_fit, lambda: peer.fit(train, labels))
            case = f"Newsgroups softmax, C={c}, `{optimizer}` against {solver}"
            yield Row(case, seconds, theirs, f"{ours / reached - 1:+.0e}; tol={tol:g}")


def stochastic() -> Iterator[Row]:
    for name in "imdb", "newsgroups":
        train, test, labels, truth = features(name)
        peer = SGDClassifier("log_loss", alpha=1 / len(labels), random_state=0)
        matrix, chosen = Sparse.from_scipy(train), learner(optimizer="sgd", model__multiclass="ovr")
        (seconds, fitted), (theirs, _) = in_turn(
            lambda: fit(chosen, matrix, labels), lambda: peer.fit(train, labels)
        )
        accuracy = np.mean(fitted.logits(Sparse.from_scipy(test)).argmax(axis=1) == truth)
        quality = f"accuracy {accuracy:.1%}, {peer.score(test, truth):.1%}"
        yield Row(f"{name}, `sgd` against SGDClassifier", seconds, theirs, quality)


def against_liblinear() -> Iterator[Row]:
    """Ours has one core; LIBLINEAR has its fastest solver and threads that reach our objective."""
    cases = [
        ("logistic", "l2", 1, (0, 7)),
        ("logistic", "l2", 100, (0, 7)),
        ("svm", "l2", 1, (1, 2)),
        ("logistic", "l1", 1, (6,)),
    ]
    for name in cases_of(["newsgroups", "banking77", "imdb"]):
        for kind, penalty, c, solvers in cases:
            settings = {"model": "svm" if kind == "svm" else "logreg", "model.penalty": penalty}
            our_fit, ours = _ours(name, kind, c, optimizer="liblinear", **settings)
            case = f"{name}, {penalty.upper()} {kind}, C={c}"
            if reason := missing("liblinear"):
                ((seconds, _),) = in_turn(our_fit)
                yield Row(case, seconds, quality=f"objective {ours:.6g}; {reason}")
                continue
            tuned = [run for solver in solvers for run in _liblinear(name, kind, c, solver, ours)]
            their_fit, reached, options = min(tuned, key=lambda run: _seconds(run[0]))
            (seconds, _), (theirs, _) = in_turn(our_fit, their_fit)
            yield Row(case, seconds, theirs, f"{ours / reached - 1:+.0e}; `{options}`")


def _liblinear(
    name: str, kind: str, c: float, solver: int, wanted: float
) -> Iterator[tuple[Callable[[], Any], float, str]]:
    """On one thread and on all: the loosest fit that reaches `wanted`, or else the tightest."""
    with warnings.catch_warnings(action="ignore"):
        from liblinear import liblinearutil as library
    train, _, labels, _ = features(name)
    problem = library.problem(labels, library.scipy.sparse.csr_matrix(train), bias=1)
    for threads in [""] if solver == 7 else ["", f" -m {core_count()}"]:
        for tolerance in _TOLERANCES["dual" if solver in (1, 7) else "primal"]:
            options = f"-s {solver} -e {tolerance}{threads}"
            their_fit = partial(
                library.train, problem, library.parameter(f"{options} -c {c} -B 1 -q")
            )
            model = their_fit()
            order = model.get_labels()
            flat = np.ctypeslib.as_array(
                model.w, (train.shape[1] + 1, 1 if len(order) == 2 else len(order))
            )
            weights = flat * (2 * order[0] - 1) if len(order) == 2 else flat[:, np.argsort(order)]
            reached = objective(name, kind, c, weights[:-1], weights[-1], solver == 6)
            if reached < wanted * (1 + _EQUAL):
                break
        yield their_fit, reached, options

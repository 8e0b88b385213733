"""scikit-learn's counterparts of textclf's options, at the same settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import feature_selection, linear_model, naive_bayes
from sklearn.decomposition import TruncatedSVD
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

_KEPT = 100


def _selecting(selector: Any) -> Callable[[], Any]:
    return lambda: make_pipeline(TfidfVectorizer(), selector)


def word_char() -> Any:
    """Each half has a squared length of a half, as ours does, so that C means the same."""
    half = partial(TfidfVectorizer, min_df=2, sublinear_tf=True)
    halves = [
        ("words", half(ngram_range=(1, 2))),
        ("chars", half(analyzer="char_wb", ngram_range=(2, 5))),
    ]
    return FeatureUnion(halves, transformer_weights={"words": 0.5**0.5, "chars": 0.5**0.5})


def _random_scores(matrix: Any, labels: Any) -> Any:
    return np.random.default_rng(0).random(matrix.shape[1])


class _Nbsvm:
    """One LinearSVC a class, on normalised rows of presence times log-count ratios."""

    def fit(self, matrix: Any, labels: Any) -> _Nbsvm:
        self.classes_, self._parts = np.unique(labels), []
        for wanted in (labels == label for label in self.classes_):
            inside, outside = (1 + matrix[rows].sum(axis=0).A1 for rows in (wanted, ~wanted))
            ratio = np.log(inside / inside.sum() / (outside / outside.sum()))
            self._parts.append((ratio, LinearSVC().fit(normalize(matrix.multiply(ratio)), wanted)))
        return self

    def decision_function(self, matrix: Any) -> Any:
        return np.column_stack(
            [svm.decision_function(normalize(matrix.multiply(ratio))) for ratio, svm in self._parts]
        )


FEATURES: dict[str, Callable[[], Any]] = {
    "tfidf": TfidfVectorizer,
    "bigrams": partial(TfidfVectorizer, ngram_range=(1, 2)),
    "count": CountVectorizer,
    "binary": partial(CountVectorizer, binary=True),
    "binary_bigrams": partial(CountVectorizer, binary=True, ngram_range=(1, 2)),
    "word_char": word_char,
    "chi2": _selecting(feature_selection.SelectKBest(feature_selection.chi2, k=1000)),
    "zscore": _selecting(feature_selection.SelectKBest(feature_selection.f_classif, k=_KEPT)),
    "random": _selecting(feature_selection.SelectKBest(_random_scores, k=_KEPT)),
    "svd": _selecting(TruncatedSVD(_KEPT)),
}

MODELS: dict[str, Callable[[], Any]] = {
    "mnb": naive_bayes.MultinomialNB,
    "cnb": naive_bayes.ComplementNB,
    "bnb": naive_bayes.BernoulliNB,
    "svm": LinearSVC,
    "nbsvm": _Nbsvm,
    "knn": partial(KNeighborsClassifier, 15, metric="cosine"),
    "majority": DummyClassifier,
    "sklearn": linear_model.RidgeClassifier,
    "sgd": partial(linear_model.SGDClassifier, "log_loss"),
}


def classifier(spec: str) -> Any:
    """One of `MODELS`, or logistic regression as SOLVER:C. `dual` is LIBLINEAR's dual solver."""
    if spec in MODELS:
        return MODELS[spec]()
    solver, c = spec.split(":")
    if solver in ("dual", "liblinear"):
        binary = linear_model.LogisticRegression(
            C=float(c), solver="liblinear", dual=solver == "dual"
        )
        return OneVsRestClassifier(binary)
    return linear_model.LogisticRegression(C=float(c), solver=solver)

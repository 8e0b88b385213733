"""What a skilled scikit-learn user would try: several features and models, chosen by CV."""

import time
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import ComplementNB
from sklearn.svm import LinearSVC

from benchmarks import corpora, peers
from benchmarks.harness import cases_of

_BUDGET_SECONDS = 120  # twice that of model=auto; a search that has begun is let finish
_TFIDF = partial(TfidfVectorizer, sublinear_tf=True)
# The cheapest come first.
_FEATURES = {
    "words": _TFIDF,
    "bigrams": partial(_TFIDF, ngram_range=(1, 2), min_df=2),
    "words and characters": peers.word_char,
    "short characters": partial(_TFIDF, analyzer="char", ngram_range=(1, 3), min_df=2),
}
_MODELS: dict[str, tuple[Any, dict[str, list[float]]]] = {
    "complement NB": (ComplementNB(), {"alpha": [0.03, 0.1, 0.3, 1]}),
    "SVM": (LinearSVC(), {"C": [0.1, 0.3, 1]}),
    "logistic": (peers.classifier("dual:1"), {"estimator__C": [3, 20]}),
}


def tuned_sklearn(data: corpora.Data) -> tuple[float, float, str]:
    """The test accuracy of the best by three-fold CV, the seconds that all took, and its name."""
    began, folds = time.perf_counter(), StratifiedKFold(3, shuffle=True, random_state=0)
    best: tuple[Any, ...] = (0.0,)
    for features, make in cases_of(_FEATURES.items()):
        if time.perf_counter() - began > _BUDGET_SECONDS:
            break
        vectorizer = make()
        rows = vectorizer.fit_transform(data.texts)
        for name, (model, grid) in _MODELS.items():
            search = GridSearchCV(model, grid, cv=folds, n_jobs=-1, refit=False)
            if search.fit(rows, data.labels).best_score_ > best[0]:
                chosen = clone(model).set_params(**search.best_params_)
                best = search.best_score_, f"{name} on {features}", vectorizer, rows, chosen
            if time.perf_counter() - began > _BUDGET_SECONDS:
                break
    _, name, vectorizer, rows, chosen = best
    chosen.fit(rows, data.labels)
    score = chosen.score(vectorizer.transform(data.test_texts), data.test_labels)
    return score, time.perf_counter() - began, name

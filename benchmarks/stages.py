"""Stages on one core, in this process, each beside scikit-learn's."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn import feature_selection, naive_bayes
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import ElasticNet
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import corpora
from benchmarks.harness import Row, cases_of, in_turn, sized
from textclf.api.settings import plan_for
from textclf.base.arrays import Array
from textclf.base.strings import Strings
from textclf.base.targets import Targets
from textclf.features.selectors.base import TrainingRows
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded
from textclf.kernels.sparse import Sparse
from textclf.learning.learner import Learner
from textclf.models.base import Context, Examples, fit_classifier
from textclf.optim.objective.design import Design
from textclf.tasks.choosing import task_of


def learner(**settings: Any) -> Learner:
    return plan_for(settings).trials[0].learner


@cache
def features(name: str) -> tuple[Any, Any, Array, Array]:
    """The training and test matrices, and their labels as numbers."""
    data, vectorizer = corpora.load(name), TfidfVectorizer()
    classes, labels = np.unique(data.labels, return_inverse=True)
    train = vectorizer.fit_transform(data.texts)
    return (
        train,
        vectorizer.transform(data.test_texts),
        labels,
        np.searchsorted(classes, data.test_labels),
    )


def one_hot(labels: Array) -> Array:
    return labels[:, None] == np.arange(labels.max() + 1)


def fit(chosen: Learner, matrix: Sparse, labels: Array) -> Any:
    examples = Examples(Design(matrix), labels=Targets.from_dense(one_hot(labels)))
    return fit_classifier(chosen.model, examples, Context(0, chosen.optimizer))[0]


def vectorizers() -> Iterator[Row]:
    for name, title in cases_of(
        [("imdb", "5,000 of IMDB"), ("trec", "TREC"), ("waimai", "Waimai")]
    ):
        texts = corpora.load(name).texts[:: 5 if name == "imdb" else 1]
        packed = Strings.pack(texts)
        cases = [
            ("unigram counts", {}, CountVectorizer()),
            ("bigram counts", {"vectorizer.ngram_max": 2}, CountVectorizer(ngram_range=(1, 2))),
            (
                "`word_char` counts, against `char_wb` alone",
                {"vectorizer": "word_char"},
                CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)),
            ),
        ]
        for case, settings, peer in cases:
            ours = learner(**settings).vectorizer
            (seconds, encoded), (theirs, matrix) = in_turn(
                lambda: Encoded(*TermCounter(packed).count(ours.encoding)),
                lambda: peer.fit_transform(texts),
            )
            quality = f"{len(encoded.matrix.values):,} entries, {matrix.nnz:,}"
            yield Row(f"{title}, {case}", seconds, theirs, quality)


def selectors() -> Iterator[Row]:
    for name in cases_of(["imdb", "trec"]):
        train, _, labels, _ = features(name)
        task = task_of(False, *one_hot(labels).shape)
        training = TrainingRows(
            Sparse.from_scipy(train), Targets.from_dense(one_hot(labels)), task, None, 0
        )
        responses = labels if name == "imdb" else one_hot(labels) * 1.0
        alpha = 1e-4

        def least_squares(ratio: float) -> Any:
            return lambda: ElasticNet(alpha, l1_ratio=ratio).fit(train, responses)

        peers = {
            "chi2": lambda: feature_selection.chi2(train, labels),
            "zscore": lambda: [
                feature_selection.r_regression(train, r) for r in np.c_[responses].T
            ],
            "lasso": least_squares(1.0),
            "elasticnet": least_squares(0.5),
            "svd": lambda: TruncatedSVD(100).fit(train),
        }
        for selector, peer in peers.items():
            fixed = {"selector.alpha": alpha} if selector in ("lasso", "elasticnet") else {}
            ours = learner(selector=selector, **fixed).selector
            (seconds, _), (theirs, _) = in_turn(lambda: ours.select(training), peer)
            yield Row(f"{name}, {selector}", seconds, theirs)


def models() -> Iterator[Row]:
    """Fitting, and predicting the test set."""
    for name in sized(["newsgroups", "trec"], ["trec"]):
        train, test, labels, truth = features(name)
        our_train, our_test = Sparse.from_scipy(train), Sparse.from_scipy(test)
        cases = [
            ("mnb", {}, naive_bayes.MultinomialNB()),
            ("cnb", {}, naive_bayes.ComplementNB()),
            ("bnb", {}, naive_bayes.BernoulliNB()),
            ("knn", {}, KNeighborsClassifier(15, metric="cosine")),
            ("knn", {"model.distance": "euclidean"}, KNeighborsClassifier(15)),
        ]
        if name == "trec":  # newsgroups would need 9 GB dense
            cases.append(("gnb", {}, naive_bayes.GaussianNB()))
        for model, settings, peer in cases:
            ours = learner(model=model, **settings)
            rows = (train.toarray(), test.toarray()) if model == "gnb" else (train, test)
            (seconds, logits), (theirs, predicted) = in_turn(
                lambda: fit(ours, our_train, labels).logits(our_test),
                lambda: peer.fit(rows[0], labels).predict(rows[1]),
            )
            quality = (
                f"accuracy {np.mean(logits.argmax(axis=1) == truth):.2%}, "
                f"{np.mean(predicted == truth):.2%}"
            )
            case = " ".join([f"{name}, {model}", *settings.values()])
            yield Row(case, seconds, theirs, quality)

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC

from tests.helpers import fit_matrix, one_hot, outcome, tagged_tickets, tickets
from textclf.kernels.sparse import Sparse

COUNTS = CountVectorizer(min_df=2).fit_transform(tickets()[0]).astype(float)
QUEUES = np.array(tickets()[1])
BAYES = {
    "mnb": naive_bayes.MultinomialNB,
    "cnb": naive_bayes.ComplementNB,
    "bnb": naive_bayes.BernoulliNB,
}


def held_logits(matrix, targets, **settings):
    classifier, _ = fit_matrix(matrix[100:], targets[100:], **settings)
    return classifier.logits(Sparse.from_scipy(matrix[:100]))


@pytest.mark.parametrize("name", BAYES)
def test_naive_bayes(name):
    expected = BAYES[name](alpha=0.3).fit(COUNTS[100:], QUEUES[100:]).predict_proba(COUNTS[:100])
    logits = held_logits(COUNTS, one_hot(QUEUES), model=name, model__alpha=0.3)
    np.testing.assert_allclose(softmax(logits, axis=1), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "theirs"),
    [
        *(({"model": name}, kind()) for name, kind in BAYES.items()),
        ({"model": "gnb", "model.var_smoothing": 0.1}, naive_bayes.GaussianNB(var_smoothing=0.1)),
        ({"optimizer.tol": 1e-10}, LogisticRegression(tol=1e-10, max_iter=999)),
    ],
)
def test_multilabel_is_one_model_a_label(settings, theirs):
    targets, dense = MultiLabelBinarizer().fit_transform(tagged_tickets()[1]), COUNTS.toarray()
    expected = (
        OneVsRestClassifier(theirs).fit(dense[100:], targets[100:]).predict_proba(dense[:100])
    )
    logits = held_logits(COUNTS, targets > 0, multilabel=True, **settings)
    np.testing.assert_allclose(expit(logits), expected, atol=1e-3)


def test_gaussian_equals_sklearn_and_the_dense_formula():
    dense = COUNTS.toarray()
    expected = (
        naive_bayes.GaussianNB().fit(dense[100:], QUEUES[100:]).predict_joint_log_proba(dense[:100])
    )
    ours = held_logits(COUNTS, one_hot(QUEUES), model="gnb")
    np.testing.assert_allclose(ours - dense.shape[1] / 2 * np.log(2 * np.pi), expected, rtol=1e-6)
    ours = held_logits(
        COUNTS, one_hot(QUEUES), model="gnb", model__var_smoothing=0, model__std_smoothing=1e-9
    )
    for k, rows in enumerate(one_hot(QUEUES)[100:].T):
        mean, spread = dense[100:][rows].mean(axis=0), dense[100:][rows].std(axis=0) + 1e-9
        joint = np.log(rows.mean()) - (
            np.log(spread) + ((dense[:100] - mean) / spread) ** 2 / 2
        ).sum(axis=1)
        np.testing.assert_allclose(ours[:, k], joint, rtol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name, "model.alpha": 0} for name in BAYES),
        {"model": "gnb", "model.var_smoothing": 0},
    ],
)
def test_no_smoothing_and_constant_features_stay_finite(settings):
    texts, labels = tickets()
    result = outcome(
        dataset=([f"always {text}" for text in texts], labels), vectorizer="binary", **settings
    )
    assert np.isfinite(list(result.metrics.values())).all()
    assert np.isfinite(result.predictor.predict_proba(["always refund invoice", ""])).all()


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_knn_votes_as_sklearn(distance):
    # Scaled apart, so that no two distances tie.
    matrix = (
        TfidfVectorizer(norm=None)
        .fit_transform(tickets()[0])
        .multiply(np.linspace(1, 2, 600)[:, None])
        .tocsr()
    )
    expected = (
        KNeighborsClassifier(3, metric=distance)
        .fit(matrix[100:], QUEUES[100:])
        .predict_proba(matrix[:100])
    )
    ours = np.exp(
        held_logits(matrix, one_hot(QUEUES), model="knn", model__k=3, model__distance=distance)
    )
    np.testing.assert_allclose(ours - ours.min(), expected, atol=1e-9)


def test_knn_gives_a_text_with_no_known_term_the_shares_of_the_classes():
    texts, labels = tickets()
    order = np.argsort(labels)
    by_class = [texts[row] for row in order], [labels[row] for row in order]
    model = outcome(dataset=by_class, model="knn", calibrate=False).predictor
    shares = one_hot(labels).mean(axis=0)
    np.testing.assert_allclose(model.predict_proba(["qqqzzz"])[0], shares, atol=1e-3)


def test_nbsvm_follows_the_paper():
    presence, wanted = (COUNTS > 0).toarray() * 1.0, QUEUES == "billing"
    inside, outside = (
        1 + presence[100:][rows].sum(axis=0) for rows in (wanted[100:], ~wanted[100:])
    )
    ratio = np.log(inside / inside.sum() / (outside / outside.sum()))
    svm = LinearSVC(tol=1e-8, max_iter=99999).fit(presence[100:] * ratio, wanted[100:])
    weights = 0.75 * np.abs(svm.coef_).mean() + 0.25 * svm.coef_[0]
    logits = held_logits(
        COUNTS,
        one_hot(wanted),
        model="nbsvm",
        model__beta=0.25,
        model__normalize=False,
        optimizer__tol=1e-10,
    )
    np.testing.assert_allclose(
        np.diff(logits)[:, 0], presence[:100] * ratio @ weights + 0.25 * svm.intercept_, atol=1e-3
    )


def test_nbsvm_on_many_classes_equals_one_linear_svc_a_class():
    presence = CountVectorizer(binary=True, ngram_range=(1, 2)).fit_transform(tickets()[0])
    logits = held_logits(presence, one_hot(QUEUES), model="nbsvm", optimizer__tol=1e-10)
    for k, wanted in enumerate(one_hot(QUEUES)[100:].T):
        inside, outside = (1 + presence[100:][rows].sum(axis=0).A1 for rows in (wanted, ~wanted))
        ratio = np.log(inside / inside.sum() / (outside / outside.sum()))
        rows = normalize(presence.multiply(ratio).tocsr())
        svm = LinearSVC(tol=1e-8, max_iter=99999).fit(rows[100:], wanted)
        np.testing.assert_allclose(logits[:, k], svm.decision_function(rows[:100]), atol=1e-3)


def test_majority_gives_the_class_shares():
    shares = np.exp(held_logits(COUNTS, one_hot(QUEUES), model="majority"))
    np.testing.assert_allclose(shares, np.tile(one_hot(QUEUES)[100:].mean(axis=0), (100, 1)))


def test_any_sklearn_classifier_by_target():
    theirs = outcome(
        model="sklearn", **{"model._target_": "sklearn.naive_bayes.MultinomialNB"}, model__alpha=0.2
    )
    assert theirs.cv.values == pytest.approx(
        outcome(model="mnb", model__alpha=0.2).cv.values, abs=1e-4
    )
    dense_only = outcome(
        model="sklearn",
        **{"model._target_": "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"},
        selector="svd",
    )
    assert dense_only.cv.values["accuracy"] > 0.7


def test_one_vs_one_scores_change_nothing():
    svc = {"model": "sklearn", "model._target_": "sklearn.svm.SVC", "dataset.limit": 150}
    pairwise = outcome(**svc, model__decision_function_shape="ovo")
    assert pairwise.cv.values == outcome(**svc).cv.values


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("cap", "reason"), [(2, "max_iter"), (200, "converged")])
def test_a_sklearn_fit_says_whether_it_converged(cap, reason):
    target = {"model._target_": "sklearn.linear_model.LogisticRegression"}
    assert outcome(model="sklearn", **target, model__max_iter=cap).fit_report.stop_reason == reason

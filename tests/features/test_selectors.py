import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2, mutual_info_classif, r_regression
from sklearn.linear_model import ElasticNet

from tests.helpers import one_hot, outcome, tickets, trial
from textclf.base.targets import Targets
from textclf.features.feature_map import fit_scaling
from textclf.features.selectors.base import TrainingRows
from textclf.kernels.sparse import Sparse
from textclf.tasks.single_label import SingleLabel

COUNTS = CountVectorizer(min_df=8).fit_transform(tickets()[0]).astype(float)
LABELS = np.array(tickets()[1])
BILLING = LABELS == "billing"


def select(labels, ratings=None, **settings):
    training = TrainingRows(
        Sparse.from_scipy(COUNTS.copy()),
        Targets.from_dense(one_hot(labels)),
        SingleLabel(),
        ratings,
        0,
    )
    return trial(**settings).learner.selector.select(training)


def test_chi2():
    selection, expected = select(LABELS, selector="chi2", selector__k=20), chi2(COUNTS, LABELS)[0]
    np.testing.assert_allclose(selection.scores, expected, rtol=1e-6)
    assert set(selection.step.kept) == set(np.argsort(-expected)[:20])


def test_zscore_against_the_label_and_a_rating():
    expected = r_regression(COUNTS, BILLING * 1.0) * np.sqrt(600)
    np.testing.assert_allclose(select(BILLING, selector="zscore").scores, expected, atol=1e-6)
    ratings = np.arange(600) % 7 + 3 * BILLING
    scores = select(
        BILLING, ratings, dataset="imdb", selector="zscore", selector__against="rating"
    ).scores
    np.testing.assert_allclose(
        scores, r_regression(COUNTS, ratings * 1.0) * np.sqrt(600), atol=1e-6
    )


def test_mutual_information_is_on_presence_and_unites_the_classes():
    expected = mutual_info_classif(COUNTS > 0, BILLING, discrete_features=True)
    np.testing.assert_allclose(select(BILLING, selector="mi").scores, expected, atol=1e-9)
    each = [
        set(select(label == LABELS, selector="mi", selector__k=5).step.kept)
        for label in set(LABELS)
    ]
    assert set(select(LABELS, selector="mi", selector__k=5).step.kept) == set().union(*each)


@pytest.mark.parametrize(("name", "ratio"), [("lasso", 1.0), ("elasticnet", 0.5)])
def test_least_squares_selectors(name, ratio):
    expected = ElasticNet(0.005, l1_ratio=ratio, tol=1e-10).fit(COUNTS, BILLING).coef_
    np.testing.assert_allclose(
        select(BILLING, selector=name, selector__alpha=0.005).scores, np.abs(expected), atol=2e-3
    )
    assert len(select(LABELS, selector=name, selector__k=30).step.kept) == 30


def test_svd_finds_the_leading_singular_values():
    reduced = select(LABELS, selector="svd", selector__k=10).step(Sparse.from_scipy(COUNTS))
    expected = np.linalg.svd(COUNTS.toarray(), compute_uv=False)[:10]
    np.testing.assert_allclose(np.linalg.norm(reduced.values, axis=0), expected, rtol=5e-3)


def test_standardising_gives_unit_variance():
    scaling, center = fit_scaling(Sparse.from_scipy(COUNTS))
    scaled = scaling(Sparse.from_scipy(COUNTS)).to_scipy().toarray() - center
    np.testing.assert_allclose([scaled.mean(axis=0) + 1, scaled.std(axis=0)], 1, atol=1e-4)


@pytest.mark.parametrize("selector", ["zscore", "mi", "chi2", "lasso", "elasticnet", "svd"])
def test_selection_on_pure_noise_scores_at_chance(selector):
    random = np.random.default_rng(1)
    texts = [" ".join(f"w{n}" for n in random.integers(0, 3000, 150)) for _ in range(300)]
    result = outcome(dataset=(texts, [0, 1] * 150), selector=selector, selector__k=50, model__C=100)
    assert (
        result.cv.values["accuracy"] < 0.59
    )  # three standard errors; selecting first gives over 0.75

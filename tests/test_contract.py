"""Every YAML runs, and every combination either runs or is refused before any work."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

import textclf
from tests.helpers import labels_given, outcome, request, tagged_tickets, tickets, trial
from textclf.base.errors import IncompatibleError
from textclf.config.composer import Composer
from textclf.experiment.runner import TrialRunner
from textclf.splits.folds import REFIT

OPTIONS = Composer().options
CLASSIFIERS = [name for name in OPTIONS("model") if name != "ridge"]  # see test_ordered
MODELS = [name for name in CLASSIFIERS if name != "auto"]
# So that no encoder is downloaded.
NEEDS = {"kernel": {"vectorizer": "tfidf", "selector": "svd"}}
VECTORIZERS = [name for name in OPTIONS("vectorizer") if name != "embedding"]  # see test_embedding
VARIANTS = {
    "logreg": [
        {},
        {"model.penalty": "l1"},
        {"model.penalty": "elasticnet"},
        {"model.penalty": "none"},
    ],
    "svm": [{}, {"model.loss": "hinge"}, {"model.penalty": "l1"}],
    "knn": [{}, {"model.distance": "euclidean"}],
}


def learners(model):
    iterative = trial(model=model).learner.optimizer is not None
    for variant, optimizer in product(
        VARIANTS.get(model, [{}]), OPTIONS("optimizer") if iterative else ["auto"]
    ):
        # A few careful steps show that the parts fit together.
        brief = {"optimizer.max_iter": 3} | (
            {"optimizer.lr": 1e-4} if optimizer in ("gd", "sgd", "adam") else {}
        )
        try:
            yield trial(model=model, optimizer=optimizer, **variant, **(brief if iterative else {}))
        except IncompatibleError as error:
            remedy = str(error).partition("Use optimizer=")[2].split()[0]
            assert trial(model=model, optimizer=remedy, **variant).learner.optimizer.name == remedy


@pytest.mark.parametrize("selector", OPTIONS("selector"))
@pytest.mark.slow
def test_every_combination(selector):
    texts, labels = (column[:120] for column in tickets())
    small = {} if selector == "none" else {"selector.k": 8}
    asked = request(
        dataset=(texts, labels),
        test=(texts[:20], labels[:20]),
        cv__folds=0,
        selector=selector,
        **small,
    )
    accepted, refusals = [], []
    for vectorizer, standardize in product(VECTORIZERS, [False, True]):
        base = asked.builder.trial(
            asked.trials[0].overrides
            | {"vectorizer": vectorizer, "vectorizer.standardize": standardize}
        )
        for other in all_learners():
            params = base.params | {"model": other.params["model"]}
            model, optimizer = other.learner.model, other.learner.optimizer
            learner = replace(base.learner, model=model, optimizer=optimizer)
            try:
                accepted.append(replace(base, learner=learner, params=params))
            except IncompatibleError as error:
                refusals.append(str(error))
    assert refusals and all(
        "model=logreg" in reason or "selector=svd" in reason for reason in refusals
    )
    with asked.executor.open() as pool:
        for fits in TrialRunner(pool).fit(accepted):
            assert fits.error is None, fits.trial.learner
            logits = fits.splits[REFIT].logits
            assert np.isfinite(logits).all() and logits.shape == (20, 6)


@cache
def all_learners():
    return [learner for model in MODELS for learner in learners(model)]


def assert_saved_model_scores_as_the_run(result, texts):
    result.predictor.save("model")
    loaded = textclf.load("model")
    np.testing.assert_allclose(
        loaded.predict_proba(texts), result.test.predictions.probabilities, atol=1e-4
    )
    assert loaded.predict(texts) == labels_given(loaded, result.test.predictions)


PIPELINES = [
    *({"model": name, **NEEDS.get(name, {})} for name in CLASSIFIERS),
    *(
        {"vectorizer": name, "vectorizer.stop_words": ["the", "my"], "vectorizer.ngram_max": 3}
        for name in VECTORIZERS
    ),
    *(
        {"selector": name, "vectorizer": v}
        for name in OPTIONS("selector")
        for v in ("tfidf", "count")
    ),
    {"selector": "svd", "vectorizer.standardize": True, "optimizer": "lbfgs"},
    {"selector": "svd", "model": "knn"},
    {"selector": "chi2", "vectorizer": "word_char", "vectorizer.standardize": True},
    {"model": "nbsvm", "model.normalize": False},
    {"optimizer": "liblinear"},
]


@pytest.mark.parametrize("settings", PIPELINES, ids=str)
def test_every_option_learns_and_its_saved_model_scores_as_the_run(settings):
    texts, labels = tickets()
    result = outcome(
        dataset=(texts[100:], labels[100:]), test=(texts[:100], labels[:100]), **settings
    )
    blind = {"majority", "random"} & set(map(str, settings.values()))
    assert result.cv.values["accuracy"] > (0.15 if blind else 0.5)
    assert_saved_model_scores_as_the_run(result, texts[:100])


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_every_model_on_multilabel_data(model):
    texts, labels = tagged_tickets()
    settings = {
        "dataset": (texts[100:], labels[100:]),
        "test": (texts[:100], labels[:100]),
        "model": model,
        **NEEDS.get(model, {}),
    }
    if model in ("knn", "sklearn"):
        with pytest.raises(IncompatibleError, match="model=logreg"):
            outcome(**settings)
        return
    result = outcome(**settings)
    assert result.cv.values["f1_macro"] > (0.2 if model == "majority" else 0.4)
    assert_saved_model_scores_as_the_run(result, texts[:100])

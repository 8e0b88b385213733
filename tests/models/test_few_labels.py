"""Class names, descriptions and self-training, none of which may see a held-out label."""

import numpy as np
import pytest

from tests.helpers import (
    corpus,
    encode,
    learner,
    one_hot,
    outcome,
    tagged_tickets,
    tickets,
    write_csv,
)
from textclf import TextclfError
from textclf.base.errors import IncompatibleError
from textclf.base.targets import Targets
from textclf.inference.classifier import Classifier
from textclf.learning.class_names import names_as_texts
from textclf.learning.learner import EncodedCorpus
from textclf.learning.self_training import SelfTrainingLearner
from textclf.tasks.single_label import SingleLabel

ON_SVD = {"model": "kernel", "vectorizer": "tfidf", "selector": "svd", "selector.k": 30}


def prepared(chosen, labels, unlabelled=None):
    """On tickets 30 to 90. The first 30 are held out."""
    classes = tuple(np.unique(labels))
    encoded = encode(chosen, tickets()[0][:90], classes, unlabelled)
    corpus = EncodedCorpus(encoded, Targets.from_dense(one_hot(labels)), classes, SingleLabel())
    return chosen.prepare(corpus, np.arange(30, 90), 0).train


def test_names_that_are_words_are_read_and_codes_are_not():
    names = "card_arrival", "lostCard", "rec.sport.hockey", "退款", "p17", "A", "http://x.org/a"
    expected = ["card arrival", "lost Card", "rec sport hockey", "退款", "", "", ""]
    assert names_as_texts(names).tolist() == expected


def test_a_name_is_a_row_only_for_a_class_that_the_split_has():
    labels = ["order", *tickets()[1][1:90]]  # only a held-out row has this class
    train = prepared(learner(vectorizer__class_names=True), labels)
    named = [train.classes[k] for k in train.labels.codes[60:]]
    assert "account" in named and "order" not in named
    assert len(prepared(learner(), labels).labels) == 60


@pytest.mark.parametrize("settings", [{"model": "svm"}, ON_SVD], ids=str)
def test_guesses_never_depend_on_a_held_out_label(settings):
    texts, labels = tickets()
    chosen, unlabelled = SelfTrainingLearner(**vars(learner(**settings))), texts[:30] + texts[90:]
    before = prepared(chosen, labels[:90], unlabelled)
    after = prepared(chosen, labels[:30][::-1] + labels[30:90], unlabelled)
    assert len(before.labels) > 500 and np.array_equal(before.labels.codes, after.labels.codes)
    truth = np.array(labels[:90] + labels[:30] + labels[90:])[before.sources]
    assert np.mean(np.array(before.classes)[before.labels.codes] == truth) > 0.5


def test_guessed_rows_are_never_scored_and_give_noise_no_edge():
    texts = tickets()[0]
    noise = list(np.random.default_rng(0).choice(["a", "b"], 200))
    result = outcome(dataset=(texts[:200], noise), unlabelled=texts, **ON_SVD)
    assert len(result.corpus.unlabelled) < 401 and len(result.cv.rows) == 200
    assert result.cv.values["accuracy"] < 0.6 and "did not help" in result.remarks[0]


def test_self_training_is_used_where_it_helps():
    """Each class has 60 words of its own, of which its few labelled rows show only some."""
    random = np.random.default_rng(0)
    codes = np.arange(1500) % 5
    texts = [" ".join(f"w{60 * k + n}" for n in random.integers(60, size=3)) for k in codes]
    settings = {"dataset": (texts[:50], codes[:50]), "test": (texts[-300:], codes[-300:])}
    helped = outcome(**settings, unlabelled=texts[60:-300])
    assert "is used" in helped.remarks[0]
    assert helped.test.values["accuracy"] > outcome(**settings).test.values["accuracy"] + 0.05
    with pytest.raises(IncompatibleError, match="multi-label"):
        outcome(dataset=tagged_tickets(), unlabelled=texts)


def test_a_description_makes_a_label_with_no_rows_findable():
    texts, labels = tickets()
    write_csv(
        "names.csv",
        [
            ("Label", "Description"),
            ("legal", "subpoena lawsuit solicitor"),
            ("Billing", "invoices"),
        ],
    )
    result = outcome(
        dataset=(texts[:99], labels[:99]), descriptions="names.csv", model="svm", model__C=10
    )
    assert len(result.cv.rows) == 99 and len(result.corpus.classes) == 7
    assert result.predictor.predict(["our solicitor files a lawsuit"]) == ["legal"]
    assert "left to the model" in result.predictor.rule("legal", recall=0.8).warning
    assert "legal" in corpus(dataset=(texts, labels), descriptions={"legal": "lawsuit"}).classes


def test_unlabelled_texts_undo_neither_class_weights_nor_the_models_own_labels():
    texts, labels = tickets()
    rows = {"dataset": (texts[:200], labels[:200]), "model.class_weight": {"sales": 30}}
    alone, helped = (
        outcome(**rows, **more).predictor.predict(texts[400:]).count("sales")
        for more in ({}, {"unlabelled": texts[200:400]})
    )
    assert helped > 0.8 * alone > 1.2 * labels[400:].count("sales")
    with pytest.raises(TextclfError, match="less weight than true ones"):
        outcome(dataset=rows["dataset"], unlabelled=texts[200:], model="knn")


@pytest.mark.slow
def test_guesses_among_many_labels_are_made_from_shortlists(monkeypatch):
    texts = [f"order c{n % 600}x item{n % 7} note{n}" for n in range(2400)]
    monkeypatch.delattr(Classifier, "logits")
    rows = texts[:1800], [n % 600 for n in range(1800)]
    result = outcome(dataset=rows, unlabelled=texts[1800:], model="tree", cv__folds=2)
    assert "Self-training" in result.remarks[0]

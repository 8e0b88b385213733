import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import outcome, tickets, trial
from textclf.base.errors import DataError
from textclf.features.embedding import Encoder

pytest.importorskip("onnxruntime", reason="needs the embed extra")
pytestmark = pytest.mark.skipif(
    not os.environ.get("TEXTCLF_TEST_DOWNLOADS"),
    reason="downloads an encoder: set TEXTCLF_TEST_DOWNLOADS=1",
)


def test_embeddings_learn_are_cached_and_pinned(monkeypatch):
    texts, labels = tickets()
    settings = {
        "dataset": (texts[50:], labels[50:]),
        "test": (texts[:50], labels[:50]),
        "vectorizer": "embedding",
    }
    result = outcome(**settings, model__C=30)
    assert result.cv.values["accuracy"] > 0.85
    result.predictor.save("model")
    loaded = textclf.load("model")
    assert len(loaded.members[0].reader.revision) == 40
    np.testing.assert_allclose(
        loaded.predict_proba(texts[:50]), result.test.decisions.probabilities, atol=1e-4
    )
    assert loaded.explain(texts[0]).terms[0][0] == "(sentence embedding)"

    embedded, original = [], Encoder.embed
    monkeypatch.setattr(
        Encoder, "embed", lambda self, new: embedded.extend(new) or original(self, new)
    )
    for model, selector in (
        ("svm", "zscore"),
        ("gnb", "svd"),
        ("knn", "lasso"),
        ("sklearn", "random"),
    ):
        outcome(
            **settings | {"test": ([texts[0], "a new text"], labels[:2])},
            model=model,
            selector=selector,
        )
    assert embedded == ["a new text"]
    blend = outcome(dataset=settings["dataset"], model="auto", model__embeddings=True)
    assert any("onnxruntime" in member.packages for member in blend.predictor.members)


def test_a_vector_depends_on_its_text_alone():
    encoder, texts = (
        trial(vectorizer="embedding").learner.vectorizer.encoding,
        [*tickets()[0][:80], "word " * 5000, ""],
    )
    np.testing.assert_allclose(
        encoder.embed(texts), [encoder.embed([text])[0] for text in texts], atol=1e-5
    )


def test_a_local_folder_is_pinned_by_its_content():
    weights, tokenizer = trial(vectorizer="embedding").learner.vectorizer.encoding._files
    Path("encoder").mkdir()
    shutil.copyfile(weights, "encoder/model.onnx")
    shutil.copyfile(tokenizer, "encoder/tokenizer.json")
    outcome(
        vectorizer="embedding",
        vectorizer__model="encoder",
        vectorizer__file="model.onnx",
        dataset__limit=40,
    ).predictor.save("model")
    assert len(textclf.load("model").predict(["hello"])) == 1
    Path("encoder/tokenizer.json").write_bytes(tokenizer.read_bytes() + b" ")
    with pytest.raises(DataError, match="it changed"):
        textclf.load("model").predict(["hello"])

"""The exported graph against the saved model, which is its oracle."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import textclf
from tests.helpers import outcome, tagged_tickets, tickets, write_csv

onnx = pytest.importorskip("onnx", reason="needs the onnx extra")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
from textclf.export import model as exporting  # noqa: E402
from textclf.export import terms  # noqa: E402

ALPHABET = "aAiIİıjJsßẞΣσςΟΐᾼǅ_1 \t\n!?$€'.-"
ALPHABET += "订单号あกั्हि🇫🇷👍🏽\u00ad\u200b\u200d\ufe0f\u0301\u0307\u030c\ud800"
ODD = st.text(st.sampled_from(ALPHABET), max_size=12)


def run(exported, texts):
    session = exported if hasattr(exported, "run") else onnxruntime.InferenceSession(exported)
    names = [output.name for output in session.get_outputs()]
    return dict(
        zip(names, session.run(None, {"codepoints": exporting.codepoints(texts)}), strict=True)
    )


def assert_same(model, exported, texts):
    texts = [exporting.normalized(text) for text in texts]
    found, table = run(exported, texts), model.predict_table(texts)
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(texts), atol=1e-4)
    return found, table


@cache
def trained_on_odd_texts(tokenizer, characters):
    """Its vocabulary holds most short strings of the alphabet, so a wrong cut changes a score."""
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list(ALPHABET[:-1]), 14)) + " w" for _ in range(3000)]
    sizes = {"vectorizer.char_min": characters} if characters else {}
    model = outcome(
        dataset=(
            [exporting.normalized(text) for text in texts],
            list(random.choice(list("abc"), 3000)),
        ),
        vectorizer="word_char" if characters else "tfidf",
        **{
            "vectorizer.tokenizer": tokenizer,
            "vectorizer.min_df": 1,
            "vectorizer.ngram_max": 3,
            **sizes,
        },
        model="mnb",
        model__alpha=0.05,
        cv__folds=0,
    ).predictor
    return model, onnxruntime.InferenceSession(exporting.to_onnx(model, model.rule()))


@pytest.mark.parametrize(
    ("tokenizer", "characters"),
    [
        ("unicode", 2),
        *(
            pytest.param(*pair, marks=pytest.mark.slow)
            for pair in [("unicode", 0), ("sklearn", 1), ("spaces", 5)]
        ),
    ],
)
@settings(max_examples=150)
@given(
    st.lists(
        ODD | st.text(max_size=20) | st.tuples(ODD, st.characters(), ODD).map("".join), max_size=8
    )
)
@example(["", "ΟΣ Ο'Σ ΣΟ", "🇫🇷🇫🇷🇫", "订单号 订单\u00ad号", "J\u030c İ i\u0307", "a" * 500])
def test_any_unicode_is_cut_as_the_model_cuts_it(tokenizer, characters, texts):
    assert_same(*trained_on_odd_texts(tokenizer, characters), texts)


TAGGED = {"dataset": tagged_tickets()}
BLEND = ["cnb_words", "svm_bigrams", "nbsvm_trigrams", "logreg_chars", "mnb_chars"]
TWO = {"dataset": (tickets()[0], [str(label == "billing") for label in tickets()[1]])}
SLOW = [
    {"model": "bnb", "selector": "chi2", "vectorizer": "count", "calibrate": False},
    {"model": "gnb", "model.var_smoothing": 0.01, "vectorizer.standardize": True},
    {
        "optimizer": "liblinear",
        "selector": "zscore",
        "vectorizer.stop_words": ["The", "my"],
        "vectorizer.ngram_max": 2,
    },
    {"selector": "svd", "vectorizer.ngram_min": 2, "vectorizer.ngram_max": 2},
    {"model": "nbsvm", "decision.costs": {"abstain": 0.3, "billing": 5}},
    {**TWO, "model": "svm", "decision.positive": "True", "decision.recall": 0.9},
    {**TAGGED, "decision.precision": 0.8},
    {**TAGGED, "model": "cnb", "decision.costs": {"false_negative": 3, "abstain": 0.8}},
]


@pytest.mark.parametrize(
    "chosen",
    [
        {
            "model": "auto",
            "model.candidates": BLEND,
            "metric": "f1_macro",
            "decision.precision": 0.9,
        },
        *(pytest.param(chosen, marks=pytest.mark.slow) for chosen in SLOW),
    ],
    ids=lambda chosen: str({key: chosen[key] for key in chosen if key != "dataset"}),
)
def test_every_output_is_the_models(chosen):
    texts, labels = chosen.get("dataset", tickets())
    model = outcome(**chosen | {"dataset": (texts[100:], labels[100:])}).predictor
    exported = exporting.to_onnx(model, model.rule())
    onnx.checker.check_model(exported, full_check=True)
    graph = onnx.load_from_string(exported)
    assert {opset.domain for opset in graph.opset_import} == {"", "ai.onnx.ml"}
    assert json.loads(graph.metadata_props[0].value) == list(model.classes)
    found, table = assert_same(model, exported, [*texts[:100], "", "zzz", "?", "das ist my order"])
    np.testing.assert_allclose(found["confidence"], table.confidence, atol=1e-4)
    assert list(found["flag"]) == list(table.flag)
    if model.task.is_multilabel:
        given = [list(np.compress(row, model.classes)) for row in found["label"]]
        assert given == [labels or [] for labels in table.prediction]
    else:
        assert list(found["label"]) == [label or "" for label in table.prediction]


@pytest.mark.slow
def test_a_model_of_the_first_format_is_exported():
    model = textclf.load(Path(__file__).parents[1] / "fixtures" / "format-1" / "blend")
    assert_same(model, exporting.to_onnx(model, model.rule()), [*tickets()[0][:50], "$5 refund"])


@pytest.mark.slow
def test_a_pruned_model_fits_and_keeps_no_unchecked_promise(command):
    texts, labels = tickets()
    settings = {"vectorizer": "word_char", "model.C": 20, "decision.precision": 0.8}
    outcome(dataset=(texts[250:], labels[250:]), **settings).predictor.save("model")
    write_csv("new.csv", [("text", "label"), *zip(texts[:250], labels[:250], strict=True)])
    code, output, _ = command("export", "model", "-o", "small.onnx", "--max-mb", 0.25)
    assert code == 0 and "rule is left out" in output
    assert 0.2e6 < Path("small.onnx").stat().st_size <= 0.25e6
    given = run("small.onnx", texts[:250])["label"]
    assert all(given) and np.mean(given == labels[:250]) > 0.75
    _, output, _ = command(
        "export", "model", "-o", "small.onnx", "--max-mb", 0.25, "--data", "new.csv"
    )
    assert "accuracy goes from" in output and "precision of 0.8" in output
    given = run("small.onnx", texts[:250])["label"]
    assert not all(given) and (given == labels[:250])[given != ""].mean() > 0.8


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(command, monkeypatch):
    outcome(model="knn", cv__folds=0).predictor.save("knn")
    outcome(model="mnb", cv__folds=0).predictor.save("model")
    code, _, error = command("export", "knn", "-o", "model.onnx")
    assert code == 1 and "logreg, svm" in error
    with monkeypatch.context() as patch:
        patch.setattr(terms, "hashes_of", lambda strings: np.arange(len(strings)) // 2)
        assert "same hash" in command("export", "model", "-o", "model.onnx")[2]
        patch.setattr(terms, "hashes_of", lambda strings: np.arange(len(strings)))
        assert "was not written" in command("export", "model", "-o", "model.onnx")[2]
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install '.[onnx]'" in command("export", "model", "-o", "model.onnx")[2]
    assert not Path("model.onnx").exists()

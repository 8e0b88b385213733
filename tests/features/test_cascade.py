"""model=auto asks its encoder only about the rows that the n-grams are unsure of."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import textclf
from tests.features.encoder_samples import write_encoder
from tests.helpers import outcome, trial
from textclf.base.errors import SettingError
from textclf.base.jobs import InTurn
from textclf.base.targets import Targets
from textclf.experiment.budget import forecast
from textclf.experiment.cascade.gate import Gate
from textclf.experiment.corpus_cache import CorpusCache
from textclf.experiment.runner import TrialRunner
from textclf.features.embedding import Embedding
from textclf.features.encoders.encoder import Encoder
from textclf.features.vectorizers import EncodingCost

pytest.importorskip("onnxruntime", reason="needs the embed extra")


def notes(n_rows, seed, hard=0.18):
    """Generated. A word gives most labels away; in the others only the words' order tells."""
    random = np.random.default_rng(seed)
    is_yes, is_hard = random.random(n_rows) < 0.5, random.random(n_rows) < hard
    starts = np.where(is_yes, "refund my", "parcel my")
    starts[is_hard] = np.where(is_yes, "start end", "end start")[is_hard]
    fillers = random.integers(300, size=(n_rows, 6))
    texts = [" ".join([s, *(f"w{n}" for n in row)]) for s, row in zip(starts, fillers, strict=True)]
    labels = np.where(is_yes ^ (random.random(n_rows) < 0.03), "yes", "no")
    return pd.DataFrame({"text": texts, "label": labels, "is_hard": is_hard})


TRAIN, NEW = notes(2500, 0), notes(2000, 1)


def auto(candidates, train=TRAIN, **settings):
    settings |= {"model.encoder": str(write_encoder("encoder")), "model.candidates": candidates}
    return outcome(dataset=train, test=NEW, model="auto", **settings)


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the encoder has been given."""
    texts, embed = [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda self, t: texts.extend(t) or embed(self, t))
    return texts


@pytest.mark.parametrize("dear", ["kernel_embedding", "kernel_embedding+unsure_0.3"])
def test_few_rows_reach_the_encoder_and_both_sides_are_calibrated(dear, embedded):
    result = auto(["svm_words", dear])
    assert "only the 20% of rows that svm_words is least sure of" in " ".join(result.remarks)
    assert (len(embedded) < 0.5 * (len(TRAIN) + len(NEW))) == ("unsure" in dear)
    result.predictor.save("model")
    embedded.clear()
    model = textclf.load("model")
    table = model.predict_table(NEW.text)
    assert 0.15 < len(embedded) / len(NEW) < 0.25
    is_right = table.prediction == NEW.label
    assert is_right.mean() == result.metrics["test/accuracy"] > 0.95
    assert result.metrics["cv/accuracy"] == pytest.approx(is_right.mean(), abs=0.015)
    for side in NEW.is_hard, ~NEW.is_hard:
        assert table.confidence[side].mean() == pytest.approx(is_right[side].mean(), abs=0.025)
    assert model.predict(NEW.text) == table.prediction.tolist()

    embedded.clear()
    sure = model.explain("refund my w1 w2")
    assert sure.terms[0][0] == "refund" and not (sure.nearest or embedded)
    unsure = model.explain("start end w1 w2 w3 w4 w5 w6")
    assert unsure.label == "yes" and unsure.nearest
    assert textclf.shares(model, NEW.text).share[1] == pytest.approx(0.5, abs=0.03)


def test_there_is_no_cascade_where_it_would_lose_or_is_turned_off():
    candidates = ["svm_words", "kernel_embedding"]
    for result in (
        auto(candidates, notes(2000, 2, hard=0.7)),
        auto(candidates, **{"model.cascade": False}),
    ):
        assert result.encoders and "cascade" not in " ".join(result.remarks)


def test_an_encoder_that_is_too_slow_for_all_rows_learns_from_the_unsure(monkeypatch):
    monkeypatch.setattr(Embedding, "encoding_cost", lambda *_: EncodingCost(1500.0, 96))
    monkeypatch.setattr(forecast.Forecaster, "forecast", _only_encoders_cost)
    result = auto(None, **{"model.embeddings": True, "model.budget": 1000})
    tried = result.trial.auto.candidates
    assert any(name.startswith("kernel_embedding+unsure_0.") for name in tried)
    assert "kernel_embedding" not in tried


def _only_encoders_cost(forecaster, pipeline):
    """And all but two of the cheap candidates are left out, to save time."""
    if pipeline.learner.vectorizer.is_pretrained:
        return forecaster.of_pretrained(pipeline)
    return forecast.Forecast(
        0.0, pipeline.params["model.C"] == 10 if "model.C" in pipeline.params else False
    )


def test_a_folds_choice_of_rows_never_sees_its_held_out_labels():
    gating = trial(dataset=TRAIN, model="svm")
    corpus = gating.dataset.load()
    folds = CorpusCache.holding(corpus, gating).folds(gating)

    def margins(codes):
        relabelled = replace(corpus, targets=Targets.one_a_row(codes, 2))
        corpora = CorpusCache.holding(relabelled, gating)
        corpora.folds = lambda _: folds
        runner = TrialRunner(InTurn(), corpora)
        (fits,) = runner.fit([gating])
        return Gate(runner, folds, fits)._training_margins

    flipped = corpus.targets.codes.copy()
    flipped[folds.held_rows(0)] ^= 1
    before, after = margins(corpus.targets.codes), margins(flipped)
    assert not np.isnan(before[0][folds.split(0).train]).any()
    assert np.array_equal(before[0], after[0], equal_nan=True)
    assert not np.array_equal(before[1], after[1], equal_nan=True)


def test_a_candidate_for_the_unsure_rows_needs_a_gate():
    with pytest.raises(SettingError, match="comes after one without"):
        auto(["kernel_embedding+unsure_0.3"])


def test_an_encoder_that_adds_nothing_leaves_a_plain_blend():
    random = np.random.default_rng(0)
    rows = notes(2500, 3, hard=0.6)
    rows.loc[rows.is_hard, "label"] = random.choice(["yes", "no"], rows.is_hard.sum())
    result = auto(["svm_words", "kernel_embedding+unsure_0.2"], rows)
    assert not result.encoders and len(result.predictor.calibration.stages) == 1

"""Encoders: tiny random ones from folders, and the real defaults where downloads are allowed."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.features.encoder_samples import CONFIGS, EXPECTED, POSITIONS, TEXTS, WIDTH, write_encoder
from tests.helpers import encode, finish, learner, outcome, tickets
from textclf.base.errors import EncoderError
from textclf.features.embedding import Embedding
from textclf.features.encoders import encoder as encoders
from textclf.features.encoders.encoder import Encoder
from textclf.features.encoders.files import EncoderFiles, find_files

pytest.importorskip("onnxruntime", reason="needs the embed extra")
downloads = pytest.mark.skipif(
    not os.environ.get("TEXTCLF_TEST_DOWNLOADS"),
    reason="downloads an encoder: set TEXTCLF_TEST_DOWNLOADS=1",
)


def vectorizer(model="encoder", **settings):
    settings = {f"vectorizer.{name}": value for name, value in settings.items()}
    return learner(vectorizer="embedding", vectorizer__model=model, **settings).vectorizer


def encoder(model="encoder", **settings):
    return vectorizer(model, **settings).encoder_for(TEXTS)


@pytest.mark.parametrize("kind", CONFIGS)
def test_every_layer_equals_that_of_transformers(kind):
    write_encoder("encoder", kind)
    expected = np.reshape(json.loads(EXPECTED.read_bytes())[kind]["vectors"], (len(TEXTS), -1))
    np.testing.assert_allclose(encoder(quantize=False).embed(TEXTS), expected, atol=2e-5)
    assert 0 < np.abs(encoder().embed(TEXTS) - expected).max() < 0.03
    two_layers = encoder(quantize=False, depth=2).embed(TEXTS)
    np.testing.assert_allclose(two_layers, expected[:, : 2 * WIDTH], atol=2e-5)


def test_a_vector_depends_on_its_text_alone():
    write_encoder("encoder")
    texts, tiny = [*tickets()[0][:80], "word " * 5000, "", "\ud800"], encoder()
    assert np.array_equal(tiny.embed(texts), [tiny.embed([text])[0] for text in texts])


def test_the_models_own_pooling_prefix_and_limit_are_followed():
    conventions = {
        "1_Pooling/config.json": {"pooling_mode_cls_token": True},
        "sentence_bert_config.json": {"max_seq_length": 16},
        "config_sentence_transformers.json": {"prompts": {"Classification": "query: "}},
    }
    followed = encoder(write_encoder("own", **conventions), max_tokens=1024)
    assert (followed.pooling, followed.prefix, followed.max_tokens) == ("cls", "query: ", 16)
    (ids,) = followed.token_ids(["start " + "word " * 500 + "end"])
    assert ids == [2, 4, 5, 6, *[8] * 10, 7, 3]
    plain = encoder(write_encoder("plain", "roberta"), max_tokens=1024)
    assert (plain.pooling, plain.prefix, plain.max_tokens) == ("mean", "", POSITIONS - 1)
    assert np.isfinite(plain.embed(["word " * 500])).all()
    assert encoder(write_encoder("e5-small-v2")).prefix == "query: "


def write_onnx_encoder():
    """It has a `position_ids` input, and its weights in a second file."""
    import onnx

    files = encoder(write_encoder("source"), quantize=False, depth=1).self_contained().bundle
    Path("encoder/onnx").mkdir(parents=True)
    shutil.copy("source/tokenizer.json", "encoder")
    graph = onnx.load_from_string(files.graph.tobytes())
    onnx.save(graph, "encoder/onnx/mine.onnx", save_as_external_data=True, location="weights")


def test_an_onnx_file_is_named_by_its_path_and_pinned_with_its_external_weights():
    write_onnx_encoder()
    theirs = encoder("encoder/onnx/mine.onnx")
    expected = encoder("source", quantize=False, depth=1).embed(TEXTS)
    np.testing.assert_allclose(theirs.embed(TEXTS), expected, atol=1e-5)
    with Path("encoder/onnx/weights").open("ab") as file:
        file.write(b" ")
    with pytest.raises(EncoderError, match="it changed"):
        theirs.self_contained()


@pytest.mark.parametrize("padding", [" ", "\n\t"])
def test_padding_does_not_push_a_texts_words_past_the_cut(padding):
    tiny = encoder(write_encoder("encoder"))
    for text in "refund my order", "start " + "word " * 500 + "end":
        padded = padding * 5000 + text + padding * 5000
        assert tiny.token_ids([padded]) == tiny.token_ids([text])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"modules.json": [{"path": "2_Dense", "type": "models.Dense"}]}, "a Dense module"),
        ({"1_Pooling/config.json": {"pooling_mode_weightedmean_tokens": True}}, "weightedmean"),
        ({"config.json": []}, "does not hold an encoder's settings"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_an_encoders_files_ask_for_is_done_or_refused(files, message):
    with pytest.raises(EncoderError, match=message):
        encoder(write_encoder("encoder", **files))


def test_what_an_onnx_file_cannot_give_is_refused():
    import onnx

    write_onnx_encoder()
    with pytest.raises(textclf.TextclfError, match="depth needs safetensors"):
        encoder("encoder/onnx/mine.onnx", depth=1)
    graph = onnx.load("encoder/onnx/mine.onnx")
    graph.graph.output[0].name = "logits"
    onnx.save(graph, "encoder/onnx/classifier.onnx")
    with pytest.raises(EncoderError, match="a classifier's logits"):
        encoder("encoder/onnx/classifier.onnx")
    quantised = encoder(write_encoder("source")).self_contained().bundle.graph
    Path("encoder/onnx/model_quantized.onnx").write_bytes(quantised.tobytes())
    Path("encoder/model.safetensors").unlink(missing_ok=True)
    with pytest.raises(EncoderError, match="is quantised"):
        encoder(quantize=False)
    shutil.copy("encoder/onnx/mine.onnx", "encoder/onnx/model.onnx")
    assert encoder(quantize=False).file == "onnx/model.onnx" != encoder().file
    os.truncate("encoder/onnx/weights", 2**31)
    with pytest.raises(EncoderError, match="past the limit of 2 GB"):
        EncoderFiles("large", "", Path("encoder"), "onnx/mine.onnx").onnx_with_weights()


@downloads
def test_an_encoders_settings_do_not_depend_on_what_the_hubs_cache_holds():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    files = find_files(name, "", "")
    (files.folder / "sentence_bert_config.json").unlink()
    assert find_files(name, files.revision, files.file).longest_input == 256


def test_an_interrupted_embedding_resumes_and_each_text_is_embedded_once(monkeypatch):
    write_encoder("encoder")
    texts, embedded, original = [f"my order {n} " * 9 for n in range(600)], [], Encoder.embed

    def failing(self, new):
        if len(embedded) > 300:
            time.sleep(0.2)
            raise KeyboardInterrupt
        embedded.extend(new)
        return original(self, new)

    monkeypatch.setattr(Encoder, "embed", failing)
    with pytest.raises(KeyboardInterrupt):
        encode(vectorizer(), texts)
    done, embedded = set(embedded), []
    monkeypatch.setattr(
        Encoder, "embed", lambda self, new: embedded.extend(new) or original(self, new)
    )
    vectors = encode(vectorizer(), texts * 2).matrix.values
    assert sorted(set(embedded) - {"width"}) == sorted(set(texts) - done) != []
    assert len(embedded) <= len(set(embedded)) + 1
    assert np.array_equal(vectors, original(encoder(), texts * 2))


def test_a_saved_model_holds_its_encoder(command):
    texts, labels = tickets()
    settings = {"vectorizer.model": write_encoder("encoder"), "test": (texts[:30], labels[:30])}
    result = outcome(dataset=(texts[30:200], labels[30:200]), model="kernel", **settings)
    result.predictor.save("pinned")
    assert command("export", "pinned", "-o", "whole")[0] == 0
    assert "Give -o a folder" in command("export", "pinned", "-o", "model.onnx")[2]
    shutil.rmtree("encoder")
    shutil.rmtree("cache")
    encoders._load.cache_clear()
    Path("encoder").mkdir()
    with pytest.raises(EncoderError, match=r"folder .* needs"):
        textclf.load("pinned").predict(texts[:1])
    found = textclf.load("whole").predict_proba(texts[:30])
    np.testing.assert_allclose(found, result.test.predictions.probabilities, atol=1e-4)
    output = command("explain", "whole", texts[30])[1]
    assert f"row 1 ({labels[30]})" in output.partition("similarity")[2][:99]


def test_auto_goes_on_without_an_encoder_that_cannot_be_had():
    Path("empty").mkdir()
    result = outcome(
        model="auto", model__embeddings=True, model__encoder="empty", dataset__limit=60
    )
    assert result.cv is not None and "an embedding was left out" in result.remarks[0]


def test_auto_reads_fewer_tokens_where_the_forecast_is_past_its_budget(monkeypatch):
    write_encoder("encoder")
    timed = Embedding.encoding_cost

    def dear_when_long(self, context):
        cost = timed(self, context)
        return replace(cost, seconds=cost.seconds + 1000 * (self.max_tokens > 128))

    monkeypatch.setattr(Embedding, "encoding_cost", dear_when_long)
    result = outcome(
        model="auto", model__embeddings=True, model__encoder="encoder", dataset__limit=60
    )
    tried = result.trial.auto.candidates
    assert {"kernel_embedding+128_tokens", "knn_embedding+128_tokens"} <= set(tried)
    assert "kernel_embedding" not in tried


@pytest.mark.slow
def test_dask_embeds_as_threads_do(monkeypatch):
    pytest.importorskip("distributed", reason="needs the dask extra")
    settings = {"model": "kernel", "vectorizer.model": write_encoder("encoder")}
    on_dask = outcome(**settings, executor="dask").cv.values
    shutil.rmtree("cache")
    assert on_dask == outcome(**settings).cv.values


@downloads
@pytest.mark.slow
def test_the_default_follows_the_language_and_equals_sentence_transformers():
    english = vectorizer(None, quantize=False).encoder_for(tickets()[0])
    expected = json.loads(EXPECTED.read_bytes())[english.model]
    np.testing.assert_allclose(english.embed(TEXTS)[:, -384:], expected, atol=1e-4)
    from textclf.features.encoders.defaults import default_encoders

    for text in (
        "Meine Bestellung ist leider noch nicht angekommen",
        "我的订单还没有到",
        "где мой заказ",
    ):
        assert "multilingual" in default_encoders([text])[0]


@downloads
@pytest.mark.slow
def test_auto_with_embeddings_beats_words_and_its_mlflow_model_needs_no_network(monkeypatch):
    import mlflow

    unhurried = "model=auto", "model.budget=1e6"  # the machine's speed then decides nothing
    output = finish("train", *unhurried, "model.embeddings=true", "dataset.limit=120")
    assert "Embedded with" in output and "For more accuracy" not in output
    accuracy = float(output.partition("\naccuracy")[2].split()[0])
    assert accuracy > outcome(dataset__limit=120).cv.values["accuracy"] + 0.1
    shutil.rmtree("cache")
    (logged,) = Path("mlruns").glob("**/models/*/artifacts")
    requirements = (logged / "requirements.txt").read_text()
    assert "onnxruntime" in requirements and "huggingface" not in requirements
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    answer = mlflow.pyfunc.load_model(str(logged)).predict(["my parcel has not arrived"])
    assert answer.prediction.tolist() == ["shipping"]


@downloads
@pytest.mark.slow
def test_a_model_of_format_2_with_an_onnx_encoder_predicts_as_it_did():
    folder = Path(__file__).parents[1] / "fixtures" / "embedding-format-2"
    expected = json.loads((folder / "expected.json").read_bytes())
    found = textclf.load(folder / "model").predict_proba(expected["texts"])
    # Its 8-bit kernels round differently on other processors.
    np.testing.assert_allclose(found, expected["probabilities"], atol=0.05)

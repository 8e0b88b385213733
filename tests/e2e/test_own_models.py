"""The models and the optimizer that docs/architecture.md tells a user to write."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.e2e.doc_examples import blocks
from tests.helpers import ROOT, artifacts, finish, runs, tickets

pytestmark = pytest.mark.slow
PAGE = ROOT / "docs" / "architecture.md"
SAVEABLE = """

class SavedWords(SharedWords):
    kind = "saved_words"

    def arrays(self):
        return {"words": np.array([" ".join(sorted(words)) for words in self.words_by_class])}

    @classmethod
    def from_arrays(cls, arrays):
        return cls([set(words.split()) for words in arrays["words"]])


class SavedSets(WordSets):
    is_saveable = True

    def fit(self, train, context):
        return Fitted(SavedWords(super().fit(train, context).scorer.words_by_class))
"""


@pytest.fixture
def train(trained, command, monkeypatch):
    centroid, word_sets, momentum = blocks(PAGE, "python")
    centroid_yaml, word_sets_yaml, my_auto, momentum_yaml = blocks(PAGE, "yaml")
    files = {
        "centroid.py": centroid,
        "word_sets.py": word_sets + SAVEABLE,
        "mine/model/centroid.yaml": centroid_yaml.replace("textclf.models.", ""),
        "mine/model/word_sets.yaml": word_sets_yaml,
        "mine/model/saved_sets.yaml": word_sets_yaml.replace("WordSets", "SavedSets"),
        "mine/model/my_auto.yaml": my_auto,
        "momentum.py": momentum,
        "mine/optimizer/momentum.yaml": momentum_yaml,
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    yield lambda *settings: command("train", "--config-dir", "mine", *settings)
    for name in "centroid", "word_sets", "momentum":
        sys.modules.pop(name, None)


def test_a_model_on_features_is_scored_saved_and_explained(train):
    assert train("model=centroid", "output=saved")[0] == 0
    assert runs("trial")[-1].data.metrics["cv/accuracy"] > 0.7
    assert textclf.load("saved").explain("where is my parcel").label == "shipping"


def test_a_model_on_raw_text_is_cross_validated_and_reported(train):
    code, output = train("model=word_sets")[:2]
    assert code == 0 and "on the texts" in output and "No model is logged" in output
    run = runs("trial")[-1]
    assert 0.5 < run.data.metrics["cv/accuracy"] < 0.95  # on its training rows it is near 1
    assert "vectorizer" not in run.data.params and run.data.params["model.shortest"] == "4"
    assert "Confusion" in (artifacts(run) / "report.html").read_text("utf-8")
    assert train("model=word_sets", "output=saved")[0] == 1


def test_a_model_on_raw_text_is_blended(train):
    candidates = "model.candidates=[my_words,svm_bigrams]"
    code, output = train("model=my_auto", "vectorizer=tfidf", candidates)[:2]
    assert code == 0 and "blended: my_words, svm_bigrams" in output
    losses = [run.data.metrics["cv/log_loss"] for run in runs("candidate")[-2:]]
    assert runs("trial")[-1].data.metrics["cv/log_loss"] < 0.98 * min(losses)


def test_a_scorer_of_ones_own_is_saved_and_needs_its_module(train):
    assert train("model=saved_sets", "output=saved")[0] == 0
    texts, labels = tickets()
    assert np.mean(np.array(textclf.load("saved").predict(texts)) == labels) > 0.95
    assert "import the module" in finish("explain", "saved", "my parcel", code=1)


def test_momentum_is_swept_beside_gd_and_needs_fewer_iterations(train, here):
    (line,) = blocks(PAGE, "console")
    assert "Winner" in here(*line.split()[1:])
    trials = {run.info.run_name: run for run in runs("trial")}
    for rate in 1, 3:
        plain, heavy = (trials[f"optimizer={name} lr={rate}"] for name in ("gd", "momentum"))
        assert heavy.data.metrics["iterations"] < plain.data.metrics["iterations"] / 2
        assert heavy.data.metrics["train/loss"] < 1.01 * plain.data.metrics["train/loss"]
    plot = (artifacts(runs("sweep")[-1]) / "figures" / "convergence.svg").read_text()
    assert plot.count("optimizer=momentum") == plot.count("optimizer=gd") == 3
    assert "Give optimizer.lr a number" in train("optimizer=momentum", "optimizer.lr=auto")[2]


def test_a_class_beside_the_config_folder_is_found_and_hides_no_module(train, command):
    Path("project").mkdir()
    for name in "mine", "momentum.py":
        Path(name).rename(Path("project", name))
    Path("project/colorsys.py").write_text("raise SystemExit(9)")
    assert command("train", "--config-dir", "project/mine", "optimizer=momentum")[0] == 0
    assert "project" not in find_spec("colorsys").origin

"""The models that docs/architecture.md tells a user to write, as they are written there."""

import sys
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
    centroid, word_sets = blocks(PAGE, "python")
    centroid_yaml, word_sets_yaml, my_auto = blocks(PAGE, "yaml")
    files = {
        "centroid.py": centroid,
        "word_sets.py": word_sets + SAVEABLE,
        "mine/model/centroid.yaml": centroid_yaml.replace("textclf.models.", ""),
        "mine/model/word_sets.yaml": word_sets_yaml,
        "mine/model/saved_sets.yaml": word_sets_yaml.replace("WordSets", "SavedSets"),
        "mine/model/my_auto.yaml": my_auto,
    }
    Path("mine/model").mkdir(parents=True)
    for name, content in files.items():
        Path(name).write_text(content)
    monkeypatch.syspath_prepend(Path.cwd())
    yield lambda *settings: command("train", "--config-dir", "mine", *settings)
    for name in "centroid", "word_sets":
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

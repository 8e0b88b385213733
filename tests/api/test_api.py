import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import textclf
from tests.helpers import SAMPLE, corpus, one_hot, runs, tagged_tickets, tickets
from textclf import TextClassifier

TEXTS, LABELS = tickets()


def test_train_is_the_command_lines_run(trained):
    frame = pd.read_csv(SAMPLE)
    result = textclf.train(model="logreg", dataset=frame, text=["subject", "body"], label="queue")
    scripted, logged = runs()
    assert (
        logged.info.run_id == result.run_id
        and logged.data.metrics["cv/accuracy"] == result.metrics["cv/accuracy"]
    )
    assert result.metrics["cv/log_loss"] == scripted.data.metrics["cv/log_loss"]
    assert "accuracy" in repr(result) and result.run_id in repr(result)
    assert result.model.predict(frame) == textclf.load("model").predict(TEXTS)


def test_a_model_takes_any_collection_of_texts(trained):
    model, expected = textclf.load("model"), textclf.load("model").predict([*TEXTS[:3], ""])
    texts = [*TEXTS[:3], None]
    for given in (
        texts,
        iter(texts),
        pd.Series(texts),
        np.array(texts, object),
        np.array([*TEXTS[:3], ""])[:, None],
        pd.DataFrame({"any": texts}),
    ):
        assert model.predict(given) == expected
    assert model.predict([]) == [] and model.predict_proba([]).shape == (0, 6)
    assert model.predict(TEXTS * 20) == model.predict(TEXTS) * 20
    with pytest.raises(textclf.TextclfError, match="not one string"):
        model.predict("hello")


@pytest.mark.parametrize(
    "convert",
    [
        str,
        lambda name: 2 * len(name) + (name < "c") - 8,
        lambda name: name == "sales",
        lambda name: float(len(name)),
    ],
)
def test_the_estimator_returns_labels_of_the_type_it_was_given(convert):
    y = np.array([convert(label) for label in LABELS])
    model = TextClassifier(model="nbsvm").fit(TEXTS, y)
    predicted = pickle.loads(pickle.dumps(model)).predict(TEXTS)
    assert predicted.dtype == y.dtype and np.mean(predicted == y) > 0.95
    assert np.array_equal(model.classes_[model.predict_proba(TEXTS).argmax(axis=1)], predicted)
    assert not list(Path().iterdir())


def test_the_estimator_in_scikit_learns_tools():
    pipeline = make_pipeline(
        FunctionTransformer(lambda texts: [text.upper() for text in texts]), TextClassifier()
    )
    assert cross_val_score(pipeline, TEXTS, LABELS, scoring="roc_auc_ovr").mean() > 0.95
    grid = {
        "textclassifier__model__C": [1e-3, 10],
        "textclassifier__vectorizer": ["tfidf", "binary"],
    }
    search = GridSearchCV(pipeline, grid, cv=3).fit(TEXTS, LABELS)
    assert search.best_params_["textclassifier__model__C"] == 10
    assert clone(search.best_estimator_[-1]).settings == {"model.C": 10}
    with pytest.raises(NotFittedError):
        TextClassifier().predict(TEXTS)
    with pytest.warns(ConvergenceWarning):
        TextClassifier(settings={"optimizer.max_iter": 1}).fit(TEXTS, LABELS)


def test_the_estimator_on_a_frame_and_a_label_matrix():
    frame, y = (
        pd.read_csv(SAMPLE)[["subject", "body"]],
        MultiLabelBinarizer().fit_transform(tagged_tickets()[1]),
    )
    predicted = TextClassifier("svm").fit(frame, y).predict(frame)
    assert predicted.dtype == y.dtype and np.mean(predicted == y) > 0.97


def test_numbers_name_a_frames_columns_as_in_pandas():
    frame = pd.DataFrame(dict(zip((1, 2), tickets(), strict=True))).assign(other="x")
    assert corpus(dataset=frame, text=1, label=2).digest == corpus(dataset=tickets()).digest


def test_the_estimator_takes_sparse_flags_and_names_other_mistakes():
    texts, labels = tickets()
    model = textclf.TextClassifier().fit(texts, csr_array(one_hot(labels).astype(int)))
    assert model.predict(texts[:2]).shape == (2, 6)
    with pytest.raises(textclf.TextclfError, match="missing"):
        model.fit(texts, pd.Series([None, *labels[1:]], dtype="string"))
    for lists in tagged_tickets()[1], pd.Series(tagged_tickets()[1]):
        with pytest.raises(textclf.TextclfError, match="MultiLabelBinarizer"):
            model.fit(texts, lists)

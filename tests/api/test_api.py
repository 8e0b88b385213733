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
from sklearn.utils import estimator_checks

import textclf
from tests.helpers import SAMPLE, corpus, one_hot, outcome, runs, tagged_tickets, tickets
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


def test_the_estimator_has_the_probabilities_of_a_run():
    texts, labels = tickets()
    run = outcome(dataset=(texts, labels), model="svm", decision__by="probability")
    np.testing.assert_allclose(
        TextClassifier("svm").fit(texts, labels).predict_proba(texts),
        run.predictor.without_familiarity.predict_proba(texts),
    )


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


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
    ],
    ids=lambda check: check.__name__,
)
def test_scikit_learns_checks_that_need_no_data(check):
    check("TextClassifier", textclf.TextClassifier())


class OnNumbers(textclf.TextClassifier):
    """Spells each number as a word, since scikit-learn's other checks give matrices of numbers."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags

    def fit(self, X, y, sample_weight=None):
        return super().fit(as_words(X), y, sample_weight)

    def predict(self, X):
        return super().predict(as_words(X))

    def predict_proba(self, X):
        return super().predict_proba(as_words(X))


def as_words(numbers):
    rows = np.round(2 * np.asarray(numbers, float)).astype(int) + 1000
    return [" ".join(f"c{column}v{value}" for column, value in enumerate(row)) for row in rows]


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_classifiers_classes,
        estimator_checks.check_classifiers_multilabel_output_format_predict,
        estimator_checks.check_classifiers_multilabel_output_format_predict_proba,
        estimator_checks.check_dict_unchanged,
        estimator_checks.check_dont_overwrite_parameters,
        estimator_checks.check_estimators_fit_returns_self,
        estimator_checks.check_estimators_overwrite_params,
        estimator_checks.check_estimators_pickle,
        estimator_checks.check_estimators_unfitted,
        estimator_checks.check_fit_check_is_fitted,
        estimator_checks.check_fit_idempotent,
        estimator_checks.check_fit_score_takes_y,
        estimator_checks.check_methods_sample_order_invariance,
        estimator_checks.check_methods_subset_invariance,
        estimator_checks.check_pipeline_consistency,
        estimator_checks.check_sample_weights_list,
        estimator_checks.check_sample_weights_not_overwritten,
        estimator_checks.check_sample_weights_pandas_series,
    ],
    ids=lambda check: check.__name__,
)
def test_scikit_learns_checks_that_fit(check):
    check("TextClassifier", OnNumbers())

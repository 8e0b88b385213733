"""Models that read columns beside the text, through every interface."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import textclf
from tests.helpers import history, orders, outcome, tickets
from textclf import TextclfError
from textclf.experiment.importance import permutation_importances
from textclf.kernels.dense import Dense
from textclf.metrics.association import chi_squared
from textclf.models.boosting import as_arrays

FEATURES = ["price", "channel", "age", "day"]
NEW = orders(300, seed=1)
STACKED = {"model": "auto", "model.candidates": ["logreg_words", "cnb_words", "boosted_trees"]}


@cache
def fitted():
    return outcome(dataset=orders(), test=NEW, features=FEATURES)


@cache
def stacked():
    """The label is whether just one of two columns is high, which no sum of features tells."""

    def crossed(table):
        return table.assign(label=(table.price > 1500) ^ (table.age > 48))

    return outcome(dataset=crossed(orders()), test=crossed(NEW), features=FEATURES, **STACKED)


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name} for name in ("logreg", "svm", "nbsvm", "mnb", "cnb", "bnb", "tree")),
        {"model": "kernel", "vectorizer": "tfidf", "selector": "svd", "selector.k": 20},
        {"selector": "chi2", "selector.k": 5, "vectorizer.standardize": True, "optimizer": "lbfgs"},
        {"vectorizer.class_names": True, "model": "svm", "time": "day"},
    ],
    ids=str,
)
def test_the_columns_help_and_the_saved_model_scores_as_the_run(settings):
    alone = outcome(dataset=orders(), **settings)
    result = outcome(dataset=orders(), test=NEW, features=FEATURES, **settings)
    assert result.cv.values["auroc"] > alone.cv.values["auroc"] + 0.05
    result.predictor.save("model")
    found = textclf.load("model").predict_proba(NEW)
    np.testing.assert_allclose(found, result.test.predictions.probabilities, atol=1e-4)


def test_a_fold_learns_nothing_from_the_columns_of_its_held_out_rows():
    table = orders().assign(shop=np.arange(600) // 2 % 200)
    settings = {"features": [*FEATURES, "shop"], "categorical": "shop"}
    before = outcome(dataset=table, **settings)
    held = before.folds.held_rows(4)
    table.loc[held, ["price", "channel", "shop"]] = [1e9, "post", 7]
    members = [r.members[0].splits[4].member for r in (before, outcome(dataset=table, **settings))]
    names = [member.feature_names(np.arange(len(member.scorer.weights))) for member in members]
    assert names[0] == names[1] and "channel=phone" in names[0]
    np.testing.assert_array_equal(members[0].scorer.weights, members[1].scorer.weights)


def test_columns_of_noise_cost_next_to_nothing():
    texts, labels = tickets()
    random = np.random.default_rng(0)
    noise = {f"n{k}": random.normal(size=600) for k in range(10)}
    noise |= {f"c{k}": random.choice([*"abcdefghijkl"][: k + 2], 600) for k in range(10)}
    noisy = outcome(dataset={"text": texts, "label": labels, **noise}, features=list(noise))
    assert (
        noisy.cv.values["accuracy"] > outcome(dataset=(texts, labels)).cv.values["accuracy"] - 0.003
    )


def test_shuffled_labels_with_a_category_that_is_nearly_an_id_score_at_chance():
    table = orders(1000).assign(customer=[f"c{n % 700}" for n in range(1000)])
    table["label"] = np.random.default_rng(0).permutation(table.label)
    result = outcome(dataset=table, features=[*FEATURES, "customer"], **STACKED)
    assert abs(result.cv.values["auroc"] - 0.5) < 0.05


def test_the_test_of_association_is_scipys():
    groups, classes = np.random.default_rng(0).integers(4, size=(2, 500))
    ours, theirs = chi_squared(groups, classes), chi2_contingency(pd.crosstab(groups, classes))
    assert (ours.statistic, ours.freedom) == pytest.approx((theirs.statistic, theirs.dof))


def test_trees_as_arrays_score_as_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    targets = rows[:, 0] * rows[:, 1] > 0, rows[:, 2] > 1
    ensembles = [HistGradientBoostingClassifier(max_iter=20).fit(rows, y) for y in targets]
    expected = np.transpose([ensemble.decision_function(rows) for ensemble in ensembles])
    np.testing.assert_allclose(as_arrays(ensembles).scores(Dense(rows)), expected, atol=1e-12)


def test_boosted_trees_are_kept_only_where_they_help():
    assert stacked().shares["boosted_trees"] > 0.8 and stacked().test.values["accuracy"] > 0.95
    assert "boosted_trees" not in outcome(dataset=orders(), features=["age"], **STACKED).shares
    first, second, *_ = permutation_importances(stacked())
    assert {first.name, second.name} == {"price", "age"}


def test_saved_trees_predict_without_scikit_learn():
    stacked().predictor.save("model")
    found = textclf.load("model").predict_proba(NEW)
    np.testing.assert_allclose(found, stacked().test.predictions.probabilities, atol=1e-4)
    program = (
        f"import sys, textclf; textclf.load('model').predict([{NEW.iloc[0].to_dict()}]); "
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_importance_finds_the_columns_that_matter():
    found = {column.name: loss for column, loss in permutation_importances(fitted()).items()}
    assert (
        list(found)[:2] == ["price", "channel"] and found["price"].value > 3 * found["price"].error
    )
    assert abs(found["age"].value) < 0.01


def test_fields_may_keep_their_own_vocabularies():
    """The label is which field has the word, so joined fields can only guess."""
    table = orders().assign(other=orders(seed=2).text, label=["a", "b"] * 300)
    table.loc[::2, "text"] += " urgent"
    table.loc[1::2, "other"] += " urgent"
    settings = {"dataset": table, "text": ["text", "other"]}
    assert outcome(**settings).cv.values["accuracy"] < 0.6
    result = outcome(**settings, vectorizer__fields="separate")
    result.predictor.save("model")
    model = textclf.load("model")
    assert model.predict(table) == table.label.tolist()
    assert model.explain(table.iloc[0]).terms[0][0] == "text: urgent"
    with pytest.raises(TextclfError, match="no effect on one text column"):
        outcome(vectorizer__fields="separate", dataset=table)


def test_missing_values_and_unseen_categories_are_usual_and_a_missing_column_is_named():
    model = fitted().predictor
    odd = {"text": "", "price": "2.999,50 €", "channel": "pigeon", "age": None, "day": "31.01.2031"}
    assert model.predict([odd, odd | {"price": "3,50"}]) == ["refund", "keep"]
    assert model.predict_table([odd]).confidence[0] > 0.6
    with pytest.raises(TextclfError, match="no column 'price'"):
        model.predict(NEW.drop(columns="price"))
    with pytest.raises(TextclfError, match="text, price, channel, age, day"):
        model.predict(["awful"])


def test_an_explanation_has_the_columns_beside_the_terms(command):
    model = fitted().predictor
    row = {"text": "awful", "price": 2500, "channel": "phone", "age": 30, "day": ""}
    refund, keep = model.explain(row, "refund"), model.explain(row, "keep")
    assert {"awful", "price=2500", "channel=phone"} <= {
        term for term, value in refund.terms if value > 0
    }
    assert refund.score > keep.score
    model.save("model")
    assert "price=2500" in command("explain", "model", "awful", "--column", "price=2500")[1]


def test_the_commands_read_the_columns(command):
    fitted().predictor.save("model")
    NEW.rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    assert command("predict", "model", "new.csv", "-o", "out.csv")[0] == 0
    expected = fitted().test.predictions.confidence
    np.testing.assert_allclose(
        pd.read_csv("out.csv", sep=None, engine="python").confidence, expected, atol=1e-3
    )
    report = textclf.evaluate("model", "new.csv", against=outcome(dataset=orders()).predictor)
    assert report.verdict == "better"
    assert report.scores.model["accuracy"] == fitted().test.values["accuracy"]
    NEW.drop(columns="age").to_csv("less.csv", index=False)
    code, _, error = command("predict", "model", "less.csv")
    assert code and "no column 'age'" in error


def test_export_refuses_columns(command):
    pytest.importorskip("onnx", reason="needs the onnx extra")
    fitted().predictor.save("model")
    assert "without dataset.features" in command("export", "model", "-o", "model.onnx")[2]


def test_drift_watches_each_column_and_its_missing_values():
    def drifted(table):
        checks = textclf.drift(fitted().predictor, table).checks
        return {name for name in checks.index[checks.has_drifted] if "class mix" not in name}

    assert drifted(NEW.assign(day="2030-01-01")) == set()
    assert drifted(NEW.assign(price=NEW.price * 100)) == {"change in price"}
    assert drifted(NEW.assign(channel="web")) == {"change in channel"}
    assert drifted(NEW.assign(age=NEW.age.where(NEW.index % 4 > 0))) == {"age missing share"}


def test_the_estimator_takes_features():
    table = orders()
    alone, estimator = textclf.TextClassifier(), textclf.TextClassifier(features=FEATURES)
    scores = cross_val_score(estimator, table.drop(columns="label"), table.label, cv=2)
    assert (scores > cross_val_score(alone, table.text, table.label, cv=2) + 0.05).all()


@pytest.mark.slow
def test_the_mlflow_model_has_typed_inputs(monkeypatch):
    import mlflow

    result = textclf.train(dataset=orders(), features=FEATURES)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", history().connection.uri)
    model = mlflow.pyfunc.load_model(f"runs:/{result.run_id}/model")
    types = {
        column["name"]: column["type"] for column in model.metadata.get_input_schema().to_dict()
    }
    assert (types["price"], types["age"]) == ("double", "long")
    for rows in NEW, NEW.assign(price=np.nan, age=np.nan, channel=np.nan, day=None):
        assert model.predict(rows).prediction.tolist() == result.model.predict(rows)
    with pytest.raises(mlflow.MlflowException, match="no column age"):
        model.predict(NEW.drop(columns="age"))

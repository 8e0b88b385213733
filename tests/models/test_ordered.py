"""Ordered labels, against scikit-learn and SciPy, and through every interface."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import Ridge as TheirRidge
from sklearn.model_selection import cross_val_score

import textclf
from tests.helpers import corpus, history, learner, outcome, request
from textclf import TextclfError
from textclf.base.targets import Targets
from textclf.calibration.base import CalibrationSettings
from textclf.calibration.cumulative_fitting import CumulativeCalibrator
from textclf.kernels.sparse import Sparse
from textclf.metrics import ordered
from textclf.models.base import Context, Examples
from textclf.optim.objective.design import Design
from textclf.outputs.scale import Scale

LEVELS = ["low", "normal", "high", "urgent"]


def essays(n_rows, seed):
    """Generated texts whose `score` is the sum of their words' worth, plus noise."""
    random = np.random.default_rng(seed)
    words = random.integers(60, size=(n_rows, 12))
    score = (words - 29.5).sum(axis=1) / 60 + random.normal(0, 0.5, n_rows)
    level = np.searchsorted([-0.6, 0.5, 1.3], score)
    return pd.DataFrame(
        {
            "text": [" ".join(f"w{word}" for word in row) for row in words],
            "score": score,
            "stars": level + 1,
            "priority": np.array(LEVELS)[level],
            "hint": score + random.normal(0, 1, n_rows),
        }
    )


TRAIN, NEW = essays(900, 0), essays(1500, 1)
ORDERS = {"score": "numeric", "stars": "numeric", "priority": LEVELS}


@cache
def fitted(label, **settings):
    settings = {"model": "ridge"} | settings
    return outcome(dataset=TRAIN, test=NEW, label=label, order=ORDERS[label], **settings)


def kappa(truth, predicted):
    return metrics.cohen_kappa_score(truth, predicted, weights="quadratic")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ordered.mean_absolute_error, metrics.mean_absolute_error),
        (ordered.root_mean_squared_error, metrics.root_mean_squared_error),
        (ordered.r_squared, metrics.r2_score),
        (ordered.spearman, lambda *pair: spearmanr(*pair).statistic),
        (ordered.quadratic_kappa, kappa),
    ],
)
def test_a_score_is_the_references_and_its_influences_are_the_jackknifes(ours, theirs):
    random = np.random.default_rng(0)
    truth = random.integers(5, size=800).astype(float)
    predicted = np.clip(np.round(truth + random.normal(0.3, 1, 800)), 0, 4)
    value, influences = ours(truth, predicted)
    assert value == pytest.approx(theirs(truth, predicted))
    left_out = [799 * (value - theirs(*np.delete([truth, predicted], n, 1))) for n in range(12)]
    np.testing.assert_allclose(influences[:12], left_out, atol=0.02)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_ridge_is_scikit_learns(is_weighted):
    random = np.random.default_rng(0)
    rows = (random.random((200, 80)) * (random.random((200, 80)) < 0.1)).astype(np.float32)
    values = rows @ random.normal(size=80) + 5 + random.normal(size=200)
    weights = random.uniform(0.2, 3, 200) if is_weighted else None
    labels = Targets(np.arange(201), np.zeros(200, np.int32), 2, weights, values)
    model = learner(model="ridge", model__alpha=0.7, model__tol=1e-10).model
    ours = model.fit(Examples(Design(Sparse.from_dense(rows)), labels), Context()).scorer
    theirs = TheirRidge(0.7).fit(rows.astype(float), values, weights)
    np.testing.assert_allclose(ours.weights[:, 0], theirs.coef_, atol=1e-3)
    np.testing.assert_allclose(ours.intercept, theirs.intercept_, atol=1e-3)


def test_the_link_fits_as_well_as_ordinal_logistic_regression_where_that_is_true():
    random = np.random.default_rng(0)
    latent = random.normal(size=3000)
    codes = np.searchsorted([-1.0, 0.5, 2.5], 2 * latent + random.logistic(size=3000))
    labels = Targets(np.arange(3001), codes, 4, values=codes.astype(float))

    def loss(point):
        at_most = expit(np.r_[-np.inf, point[1:], np.inf] - point[0] * latent[:, None])
        return -np.log(np.diff(at_most)[np.arange(3000), codes]).mean()

    members = [latent[:, None], random.normal(size=(3000, 1))]
    calibrator = CumulativeCalibrator(members, labels, None, Scale.of_numbers(labels.values))
    link = calibrator.calibrate(CalibrationSettings("mae", blends=True))
    ours = metrics.log_loss(codes, link.predict(members).probabilities)
    assert ours == pytest.approx(minimize(loss, [1, -1, 0, 1], method="Nelder-Mead").fun, abs=2e-3)
    assert link.weights[1] == 0


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name} for name in ("ridge", "logreg", "svm", "mnb", "nbsvm", "knn", "tree")),
        {"model": "kernel", "vectorizer": "tfidf", "selector": "svd", "selector__k": 50},
        {
            "model": "auto",
            "features": "hint",
            "model__candidates": ("ridge_bigrams", "cnb_words", "boosted_trees"),
        },
    ],
    ids=str,
)
def test_every_model_learns_and_its_saved_model_scores_as_the_run(settings):
    result = fitted("stars", **settings)
    result.predictor.save("model")
    table = textclf.load("model").predict_table(NEW)
    assert result.test.values["r2"] == pytest.approx(
        metrics.r2_score(NEW.stars, table.expected), abs=1e-4
    )
    assert result.test.values["mae"] == pytest.approx(
        np.abs(table.prediction - NEW.stars).mean(), abs=2e-3
    )
    assert result.test.values["r2"] > 0.3 and abs(table.expected.mean() - NEW.stars.mean()) < 0.08


def test_numbers_are_scored_by_their_true_values_and_the_interval_holds():
    result = fitted("score")
    table = result.predictor.predict_table(NEW)
    assert result.corpus.n_classes == 32 and table.prediction.equals(table.expected)
    assert result.test.values["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(NEW.score, table.prediction)
    )
    assert result.test.values["rmse"] < 0.56  # the noise is 0.5
    assert 0.87 < NEW.score.between(table.low, table.high).mean() < 0.93
    assert result.predictor.predict(NEW) == pytest.approx(table.prediction.tolist())


def test_each_metric_gets_the_prediction_that_suits_it():
    by_metric = {
        name: fitted("stars", metric=name).predictor.predict_table(NEW)
        for name in ("mae", "r2", "qwk", "accuracy")
    }
    probabilities = fitted("stars").predictor.predict_proba(NEW)
    assert (
        by_metric["mae"].prediction == 1 + (probabilities.cumsum(axis=1) < 0.5).sum(axis=1)
    ).all()
    assert (by_metric["accuracy"].prediction == 1 + probabilities.argmax(axis=1)).all()
    np.testing.assert_allclose(by_metric["r2"].prediction, probabilities @ [1, 2, 3, 4], atol=1e-6)
    assert kappa(NEW.stars, by_metric["qwk"].prediction) > kappa(
        NEW.stars, by_metric["r2"].prediction.round()
    )


def test_listed_classes_keep_their_names_and_order():
    model = fitted("priority").predictor
    table = model.predict_table(NEW)
    places = table[["low", "prediction", "high"]].map(LEVELS.index)
    assert model.classes == tuple(LEVELS) and (places.diff(axis=1).fillna(0) >= 0).all(axis=None)
    assert (places.prediction + 1).tolist() == fitted("stars").predictor.predict(NEW)


def test_the_scores_do_not_depend_on_the_labels_unit():
    small = outcome(
        dataset=TRAIN.assign(score=TRAIN.score / 1e6), label="score", order="numeric", model="ridge"
    )
    usual = fitted("score").cv.estimates["mae"]
    assert 1e6 * np.array([*vars(small.cv.estimates["mae"]).values()]) == pytest.approx(
        [usual.value, usual.error], rel=1e-3
    )


def test_shuffled_labels_score_at_chance_and_no_folds_still_predict():
    shuffled = TRAIN.assign(score=np.random.default_rng(0).permutation(TRAIN.score))
    assert (
        abs(
            outcome(dataset=shuffled, label="score", order="numeric", model="ridge").cv.values["r2"]
        )
        < 0.02
    )
    assert fitted("score", cv__folds=0).test.values["r2"] > 0.7


@pytest.mark.parametrize(("label", "positive"), [("priority", "high"), ("score", 0.5)])
def test_a_rule_is_about_at_least_a_level(label, positive):
    goal = {"decision.positive": positive, "decision.precision": 0.9, "model": "ridge"}
    result = outcome(dataset=essays(6000, 0), test=NEW, label=label, order=ORDERS[label], **goal)
    predicted = pd.Series(result.predictor.predict(NEW))
    is_kept = predicted.isin(LEVELS[2:]) if label == "priority" else predicted >= 0.5
    is_high = NEW.score >= 0.5
    assert is_high[is_kept].mean() > 0.89 and is_kept[is_high].mean() > 0.4
    if label == "priority":
        assert result.rule_scores["test"].estimates["precision"].value == is_high[is_kept].mean()
    with pytest.raises(TextclfError, match="Name a higher one"):
        fitted("priority").predictor.predict(NEW, 0.9, positive="low")


@pytest.mark.parametrize("model", ["ridge", "logreg"])
def test_an_explanation_sums_to_the_score(model):
    predictor, text = fitted("stars", model=model).predictor, "w59 w58 w0 w30"
    explanation, rows = predictor.explain(text), predictor.read([text])
    blend = predictor.calibration.blended([each.logits for each in predictor.scored(rows, {})])
    terms = dict(explanation.terms)
    assert explanation.score == pytest.approx(blend.item(), abs=1e-4)
    assert terms["w59"] > abs(terms["w30"]) and terms["w0"] < 0


@pytest.mark.parametrize(
    ("label", "settings"),
    [
        ("score", {}),
        ("stars", {"model": "logreg", "metric": "qwk"}),
        ("priority", {"decision__positive": "high", "decision__recall": 0.9}),
    ],
    ids=str,
)
def test_onnx_gives_the_models_outputs(label, settings):
    runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    from textclf.export.model import codepoints, to_onnx

    model = fitted(label, **settings).predictor
    session, table = (
        runtime.InferenceSession(to_onnx(model, model.rule())),
        model.predict_table(NEW[:200]),
    )
    names = ["label" if label == "priority" else "prediction", "expected", "low", "high"]
    outputs = session.run(names, {"codepoints": codepoints(NEW.text[:200].tolist())})
    for found, name in zip(outputs, ["prediction", *names[1:]], strict=True):
        assert found.tolist() == pytest.approx(table[name].tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "priority", "order": "numeric"}, r"row 1: the label '\w+' is no number"),
        (
            {"label": "priority", "order": LEVELS[:3]},
            r"row \d+: the label 'urgent' is not in dataset.order",
        ),
        ({"label": "priority", "order": ["low", "LOW"]}, "different classes"),
        ({"label": "score"}, "add dataset.order=numeric"),
        ({"label": "stars", "model": "ridge"}, "needs dataset.order"),
        ({"label": "stars", "order": "numeric", "metric": "auroc"}, "Choose from: mae"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(TextclfError, match=message):
        outcome(dataset=TRAIN, **settings)


def test_labels_as_people_save_them_and_the_hint():
    commas = TRAIN.assign(score=TRAIN.score.map("{:.2f}".format).str.replace(".", ","))
    found = corpus(dataset=commas, label="score", order="numeric").targets.values
    np.testing.assert_allclose(found, TRAIN.score.round(2))
    shouted = corpus(
        dataset=TRAIN.assign(priority=TRAIN.priority.str.upper()), label="priority", order=LEVELS
    )
    assert (shouted.targets.values == TRAIN.stars).all() and not shouted.notes
    assert "dataset.order=numeric" in corpus(dataset=TRAIN, label="stars").notes[0]
    assert (
        "dataset.order=[low,normal,high,urgent]" in corpus(dataset=TRAIN, label="priority").notes[0]
    )
    assert not corpus(dataset=TRAIN.assign(stars=TRAIN.stars * 100), label="stars").notes
    assert len(request(dataset=TRAIN, order=LEVELS).trials) == 1


def test_a_release_is_guarded_against_any_kind_of_baseline():
    model = fitted("score").predictor
    small = outcome(dataset=TRAIN[:100], label="score", order="numeric", model="ridge").predictor
    report = textclf.evaluate(model, NEW, against=small)
    assert report.verdict == "better" and model.classes != small.classes
    assert report.scores.baseline["r2"] == pytest.approx(
        metrics.r2_score(NEW.score, small.predict(NEW))
    )
    assert textclf.evaluate(small, NEW, against=model, metric="spearman").verdict == "worse"
    assert textclf.evaluate(model, NEW, against=NEW.score.tolist(), metric="mae").verdict == "worse"
    unordered = outcome(dataset=TRAIN, label="priority", model="knn").predictor
    assert (
        textclf.evaluate(fitted("priority").predictor, NEW, against=unordered).verdict == "better"
    )


def test_the_regressor_works_in_scikit_learn():
    estimator = clone(textclf.TextRegressor()).set_params(model__alpha=0.5)
    assert cross_val_score(estimator, TRAIN.text, TRAIN.score, cv=2).min() > 0.65
    low, high = estimator.fit(TRAIN.text, TRAIN.score).predict_interval(NEW.text).T
    assert 0.87 < NEW.score.between(low, high).mean() < 0.93


@pytest.mark.slow
def test_a_sweep_is_ranked_by_the_error_and_its_mlflow_model_gives_numbers(monkeypatch, command):
    import mlflow

    settings = {"dataset": TRAIN, "label": "score", "order": "numeric", "model": "ridge"}
    result = textclf.sweep(
        **settings, model__alpha=[1e4, 1.0], vectorizer__max_features=[20, None], metric="mae"
    )
    assert result.leaderboard.cv_score.is_monotonic_increasing
    assert float(result.leaderboard["model.alpha"].iloc[0]) == 1.0
    assert "Always giving the median" in result.summary
    assert result.out_of_fold.label.tolist() == TRAIN.score.tolist()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", history().connection.uri)
    served = mlflow.pyfunc.load_model(f"runs:/{result.leaderboard.run_id.iloc[0]}/model").predict(
        NEW.text.tolist()
    )
    assert served.prediction.tolist() == result.model.predict(NEW)
    assert "90% likely from" in command("explain", result.run_id, "w59 w3")[1]


def test_a_row_with_the_total_is_dropped():
    table = TRAIN[["text", "stars"]][:100]
    table.loc[100] = "Total", table.stars.sum()
    read = corpus(dataset=table, label="stars", order="numeric")
    assert read.n_train == 100 and "1 with the total of the labels" in str(read.accounts[0])

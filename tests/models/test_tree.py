"""Label trees, and tasks whose scores are shortlists."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import textclf
from tests.helpers import artifacts, fit_matrix, labels_given, outcome, read_csv, runs, write_csv
from textclf.base.errors import IncompatibleError
from textclf.kernels.label_tree import WEIGHT_BITS, WEIGHT_STEP, WEIGHT_ZERO
from textclf.kernels.sparse import Sparse

N_LABELS = 600


@cache
def generated(multilabel=False, rows=3600):
    """Labels in families of 20, of falling size. A word is a family's, a label's or noise."""
    random = np.random.default_rng(0)
    chances = 1 / (np.arange(N_LABELS) + 30)
    firsts = np.r_[
        np.arange(N_LABELS), random.choice(N_LABELS, rows - N_LABELS, p=chances / chances.sum())
    ]
    texts, labels = [], []
    for first in firsts:
        of_row = {first, *random.integers(40, size=random.integers(3) * multilabel)}
        words = [f"n{n}" for n in random.integers(2000, size=3)]
        for k in sorted(of_row):
            words += [f"f{k // 20}x{random.integers(3)}", f"w{k + random.integers(2)}"]
        texts.append(" ".join(random.permutation(words)))
        labels.append([f"c{k}" for k in of_row] if multilabel else f"c{first}")
    return texts, labels


@cache
def fitted(multilabel=False, **settings):
    texts, labels = generated(multilabel)
    data = {"dataset": (texts[:3000], labels[:3000]), "test": (texts[3000:], labels[3000:])}
    return outcome(**data, **{"model": "tree", "vectorizer": "tfidf"} | settings)


def random_problem(labels):
    features = normalize(sparse.random(400, 60, 0.15, "csr", "f4", random_state=0))
    scores = features @ np.random.default_rng(0).normal(size=(60, labels))
    return features, (scores > np.quantile(scores, 0.9, axis=0))


def unit_weights(trees, tree):
    starts = trees.starts[tree]
    entries = trees.entries[starts[0] : starts[-1]].astype(int)
    weights = np.zeros((len(starts) - 1, trees.intercepts.shape[1]))
    features = np.repeat(np.arange(len(weights)), np.diff(starts))
    weights[features, entries >> WEIGHT_BITS] = (
        entries % (2 * WEIGHT_ZERO) - WEIGHT_ZERO
    ) * WEIGHT_STEP
    return weights


def test_a_tree_of_one_node_is_scikit_learns_svm():
    features, targets = random_problem(5)
    settings = {"model.C": 1, "model.prune": 0, "model.tol": 1e-6}
    trees = fit_matrix(features, targets, True, model="tree", **settings)[0].scorer
    for unit, label in enumerate(trees.labels[0], start=1):
        oracle = LinearSVC(tol=1e-6).fit(features, targets[:, label])
        np.testing.assert_allclose(unit_weights(trees, 0)[:, unit], oracle.coef_[0], atol=0.01)


def test_a_wide_beam_finds_what_scoring_every_path_does():
    features, targets = random_problem(50)
    settings = {"model.branching": 3, "model.leaf_size": 4, "model.beam": 50}
    trees = fit_matrix(features, targets, True, model="tree", **settings)[0].scorer
    inner, chances = len(trees.first_child) - 1, np.zeros(targets.shape)
    parents = np.repeat(np.arange(inner), np.diff(trees.first_child))
    for tree, labels in enumerate(trees.labels):
        slack = 1 - features @ unit_weights(trees, tree) - trees.intercepts[tree]
        paths = -(((slack + np.sqrt(slack**2 + 0.2)) / 2) ** 3)
        paths[:, :inner] *= 0.7
        paths[:, 0] = 0
        for unit, parent in enumerate(parents, start=1):
            paths[:, unit] += paths[:, parent]
        chances[:, labels] += np.exp(paths[:, inner:]) / 3
    best = trees.shortlist(Sparse.from_scipy(features), 5)
    expected = -np.sort(-chances)[:, :5]
    np.testing.assert_allclose(best.scores, np.log(expected / (1.001 - expected)), atol=2e-3)
    np.testing.assert_allclose(np.take_along_axis(chances, best.labels, 1), expected, atol=1e-4)


def test_labels_of_one_family_are_clustered():
    result = fitted(**{"model.leaf_size": 20})
    order = result.predictor.members[0].scorer.labels[0]
    families = np.array([int(result.corpus.classes[k][1:]) // 20 for k in order]).reshape(-1, 20)
    assert np.mean([np.bincount(row).max() for row in families]) > 6  # by chance, under 3


@pytest.mark.parametrize("multilabel", [False, True])
def test_shortlists_score_as_scikit_learn_does_on_all_labels(multilabel):
    result, texts = fitted(multilabel), generated(multilabel)[0][3000:]
    result.predictor.save("model")
    model, test = textclf.load("model"), result.test
    assert test.predictions.probabilities.shape == (600, 32)
    chances, truth, chosen = model.predict_proba(texts), test.labels.dense(), test.predicted.dense()
    assert model.predict(texts) == labels_given(model, test.predictions)
    met = (truth | chosen).any(axis=0)
    expected = {
        "accuracy": metrics.accuracy_score(truth, chosen),
        "f1_macro": metrics.f1_score(
            truth[:, met], chosen[:, met], average="macro", zero_division=0
        ),
    }
    if multilabel:
        expected["f1_micro"] = metrics.f1_score(truth, chosen, average="micro")
        expected["ndcg_at_5"] = metrics.ndcg_score(truth, chances, k=5)
        hits = np.take_along_axis(truth, np.argsort(-chances)[:, :3], 1).sum(axis=1)
        expected |= {"precision_at_3": hits.mean() / 3, "recall_at_3": np.mean(hits / truth.sum(1))}
    else:
        codes, classes = truth.argmax(axis=1), np.arange(N_LABELS)
        expected["top_5_accuracy"] = metrics.top_k_accuracy_score(
            codes, chances, k=5, labels=classes
        )
        expected["log_loss"] = -np.log(chances[truth]).mean()
    assert {name: test.values[name] for name in expected} == pytest.approx(expected, abs=0.004)
    assert (
        result.cv.values["ece"] < 0.05
        and test.values.get("f1_micro", test.values["accuracy"]) > 0.25
    )
    assert (
        textclf.evaluate(model, generated(multilabel)).scores.model["accuracy"]
        > test.values["accuracy"]
    )
    explained = model.explain(texts[0])
    assert explained.terms[0][0][0] in "fw" and "w7" in dict(model.top_terms(3)["c7"])


def test_a_recall_is_not_reached_by_giving_the_whole_shortlist():
    given = fitted(True).predictor.predict(generated(True)[0][3000:], recall=0.5)
    assert np.mean(list(map(len, given))) < 8


def test_shuffled_labels_score_at_chance_with_no_confidence():
    texts, labels = generated()
    cv = outcome(
        dataset=(texts, list(np.random.default_rng(0).permutation(labels))), model="tree"
    ).cv
    assert cv.values["accuracy"] < 0.02 and cv.predictions.confidence.mean() < 0.02


def test_the_result_does_not_depend_on_the_workers():
    assert fitted(executor__workers=1).cv.values == fitted().cv.values


@pytest.mark.slow
def test_dask_gives_the_same_result():
    pytest.importorskip("distributed", reason="needs the dask extra")
    assert fitted(executor="dask").test.values == fitted().test.values


@pytest.mark.slow
def test_a_dense_model_and_a_blend_keep_shortlists_too():
    bayes = fitted(model="mnb", model__alpha=0.01)
    blend = fitted(model="auto", model__candidates=("tree_bigrams", "tree_words", "knn_chars"))
    assert blend.cv.values["log_loss"] < fitted().cv.values["log_loss"] + 0.02
    # Here naive Bayes is right no more often at 0.7 than at 0.4, which no rising curve can mend.
    for result, most in (bayes, 0.1), (blend, 0.06):
        assert result.cv.predictions.columns.shape == (3000, 32) and result.cv.values["ece"] < most
        assert result.predictor.predict(generated()[0][3000:]) == labels_given(
            result.predictor, result.test.predictions
        )


def test_a_dense_model_past_its_limit_is_refused_for_a_tree():
    rows = [f"text {n}" for n in range(10_200)], [f"c{n // 2}" for n in range(10_200)]
    with pytest.raises(IncompatibleError, match=r"5,100 classes.*model=tree"):
        outcome(dataset=rows)


@pytest.mark.slow
def test_a_run_reports_logs_serves_and_audits(command):
    import mlflow

    texts, labels = generated()
    write_csv("rows.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    settings = "dataset=file", "dataset.path=rows.csv", "model=tree", "metric=top_5_accuracy"
    code, output, _ = command("train", *settings, "output=model")
    assert code == 0 and "top_5_accuracy" in output
    (run,) = runs()
    logged = pd.read_parquet(artifacts(run) / "out_of_fold.parquet")
    assert "top_5_probability" in logged and len(logged.columns) < 30
    report = (artifacts(run) / "report.html").read_text()
    assert "most confused pairs" in report and "middling" in report and "rare" in report
    assert command("predict", "model", "rows.csv", "-o", "out.csv", "--top-k", 3)[0] == 0
    served = mlflow.pyfunc.load_model(str(artifacts(run) / "model")).predict(
        texts[:9], {"top_k": 3}
    )
    assert served.top_3.tolist() == [row["top_3"] for row in read_csv("out.csv")[:9]]
    assert "ties with" in command("evaluate", "model", "rows.csv", "--against", "out.csv")[1]
    assert command("audit", "rows.csv")[0] == 0 and Path("rows-audit/audit.html").exists()

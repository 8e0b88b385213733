"""The figures that the docs promise, on the public data sets."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, finish, outcome, read_csv, runs, write_csv

pytestmark = pytest.mark.slow
AS_PUBLISHED = {"dataset": "newsgroups", "vectorizer.tokenizer": "sklearn", "cv.folds": 0}


def banking(data):
    return {
        "dataset": data / "banking77/train.csv",
        "test": data / "banking77/test.csv",
        "label": "category",
    }


def test_newsgroups_equals_scikit_learn(data):
    assert outcome(**AS_PUBLISHED, model="mnb").test.values["accuracy"] == pytest.approx(
        0.6062, abs=5e-5
    )
    for optimizer in "auto", "lbfgs", "newton_cg":
        assert outcome(**AS_PUBLISHED, optimizer=optimizer).test.values[
            "accuracy"
        ] == pytest.approx(0.674, abs=1e-3)


def test_gaussian_naive_bayes_on_all_of_newsgroups(data):
    smoothing = "model.var_smoothing=0", "model.std_smoothing=1e-9"
    finish(
        "train",
        "dataset=newsgroups",
        "model=gnb",
        "vectorizer=count",
        "vectorizer.tokenizer=sklearn",
        *smoothing,
    )
    metrics = runs()[0].data.metrics
    assert (
        metrics["test/accuracy"] == pytest.approx(0.5505, abs=5e-5)
        and metrics["peak_memory_mb"] < 1000
    )


def assert_precision_is_kept(result):
    for precision in 0.9, 0.95, 0.99:
        rule, test = result.predictor.rule(precision=precision), result.held_test
        labelled = ~rule.apply(test.predictions).withheld
        assert labelled.mean() > 0.1
        # The promise is about the true precision, which a test set only samples.
        assert result.test.right[labelled].mean() > precision - 2 * np.sqrt(
            precision * (1 - precision) / labelled.sum()
        )


def test_imdb(data):
    assert outcome(dataset="imdb", model="nbsvm", cv__folds=0).test.values["accuracy"] >= 0.912
    assert_precision_is_kept(outcome(dataset="imdb"))


@pytest.mark.parametrize("model", ["logreg", "svm", "mnb", "cnb", "bnb", "gnb", "knn"])
def test_banking77_is_calibrated(data, model):
    result = outcome(**banking(data), model=model)
    # cnb's and gnb's vary from 0.024 to 0.037 with the seed of the folds alone.
    assert result.test.values["ece"] <= (0.035 if model in ("cnb", "gnb") else 0.03)
    if model in ("logreg", "svm"):
        assert_precision_is_kept(result)


def test_goemotions(data):
    files = {"dataset": data / "goemotions/train.tsv", "test": data / "goemotions/test.tsv"}
    assert (
        outcome(**files, text=0, label=1, label_separator=",", vectorizer="word_char").test.values[
            "f1_macro"
        ]
        >= 0.47
    )


def test_the_audit_finds_flipped_labels(data, command):
    rows, random = read_csv(data / "banking77/train.csv"), np.random.default_rng(0)
    flipped, classes = (
        random.choice(len(rows), 500, replace=False),
        sorted({row["category"] for row in rows}),
    )
    for row in flipped:
        rows[row]["category"] = random.choice(
            [name for name in classes if name != rows[row]["category"]]
        )
    command("audit", write_csv("noisy.csv", [("text", "label"), *(row.values() for row in rows)]))
    suspects = [int(row["row"]) - 2 for row in read_csv("noisy-audit/audit-suspects.csv")[:500]]
    assert np.isin(suspects, flipped).mean() >= 0.8


def differences(study, table, **where):
    rows = read_csv(Path("reports", study, f"{table}.csv"))
    return [
        abs(float(row["difference"]))
        for row in rows
        if row["difference"] and where.items() <= row.items()
    ]


def obtained(study, table, **where):
    rows = read_csv(Path("reports", study, f"{table}.csv"))
    (row,) = (row for row in rows if where.items() <= row.items())
    return float(row["obtained"])


def claimed(figure):
    """The numbers that docs/studies.md gives as obtained, in the row that starts so."""
    lines = (ROOT / "docs" / "studies.md").read_text("utf-8").splitlines()
    (row,) = (line for line in lines if line.startswith(f"| {figure}"))
    return list(map(float, re.findall(r"\d+\.\d+", row.split("|")[3])))


def assert_trials_are_told_apart():
    """By what the runs table shows: the group, the sweep and the name."""
    trials = [run.data.tags for run in runs("trial")]
    shown = {(t["textclf.data"], t["textclf.sweep"], t["mlflow.runName"][:64]) for t in trials}
    assert len(shown) == len(trials) > 50


def test_the_naive_bayes_study(data, command):
    assert command("reproduce", "naive-bayes")[0] == 0
    cells = differences("naive-bayes", "table-2")
    assert len(cells) == 15 and max(cells) < 1
    assert max(cells) == pytest.approx(*claimed("Table 2"), abs=0.05)
    news = partial(obtained, "naive-bayes", dataset="newsgroups", score="test accuracy")
    gaussian = news("naive-bayes", model="gnb", vectorizer="count", stop_words="none")
    assert [gaussian] == pytest.approx(claimed("Newsgroups, Gaussian"), abs=0.01)
    softmax = news("c-solver-test", C="1", optimizer="lbfgs")
    assert [softmax] == pytest.approx(claimed("Newsgroups, softmax"), abs=0.05)
    assert_trials_are_told_apart()


def test_the_gradient_descent_study(data, command):
    assert command("reproduce", "gradient-descent")[0] == 0
    study, whole = partial(obtained, "gradient-descent"), {"train_fraction": "1"}
    where = {"selector": "zscore", "vectorizer": "count", "standardize": "false", **whole}
    cells = differences("gradient-descent", "imdb-variants", **where)
    assert len(cells) == 4 and max(cells) < 0.01
    assert differences("gradient-descent", "news-knn", model="logreg")[0] < 1.5
    areas = [study("imdb-variants", k=k, **where) for k in ("10", "50", "100", "300")]
    assert areas == pytest.approx(claimed("IMDB test AUROC"), abs=0.001)
    softmax = study("news-knn", model="logreg", **whole)
    assert [softmax] == pytest.approx(claimed("Four newsgroups"), abs=0.15)
    knn = [study(table, model="knn", **whole) for table in ("imdb-knn", "news-knn")]
    assert knn == pytest.approx(claimed("KNN"), rel=0.01)
    stops = {row["stop"] for row in read_csv("reports/gradient-descent/news-thresholds.csv")}
    assert stops == {"grad_change", "loss_change"}
    assert_trials_are_told_apart()

"""The figures that the docs promise, on the public data sets."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers import finish, outcome, read_csv, runs, write_csv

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
        policy, test = result.predictor.policy(precision=precision), result.held_test
        labelled = ~policy.apply(test.decisions, test.is_doubtful, test.lacks_basis)[1]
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


def test_the_naive_bayes_study(data):
    finish("reproduce", "naive-bayes")
    cells = differences("naive-bayes", "table-2")
    assert len(cells) == 15 and max(cells) < 1


def test_the_gradient_descent_study(data):
    finish("reproduce", "gradient-descent")
    where = {
        "selector": "zscore",
        "vectorizer": "count",
        "standardize": "false",
        "train_fraction": "1",
    }
    cells = differences("gradient-descent", "imdb-variants", **where)
    assert len(cells) == 4 and max(cells) < 0.01
    assert differences("gradient-descent", "news-knn", model="logreg")[0] < 1.5

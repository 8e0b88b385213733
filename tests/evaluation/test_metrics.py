from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from tests.helpers import outcome, tagged_tickets, tickets
from textclf.base.targets import Targets
from textclf.calibration.thresholds import best_thresholds
from textclf.comparison.boards import Entry, Influences, rank, varying
from textclf.metrics.intervals import Clusters
from textclf.outputs.predictions import Predictions
from textclf.rules.curves import PrecisionCoverageCurve
from textclf.tasks.multi_label import MultiLabel
from textclf.tasks.single_label import SingleLabel


def scored(classes, random, rows=400):
    labels = random.integers(0, classes, rows)
    logits = np.round(
        random.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[labels]
    )  # with ties
    probabilities = softmax(logits, axis=1)
    chosen = np.eye(classes, dtype=bool)[probabilities.argmax(axis=1)]
    return (
        labels,
        probabilities,
        SingleLabel().score(
            Targets.one_a_row(labels, classes),
            Predictions(probabilities, chosen, probabilities.max(axis=1)),
            None,
        ),
    )


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_equal_sklearns(classes):
    labels, probabilities, ours = scored(classes, np.random.default_rng(0))
    predicted, ranked = (
        probabilities.argmax(axis=1),
        probabilities[:, 1] if classes == 2 else probabilities,
    )
    expected = {
        "accuracy": reference.accuracy_score(labels, predicted),
        "average_precision": reference.average_precision_score(labels, ranked),
        "f1_macro": reference.f1_score(labels, predicted, average="macro"),
        "auroc": reference.roc_auc_score(labels, ranked, multi_class="ovr"),
        "log_loss": reference.log_loss(labels, probabilities),
    }
    assert {name: ours.values[name] for name in expected} == pytest.approx(expected)
    by_class = [ours.by_class[key] for key in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(
        by_class, reference.precision_recall_fscore_support(labels, predicted)
    )


def test_multilabel_scores_equal_sklearns():
    random = np.random.default_rng(0)
    truth = random.random((300, 6)) < 0.3
    probabilities = 0.3 * truth + 0.7 * random.random(truth.shape)
    chosen = probabilities > 0.5
    ours = MultiLabel().score(
        Targets.from_dense(truth), Predictions(probabilities, chosen, np.full(300, 0.5)), None
    )
    expected = {
        "accuracy": reference.accuracy_score(truth, chosen),
        "f1_macro": reference.f1_score(truth, chosen, average="macro"),
        "f1_micro": reference.f1_score(truth, chosen, average="micro"),
        "precision_at_1": truth[np.arange(300), probabilities.argmax(axis=1)].mean(),
    }
    assert {name: ours.values[name] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(
        ours.by_class["auroc"], reference.roc_auc_score(truth, probabilities, average=None)
    )


def test_standard_errors_match_the_spread_over_fresh_samples():
    random = np.random.default_rng(0)
    samples = [scored(4, random)[2] for _ in range(400)]
    for name in samples[0].influences:
        claimed = np.mean(
            [
                Clusters.independent(400).standard_error(sample.influences[name])
                for sample in samples
            ]
        )
        assert claimed == pytest.approx(
            np.std([sample.values[name] for sample in samples]), rel=0.12
        )


def simulated_board(random, accuracies, rows=500, copies=1):
    difficulty, entries, evidence = random.random(rows), [], {}
    for number, accuracy in enumerate(accuracies):
        draws = np.where(random.random(rows) < 0.7, difficulty, random.random(rows))
        right = np.repeat(draws < accuracy, copies)
        scores = {"cv/accuracy": right.mean(), "time/fit": number}
        entries.append(Entry(str(number), "", {}, scores, {"folds_digest": "same"}))
        split_groups = np.repeat(np.arange(rows), copies)
        evidence[str(number)] = Influences(
            split_groups, Clusters(split_groups, split_groups), {"accuracy": right - right.mean()}
        )
    return rank(entries, "accuracy", lambda entry: evidence[entry.run_id])[0]


@pytest.mark.parametrize(("runs", "copies"), [(2, 1), (10, 1), (5, 4)])
@pytest.mark.slow
def test_false_alarms_among_equal_runs_stay_under_five_percent(runs, copies):
    random = np.random.default_rng(0)
    boards = [simulated_board(random, [0.8] * runs, copies=copies) for _ in range(1000)]
    rate = np.mean([not all(standing.tied for standing in board.standings) for board in boards])
    assert 0.005 < rate < 0.06


def test_a_clearly_worse_run_is_no_tie_and_the_cheapest_tie_is_named():
    board = simulated_board(np.random.default_rng(0), [0.6, 0.8, 0.8, 0.8])
    assert [s.entry.run_id for s in board.standings if not s.tied] == ["0"]
    assert board.cheapest.run_id == "1"


def test_nan_never_wins_test_scores_never_rank_and_other_folds_stay_apart():
    rows = [
        ("nan", np.nan, 1.0, "a"),
        ("low", 0.5, 0.99, "a"),
        ("high", 0.6, 0.1, "a"),
        ("other", 0.9, 0.9, "b"),
    ]
    entries = [
        Entry(n, n, {}, {"cv/accuracy": cv, "test/accuracy": t}, {"folds_digest": f})
        for n, cv, t, f in rows
    ]
    boards = rank(entries, "accuracy", lambda entry: None)
    assert [[s.entry.name for s in board.standings] for board in boards] == [
        ["high", "low"],
        ["other"],
    ]


def test_varying_leaves_out_what_a_choice_implies():
    params = [{"model": "svm", "model.C": c, "model.loss": "hinge"} for c in "12"] + [
        {"model": "x", "model.loss": "y"}
    ]
    assert varying(params) == ["model", "model.C"]


@pytest.mark.parametrize("model", ["logreg", "mnb", "svm", "gnb", "knn"])
def test_calibration_keeps_the_winner_and_lowers_the_log_loss(model):
    calibrated, raw = outcome(model=model), outcome(model=model, calibrate=False)
    assert calibrated.predictor.predict(tickets()[0]) == raw.predictor.predict(tickets()[0])
    probabilities = calibrated.cv.predictions.probabilities
    assert np.array_equal(calibrated.cv.predictions.chosen, raw.cv.predictions.chosen)
    np.testing.assert_allclose(
        calibrated.cv.predictions.confidence, probabilities[raw.cv.predictions.chosen], rtol=1e-5
    )
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert calibrated.cv.values["log_loss"] < raw.cv.values["log_loss"]


def test_macro_f1_counts_the_classes_that_a_fold_lacks():
    texts, labels = tickets()
    judged = outcome(dataset=(texts, [*(f"rare {n}" for n in range(10)), *labels[10:]])).cv
    expected = reference.f1_score(judged.truth, judged.predictions.chosen, average="macro")
    assert judged.values["f1_macro"] == pytest.approx(expected)


def test_calibrating_two_unequal_classes_keeps_their_ranking():
    data = tickets()[0], [label == "sales" for label in tickets()[1]]
    calibrated, raw = (outcome(dataset=data, calibrate=flag).cv.values for flag in (True, False))
    assert (
        calibrated["auroc"] == pytest.approx(raw["auroc"])
        and calibrated["log_loss"] < 0.8 * raw["log_loss"]
    )


def test_the_precision_promise_holds_on_fresh_rows():
    random, kept = np.random.default_rng(0), []
    for _ in range(200):
        confidence = random.uniform(0.5, 1, 3000)
        threshold = PrecisionCoverageCurve.of(
            confidence, random.random(3000) < confidence
        ).threshold_for(0.9)
        kept.append((threshold + 1) / 2 >= 0.9)  # the true precision above it
    assert np.mean(kept) >= 0.95
    assert PrecisionCoverageCurve.of(np.ones(5), np.ones(5, bool)).threshold_for(0.9) == np.inf


def test_leaving_one_out_keeps_the_interval_and_the_auroc():
    cv = outcome(model="cnb", dataset__limit=60, cv__folds=60).cv
    accuracy = cv.values["accuracy"]
    assert cv.errors["accuracy"] == pytest.approx(np.sqrt(accuracy * (1 - accuracy) / 60))
    assert cv.values["auroc"] == pytest.approx(
        roc_auc_score(cv.truth, cv.predictions.probabilities)
    )


def test_auroc_compares_rows_under_one_model():
    texts, labels = tickets()
    rare = texts, [*"abcde", *labels[5:]]
    assert outcome(dataset=rare, model="majority").cv.values["auroc"] == 0.5


@pytest.mark.parametrize("rows", [1, 4])
def test_a_label_that_cannot_be_learnt_is_not_given_to_most_rows(rows):
    texts, tags = tagged_tickets()
    tags = [own + ["typo"] * (n < rows) for n, own in enumerate(tags)]
    result = outcome(dataset=(texts, tags))
    assert result.cv.by_class["predicted"][-1] < 60 and result.cv.values["accuracy"] > 0.5
    assert sum("typo" in own for own in result.predictor.predict(texts)) < 60


def test_thresholds_follow_the_metric():
    random = np.random.default_rng(0)
    probabilities = random.random((5000, 4)) ** np.array([1, 2, 4, 8])
    truth = random.random(probabilities.shape) < probabilities
    judges = {
        "accuracy": accuracy_score,
        "f1_micro": partial(f1_score, average="micro"),
        "f1_macro": partial(f1_score, average="macro"),
    }
    chosen = {name: probabilities >= best_thresholds(probabilities, truth, name) for name in judges}
    for name, judge in judges.items():
        assert (
            judge(truth, chosen[name]) >= max(judge(truth, own) for own in chosen.values()) - 2e-3
        )
    assert accuracy_score(truth, chosen["accuracy"]) > accuracy_score(truth, chosen["f1_macro"])


def test_a_perfect_score_still_has_an_interval():
    texts = [f"{word} number {n}" for n in range(50) for word in ("yes", "no")]
    cv = outcome(dataset=(texts, ["a", "b"] * 50)).cv
    assert cv.values["accuracy"] == 1
    assert 1.96 * cv.errors["accuracy"] == pytest.approx(1 - 0.05 ** (1 / 100), rel=0.02)

"""Quick, seeded parts of the simulations in benchmarks/validity.py."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from benchmarks import simulations, validity
from tests.helpers import folds_of, outcome, tickets
from textclf import TextClassifier
from textclf.metrics import scores as metrics
from textclf.metrics.intervals import Z_95, Clusters
from textclf.reporting.advice import next_step
from textclf.reporting.data_summary import describe_data

TEXTS, LABELS = tickets()


def many_classes(rows, classes, random):
    """Each class has five words of its own, and a text has two of them among common words."""
    labels = random.integers(0, classes, rows)
    texts = [
        " ".join(
            [*(f"c{k}w{n}" for n in random.choice(5, 2)), *(f"x{n}" for n in random.choice(300, 8))]
        )
        for k in labels
    ]
    return texts, [f"class {k}" for k in labels]


def test_small_samples_of_many_classes_are_not_optimistic():
    population = many_classes(3000, 77, np.random.default_rng(0))
    errors, margins = validity.small_sample_errors(population, 200, draws=12).T
    assert errors.mean() < 0.01 and np.mean(errors > margins) < 0.1


def test_a_balanced_file_of_five_rows_a_class_is_stratified():
    texts, _ = many_classes(200, 40, np.random.default_rng(0))
    folds = folds_of(dataset=(texts, [str(n // 5) for n in range(200)]))
    assert (np.sort(folds.assignments[0].reshape(40, 5)) == np.arange(5)).all()


@pytest.mark.slow
def test_a_sweep_on_noise_reports_chance():
    results = [validity.sweep_on_noise(TEXTS, np.random.default_rng(draw)) for draw in range(10)]
    assert np.mean([best for best, _ in results]) > 0.545
    assert np.mean([sweep.value for _, sweep in results]) == pytest.approx(0.5, abs=0.03)
    assert all(sweep.value - Z_95 * sweep.error < 0.5 for _, sweep in results)


@pytest.mark.parametrize("model", ["mnb", "logreg"])
def test_a_rare_classs_probabilities_sum_to_its_rows(model):
    labels = ["sales" if label == "sales" else "other" for label in LABELS]
    draws = [
        validity.rare_class((TEXTS, labels), "sales", 0.13, model, np.random.default_rng(draw))
        for draw in range(8)
    ]
    total, rows, ours, platt = np.mean(draws, axis=0)
    assert total == pytest.approx(rows, rel=0.1) and ours < 1.05 * platt


@pytest.mark.parametrize("share", [0.13, 0.01])
def test_the_same_on_real_spam(data, share):
    population = validity.distinct_rows("sms")
    draws = [
        validity.rare_class(population, "spam", share, "logreg", np.random.default_rng(draw))
        for draw in range(8)
    ]
    total, rows, ours, platt = np.mean(draws, axis=0)
    # For two classes ours is Platt's scaling, so they differ by chance: up to 1% over eight draws.
    assert total == pytest.approx(rows, rel=0.1) and ours < 1.01 * platt


def test_the_same_for_twenty_rows_among_six_classes(data):
    texts, labels = map(np.array, validity.distinct_rows("trec"))
    shares = []
    for draw in range(8):
        random = np.random.default_rng(draw)
        rare = random.choice(np.flatnonzero(labels == "LOC"), 20, replace=False)
        rows = np.r_[rare, random.choice(np.flatnonzero(labels != "LOC"), 2000, replace=False)]
        result = outcome(dataset=(texts[rows].tolist(), labels[rows].tolist()))
        shares.append(
            result.cv.predictions.probabilities[:, result.corpus.classes.index("LOC")].sum() / 20
        )
    assert np.mean(shares) == pytest.approx(1, abs=0.1)


def test_class_ece_sees_a_rare_class_that_ece_does_not():
    random = np.random.default_rng(0)
    chance = random.beta(0.3, 20, 50_000)
    is_rare = random.random(len(chance)) < chance
    truth = np.c_[~is_rare, is_rare]
    true, halved = (
        metrics.class_calibration_errors(truth, np.c_[1 - p, p])[1] for p in (chance, chance / 2)
    )
    assert true < 0.05 and halved == pytest.approx(0.5, abs=0.06)
    assert metrics.calibration_error(1 - chance / 2, ~is_rare) < 0.01


def test_the_label_is_the_models_unless_the_most_probable_is_asked_for():
    rows = TEXTS, ["sales" if label == "sales" else "other" for label in LABELS]
    raw, kept, likeliest = (
        outcome(dataset=rows, model="mnb", **settings)
        for settings in ({"calibrate": False}, {}, {"decision.by": "probability"})
    )
    assert kept.predictor.predict(TEXTS) == raw.predictor.predict(TEXTS)
    assert kept.cv.predictions.confidence.min() < 0.5
    accuracy = likeliest.cv.values["accuracy"]
    assert accuracy > kept.cv.values["accuracy"] + 0.03
    advice = next_step(kept)
    assert "decision.by=probability would" in advice and f"{accuracy:.4f}" in advice
    estimator = TextClassifier("mnb").fit(*rows)
    assert estimator.predict(TEXTS).tolist() == likeliest.predictor.predict(TEXTS)


def test_twenty_rows_of_noise_make_no_model_sure():
    for draw in range(8):
        rows = simulations.coin_flips(TEXTS, 20, np.random.default_rng(draw))
        probabilities = outcome(dataset=rows, model="gnb").predictor.predict_proba(TEXTS)
        assert log_loss([0, 1] * 300, probabilities) < 1.0


def test_intervals_hold_with_a_few_groups_that_differ():
    random, misses = np.random.default_rng(0), []
    clusters = Clusters(np.repeat(np.arange(6), 100), np.arange(600))
    for _ in range(1000):
        right = random.random(600) < np.repeat(random.uniform(0.5, 0.9, 6), 100)
        misses.append(
            abs(right.mean() - 0.7) > Z_95 * clusters.standard_error(right - right.mean())
        )
    assert np.mean(misses) < 0.07


def warnings(**settings):
    return [line for line in describe_data(folds_of(**settings).overlap) if "label away" in line]


def test_a_column_or_a_tag_that_gives_the_label_away_is_named():
    assert not warnings()
    teams = [f"team {sorted(set(LABELS)).index(label)}" for label in LABELS]
    table = {"body": TEXTS, "assignee": teams, "label": LABELS}
    assert "column 'assignee'" in warnings(dataset=table, text=["body", "assignee"])[0]
    tagged = [
        f"{t} autotagged" if label == "sales" else t for t, label in zip(TEXTS, LABELS, strict=True)
    ]
    assert "'autotagged' is in 100% of the rows of 'sales'" in warnings(dataset=(tagged, LABELS))[0]

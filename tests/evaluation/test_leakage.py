"""Nothing that a fold learns may depend on the rows that it is scored on."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import encode, folds_of, one_hot, outcome, tagged_tickets, tickets, trial
from textclf.base.targets import Targets
from textclf.calibration.base import CalibrationSettings
from textclf.evaluation.scoring import Scoring
from textclf.experiment.jobs import fit_split, prepare_split
from textclf.learning.learner import EncodedCorpus
from textclf.reporting.data_summary import describe_data
from textclf.splits.folds import Split
from textclf.tasks.single_label import SingleLabel


def learnt(texts, labels, chosen):
    """The first 150 rows are held out, so that their terms are numbered first."""
    learner = chosen.learner
    encoded = encode(learner, texts)
    corpus = EncodedCorpus(encoded, Targets.from_dense(one_hot(labels)), (), SingleLabel())
    validation = np.arange(150, 250 if learner.validation_fraction else 150)
    train, none = np.arange(150 + len(validation), 600), np.arange(0)
    split = Split(train, validation, np.arange(150), none, none)
    prepared = prepare_split(learner, corpus, split, 0)
    fit = fit_split(learner, prepared, 0, is_traced=True, is_refit=True)
    scorer, feature_map = fit.member.scorer, fit.member.feature_map
    names = fit.member.feature_names(np.arange(fit.n_features))
    return (
        names,
        feature_map.weighting.weights.tolist(),
        scorer.weights.tolist(),
        scorer.intercept.tolist(),
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "mnb", "vectorizer.max_features": 300, "vectorizer.ngram_max": 2},
        {"model": "nbsvm", "vectorizer.min_df": 2, "vectorizer.max_df": 0.2},
        {"vectorizer": "word_char", "model": "svm"},
        {"optimizer": "gd", "vectorizer": "count", "model.penalty": "none"},
        {"optimizer": "lbfgs", "vectorizer.standardize": True},
        *({"selector": name} for name in ("zscore", "mi", "chi2", "lasso", "random", "svd")),
    ],
    ids=str,
)
def test_scrambling_the_held_out_rows_changes_nothing(settings):
    texts, labels = tickets()
    scrambled = [
        f"novel{n} {text[::-1]} {texts[-n]}" for n, text in enumerate(texts[:150])
    ] + texts[150:]
    relabelled = labels[:150][::-1] + labels[150:]
    assert learnt(texts, labels, trial(**settings)) == learnt(
        scrambled, relabelled, trial(**settings)
    )


def test_the_test_set_changes_neither_the_cv_scores_nor_the_model():
    texts, labels = tickets()
    alone = outcome(dataset=(texts[100:], labels[100:]))
    tested = outcome(
        dataset=(texts[100:], labels[100:]), test=(texts[:100], ["other", *labels[1:100]])
    )
    assert alone.cv.values == tested.cv.values
    assert np.array_equal(
        alone.predictor.predict_proba(texts), tested.predictor.predict_proba(texts)
    )


@pytest.mark.parametrize("rows", [tickets, tagged_tickets])
def test_calibration_and_thresholds_are_never_judged_on_the_rows_that_tuned_them(rows):
    result = outcome(dataset=rows())
    folds, logits = result.folds, [result.members[0].held_out]
    first = folds.assignments[0] == 0
    changed = folds.corpus.targets.dense()
    changed[first] = changed[first][::-1]
    other = replace(folds, corpus=replace(folds.corpus, targets=Targets.from_dense(changed)))
    vars(other)["assignments"] = folds.assignments
    before, after = (
        result.trial.scoring(f, 1).score(logits)[0].predictions for f in (folds, other)
    )
    own, others = slice(first.sum()), slice(first.sum(), None)
    assert np.array_equal(before.chosen[own], after.chosen[own])
    np.testing.assert_allclose(before.probabilities[own], after.probabilities[own], atol=0.01)
    assert np.abs(before.probabilities[others] - after.probabilities[others]).max() > 0.1


def test_repeated_texts_with_random_labels_score_at_chance():
    texts, labels = tickets()[0][:200], np.random.default_rng(0).permutation(200) % 2
    copies = texts + [text.upper() for text in texts] + [f" {text}." for text in texts]
    assert outcome(dataset=(copies, [*labels] * 3), model__C=100).cv.values["accuracy"] < 0.6


def test_folds_are_stratified_shuffled_and_seeded():
    folds = folds_of()
    counts = one_hot(folds.assignments[0]).T.astype(int) @ folds.corpus.targets.dense()
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(axis=1)) <= 1
    assert folds.digest == folds_of().digest != folds_of(seed=1).digest


def test_a_group_and_a_chain_of_shared_texts_stay_in_one_fold():
    texts, labels = tickets()
    groups = [f"Customer {n // 4}" for n in range(600)]
    table = {
        "text": [*texts, texts[0]],
        "label": [*labels, labels[0]],
        "who": [*groups, "customer 99 "],
    }
    assignment = folds_of(dataset=table, group="who").assignments[0]
    assert np.ptp(assignment[:600].reshape(-1, 4), axis=1).max() == 0
    assert assignment[0] == assignment[600] == assignment[4 * 99]
    assert np.bincount(assignment).min() > 90


def test_a_stock_phrase_does_not_chain_the_groups_and_is_not_learnt_across_them():
    texts, labels = tickets()
    texts = [
        "Thanks, please call me back today!" if n % 7 == 0 else text for n, text in enumerate(texts)
    ]
    groups = np.arange(600) // 10
    folds = folds_of(dataset={"text": texts, "label": labels, "who": groups}, group="who")
    assert np.bincount(folds.assignments[0]).min() > 90
    for fold in range(5):
        split = folds.split(fold)
        assert len(split.train) > 350 and not set(groups[split.train]) & set(groups[split.held])
        assert not {texts[row] for row in split.train} & {texts[row] for row in split.held}


def test_one_huge_group_is_named_and_weighs_as_its_rows_do():
    texts, labels = tickets()
    groups = [
        f"{n}" if n % 6 == 0 else "unknown" for n in np.random.default_rng(0).permutation(600)
    ]
    result = outcome(dataset={"text": texts, "label": labels, "who": groups}, group="who")
    accuracy = result.cv.right.mean()
    assert result.cv.values["accuracy"] == pytest.approx(accuracy)
    assert result.cv.errors["accuracy"] >= 0.999 * np.sqrt(accuracy * (1 - accuracy) / 600)
    assert "WARNING: 83% of the rows have the group" in describe_data(result.folds.overlap)[-1]


def test_time_trains_on_the_past_only():
    texts, labels = tickets()
    days = np.random.default_rng(0).integers(0, 300, 600)
    dates = [(np.datetime64("2024-01-01") + day).item().strftime("%d/%m/%Y") for day in days]
    folds = folds_of(dataset={"text": texts, "label": labels, "day": dates}, time="day")
    for fold in range(5):
        split = folds.split(fold, validation_fraction=0.2)
        assert days[split.train].max() < days[split.validation].min()
        assert days[split.validation].max() < days[split.held].min()
        assert 80 < len(split.held) < 120


@pytest.mark.parametrize("how", [{"keeps_label": True}, {"blends": True}], ids=str)
@pytest.mark.parametrize("rows", [tickets, tagged_tickets])
def test_in_time_nothing_is_tuned_on_the_future(rows, how):
    texts, labels = rows()
    result = outcome(dataset={"text": texts, "label": labels, "day": range(600)}, time="day")
    folds, logits = result.folds, [result.members[0].held_out]
    assert result.cv.rows.tolist() == list(range(150, 600))

    def probabilities(first_changed):
        changed = folds.corpus.targets.dense()
        changed[first_changed:] = changed[first_changed:][::-1]
        other = replace(folds, corpus=replace(folds.corpus, targets=Targets.from_dense(changed)))
        return (
            Scoring(other, CalibrationSettings("f1_macro", **how))
            .score(logits)[0]
            .predictions.probabilities
        )

    for first_changed, end_of_its_fold in (150, 200), (300, 400):
        moved = np.abs(probabilities(first_changed) - probabilities(600)).max(axis=1)
        past, future = np.split(moved, [end_of_its_fold - 150])
        assert past.max() < 0.01 < np.median(future)


@pytest.mark.parametrize("model", ["mnb", "auto"])
@pytest.mark.parametrize("days", [range(6), [0, 0, 1, 1, 1, 2, 3, 4, 5, 5]])
def test_periods_of_one_row_or_one_moment_are_scored(model, days):
    table = {"text": tickets()[0][: len(days)], "label": ["a", "b"] * (len(days) // 2), "day": days}
    assert np.isfinite(list(outcome(dataset=table, time="day", model=model).metrics.values())).all()


def test_a_first_period_that_cannot_be_halved_only_tunes():
    texts, labels = tickets()
    table = {"text": texts, "label": labels, "day": np.arange(600) // 100}
    assert outcome(dataset=table, time="day", group="day").cv.rows.min() == 200


def test_train_fraction_nests_and_leaves_the_held_rows_whole():
    folds = folds_of()
    small, large, whole = (folds.split(0, fraction) for fraction in (0.25, 0.5, 1.0))
    assert set(small.train) < set(large.train) < set(whole.train)
    assert len(large.train) == pytest.approx(240, abs=15) and np.array_equal(small.held, whole.held)


@pytest.mark.parametrize(
    "model", ["logreg", "mnb", "gnb", "svm", "nbsvm", "knn", "sklearn", "auto"]
)
@pytest.mark.parametrize("size", [6, 60])
def test_a_class_of_one_row_trains_and_every_metric_is_defined(model, size):
    texts, labels = tickets()
    labels = labels[:size] if size > 6 else ["common"] * size
    result = outcome(dataset=(texts[:size], ["lonely", *labels[1:]]), model=model)
    assert np.isfinite(list(result.metrics.values())).all()
    assert "lonely" in result.predictor.classes

"""Validation sets, repeats, extra rows and weights."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.svm import LinearSVC

from tests.helpers import corpus, outcome, tagged_tickets, tickets
from textclf import TextClassifier, TextclfError

TEXTS, LABELS = tickets()
TRAIN, HELD = (TEXTS[200:], LABELS[200:]), (TEXTS[:200], LABELS[:200])
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 4], 400)


@pytest.mark.parametrize("part", ["test", "validation", "extra"])
def test_only_the_training_file_decides_the_task(part):
    other = corpus(dataset=TRAIN, **{part: (HELD[0], ["['sales', 'billing']", *HELD[1][1:]])})
    assert not other.task.is_multilabel and "199 used + 1 dropped" in str(other.accounts[1])


def test_the_test_file_changes_neither_the_folds_nor_the_classes_names():
    train = (
        TRAIN[0],
        [label.upper() if n % 2 else label for n, label in enumerate(["a", "a", "b", "b"] * 100)],
    )
    alone = outcome(dataset=train)
    tested = outcome(
        dataset=train,
        test=(
            [f"{a} {b}" for a, b in zip(TEXTS[200:300], TEXTS[300:400], strict=True)],
            ["a"] * 100,
        ),
    )
    assert alone.cv.values == tested.cv.values and alone.folds.digest == tested.folds.digest
    assert alone.predictor.classes == tested.predictor.classes


@pytest.mark.parametrize(
    "settings", [{}, {"cv.folds": 0}, {"model": "auto", "model.candidates": ["svm_words"]}]
)
def test_a_validation_set_scores_and_calibrates(settings):
    result = outcome(dataset=TRAIN, validation=HELD, cv__near_duplicates="apart", **settings)
    assert sorted(result.cv.rows) == list(range(400, 600))
    accuracy = np.mean(np.array(result.predictor.predict(HELD[0])) == HELD[1])
    assert result.metrics["cv/accuracy"] == pytest.approx(
        accuracy, abs=0.03 if "model" in settings else 0.006
    )
    assert result.metrics["cv/ece"] < 0.1 and result.predictor.coverage.threshold_for(0.9) < 1


def test_a_validation_set_sets_thresholds_and_is_never_trained_on():
    texts, tags = tagged_tickets()
    result = outcome(dataset=(texts[150:], tags[150:]), validation=(texts[:200], tags[:200]))
    assert len(set(result.calibrated.calibration.thresholds)) > 3
    assert result.folds.split(0).train.min() == 50 and len(result.folds.split(-1).train) == 450
    with pytest.raises(TextclfError, match="none is left to train on"):
        outcome(dataset=HELD, validation=HELD)


def test_repeats_give_one_steadier_score_and_no_narrower_interval():
    once, often = (
        [outcome(model="cnb", seed=seed, cv__repeats=repeats).cv for seed in range(6)]
        for repeats in (1, 6)
    )
    spreads = [np.std([cv.values["accuracy"] for cv in scored]) for scored in (once, often)]
    assert spreads[1] < 0.7 * spreads[0] and len(often[0].by_fold) == 30
    assert often[0].values["accuracy"] == pytest.approx(
        np.mean([f["accuracy"] for f in often[0].by_fold]), abs=1e-3
    )
    assert often[0].errors["accuracy"] > 0.75 * once[0].errors["accuracy"]


def test_extra_rows_train_and_are_never_scored():
    plain, helped = outcome(dataset=HELD), outcome(dataset=HELD, extra=TRAIN)
    assert helped.folds.digest == plain.folds.digest and helped.cv.rows.max() == 199
    assert helped.cv.values["accuracy"] > plain.cv.values["accuracy"] + 0.05


def test_extra_rows_that_copy_a_held_out_row_do_not_teach_its_label():
    labels = np.random.default_rng(0).choice(["a", "b"], 600).tolist()
    augmented = [f"Hello there. {text}" for text in TEXTS], labels
    assert outcome(dataset=(TEXTS, labels), extra=augmented).cv.values["accuracy"] < 0.56


EXACT = {"vectorizer.tokenizer": "sklearn", "cv.folds": 0}
TIGHT = {"optimizer.tol": 1e-10}


@pytest.mark.parametrize(
    ("model", "settings", "oracle"),
    [
        ("logreg", TIGHT, LogisticRegression(tol=1e-8, max_iter=1000)),
        (
            "logreg",
            TIGHT | {"model.class_weight": {"Sales": 10}},
            LogisticRegression(tol=1e-8, max_iter=1000, class_weight={"sales": 10}),
        ),
        (
            "logreg",
            TIGHT | {"model.class_weight": "balanced"},
            LogisticRegression(tol=1e-8, max_iter=1000, class_weight="balanced"),
        ),
        ("mnb", {}, MultinomialNB()),
        ("cnb", {}, ComplementNB()),
        ("bnb", {}, BernoulliNB()),
        ("gnb", {"model.var_smoothing": 0.5}, GaussianNB(var_smoothing=0.5)),
        ("svm", TIGHT, LinearSVC(tol=1e-8, max_iter=10**5)),
        ("sklearn", {}, RidgeClassifier()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_weights_give_scikit_learns_results(model, settings, oracle):
    weights = WEIGHTS + 0.1 if model == "gnb" else WEIGHTS
    vectorizer = TfidfVectorizer().fit(TRAIN[0])
    train, held = (vectorizer.transform(texts).toarray() for texts in (TRAIN[0], HELD[0]))
    oracle.fit(train, TRAIN[1], sample_weight=weights)
    ours = TextClassifier(model, calibrate=False, settings=EXACT | settings)
    ours.fit(*TRAIN, sample_weight=weights)
    assert np.mean(ours.predict(HELD[0]) == oracle.predict(held)) > 0.99
    if hasattr(oracle, "predict_proba"):
        np.testing.assert_allclose(
            ours.predict_proba(HELD[0]), oracle.predict_proba(held), atol=2e-3
        )
    table = {"text": TRAIN[0], "label": TRAIN[1], "w": [str(w).replace(".", ",") for w in weights]}
    by_column = outcome(dataset=table, weight="w", model=model, **EXACT, **settings).predictor
    assert by_column.predict(HELD[0]) == ours.predict(HELD[0]).tolist()


@pytest.mark.parametrize(
    ("weight", "settings", "message"),
    [
        ("-1", {}, "row 1: the weight '-1'"),
        ("", {}, "row 1: the weight ''"),
        ("1,000", {}, "the weight '1,000'"),
        ("1", {"model": "knn"}, "cannot weigh rows"),
        ("1", {"model.class_weight": {"sale": 2}}, "Did you mean sales"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(weight, settings, message):
    table = {"text": TRAIN[0], "label": TRAIN[1], "w": [weight] + ["2"] * 399}
    with pytest.raises(TextclfError, match=message):
        outcome(dataset=table, weight="w", **settings)


def test_a_calibrated_estimator_heeds_weights_smoothly():
    labels = np.array(["sales" if label == "sales" else "other" for label in TRAIN[1]])

    def expected_sales(texts, labels, weights=None):
        model = TextClassifier("mnb").fit(texts, labels, sample_weight=weights)
        return model.predict_proba(HELD[0])[:, 1].sum(), np.sum(model.predict(HELD[0]) == "sales")

    plain = expected_sales(TRAIN[0], labels)
    assert expected_sales(TRAIN[0], labels, [1.0001] + [1] * 399) == pytest.approx(plain, abs=1)
    assert expected_sales(TRAIN[0], labels, np.where(labels == "sales", 5, 1))[1] > plain[1]
    junk = [f"junk{n} row{n}" for n in range(400)]
    with_junk = expected_sales(TRAIN[0] + junk, [*labels, *["sales"] * 400], [1] * 400 + [0] * 400)
    assert with_junk[0] == pytest.approx(plain[0], rel=0.25)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation": (HELD[0], ["sales", "billing"] * 100)}, "validation file lacks classes"),
        ({"extra": (HELD[0], ["1", "2"] * 100)}, "No extra label"),
        ({"extra": HELD, "group": "who"}, "no column 'who'"),
        ({"validation": HELD, "group": "who"}, "no column 'who'"),
    ],
)
def test_files_that_would_spoil_the_score_are_refused(settings, message):
    with pytest.raises(TextclfError, match=message):
        corpus(dataset={"text": TRAIN[0], "label": TRAIN[1], "who": range(400)}, **settings)

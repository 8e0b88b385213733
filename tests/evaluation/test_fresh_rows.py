"""The saved model on rows that it will meet: quick, seeded parts of benchmarks/fresh_rows.py."""

import numpy as np
import pytest

import textclf
from benchmarks import fresh_rows, simulations
from tests.helpers import corpus, folds_of, outcome, tickets
from textclf import TextClassifier, TextclfError
from textclf.reporting import summary
from textclf.reporting.data_summary import describe_data
from textclf.reporting.render.tables import blocks_to_text

TEXTS, LABELS = tickets()


def said(result):
    return blocks_to_text(describe_data(result.folds.overlap) + summary.scores(result))


def short_texts(rows, random):
    return [" ".join(f"w{n}x" for n in random.integers(2000, size=3)) for _ in range(rows)]


def chat(rows, seed):
    """A third of the rows are a few stock replies, each of which mostly has one label."""
    random = np.random.default_rng(seed)
    texts, labels = map(list, simulations.coin_flips(short_texts(rows, random), rows, random))
    for row in range(0, rows, 3):
        reply = min(random.geometric(0.4), 6) - 1
        texts[row] = ["Yeah.", "Right.", "No.", "Oh, really?", "Okay.", "Hm."][reply]
        labels[row] = ["heads", "tails"][(reply + (random.random() < 0.1)) % 2]
    return texts, labels


def test_natural_repeats_are_dealt_and_counted_as_rows():
    result, (texts, labels) = outcome(dataset=chat(3000, 0)), chat(9000, 1)
    right = np.array(result.predictor.predict(texts)) == labels
    assert result.metrics["cv/accuracy"] == pytest.approx(right.mean(), abs=0.025)
    is_labelled = np.array([label is not None for label in result.predictor.predict(texts, 0.8)])
    assert right[is_labelled].mean() >= 0.8 and is_labelled.mean() > 0.25
    assert not result.predictor.predict_table(["Yeah.", "Right.", "Hm."]).flag.any()
    assert "1,000 rows have short texts that repeat by nature, such as 'Yeah.'" in said(result)


@pytest.mark.parametrize("how", ["doubled", "resampled", "oversampled"])
def test_a_duplicated_file_of_short_texts_stays_at_chance(how):
    areas = []
    for draw in range(4):
        random = np.random.default_rng(draw)
        rows = simulations.coin_flips(short_texts(600, random), 600, random)
        result = outcome(dataset=simulations.duplicated(rows, how, random), model="svm")
        areas.append(result.metrics["cv/auroc"])
    assert np.mean(areas) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("share", "times"), [(0.2, 1), (0.2, 10)])
def test_so_does_one_in_which_part_of_a_rare_class_is_repeated(share, times):
    random = np.random.default_rng(0)
    texts, labels = short_texts(3000, random), ["rare"] * 300 + ["common"] * 2700
    added = texts[: int(300 * share)] * times
    overlap = folds_of(dataset=(texts + added, labels + ["rare"] * len(added))).overlap
    assert overlap.training_clusters.n_texts == 3000


def test_long_texts_that_all_come_often_are_labelled():
    places = np.random.default_rng(0).integers(100, size=2500)
    texts, labels = ([column[place] for place in places] for column in (TEXTS, LABELS))
    model = outcome(dataset=(texts[:2000], labels[:2000])).predictor
    assert np.mean(np.array(model.predict(texts[2000:], 0.97)) == labels[2000:]) > 0.9


def test_ignoring_copies_deals_each_row_by_itself():
    rows = TEXTS[:200] * 3, (np.random.default_rng(0).permutation(200) % 2).tolist() * 3
    result = outcome(dataset=rows, model="svm", cv__near_duplicates="ignore")
    assert result.metrics["cv/accuracy"] > 0.9 and "though 400 repeat another" in said(result)
    assert np.ptp(np.bincount(result.folds.assignments[0])) <= 1


@pytest.mark.parametrize("model", ["logreg", "mnb", "knn", "auto"])
def test_templates_do_not_erase_the_model(model):
    random = np.random.default_rng(0)
    train, (texts, labels) = simulations.templated(1500, random), simulations.templated(500, random)
    settings = {"model.candidates": ["cnb_words", "svm_words"]} if model == "auto" else None
    estimator = TextClassifier(model, settings=settings).fit(*train)
    assert estimator.score(texts, labels) == 1
    assert estimator.predict_proba(texts).max(axis=1).mean() > 0.8


def test_with_templates_both_scores_are_given_and_a_promise_labels_them():
    random = np.random.default_rng(0)
    result = outcome(dataset=simulations.templated(1500, random), decision__precision=0.9)
    assert result.metrics["cv/accuracy"] < 0.4 and result.metrics["cv/accuracy_with_copies"] == 1
    assert "On rows like the file's, of which 100% copy another, it is 1.0000" in said(result)
    texts, labels = simulations.templated(500, random)
    assert np.mean(np.array(result.predictor.predict(texts)) == labels) > 0.95


def test_copies_leave_new_texts_their_confidence_and_no_false_promise():
    copier, random = simulations.COPIERS["order number"], np.random.default_rng(0)
    model = outcome(dataset=simulations.near_copies(TEXTS[:400], copier, random)).predictor
    assert model.predict_table(TEXTS[400:]).confidence.mean() < 0.6
    assert model.predict(TEXTS[400:], precision=0.8) == [None] * 200


def test_a_promise_counts_the_rows_of_a_long_text_that_keeps_coming():
    form = "I was charged twice, please refund the invoice payment"
    labels = np.random.default_rng(0).choice(["billing", "sales"], 400, p=[0.7, 0.3]).tolist()
    texts, labels = TEXTS + [form] * 400, LABELS + labels
    given = np.array(outcome(dataset=(texts, labels), model="svm").predictor.predict([form], 0.9))
    assert given.tolist() == [None]


@pytest.mark.parametrize("column", ["time", "group"])
def test_templates_that_every_period_or_group_sends_are_shared(column):
    texts, labels = simulations.templated(1500, np.random.default_rng(0))
    table = {"text": texts, "label": labels, "by": np.arange(1500) // 30}
    result = outcome(dataset=table, **{column: "by"})
    assert result.metrics["cv/accuracy"] > 0.99 and "follow templates" in said(result)


def test_in_time_returning_groups_train_and_new_ones_are_scored_apart():
    who = [f"new {n}" if n % 4 == 0 else f"old {n % 7}" for n in range(600)]
    table = {"text": TEXTS, "label": LABELS, "day": range(600), "who": who}
    both = outcome(dataset=table, time="day", group="who")
    alone = folds_of(dataset=table, time="day")
    assert all(np.array_equal(both.folds.split(n).train, alone.split(n).train) for n in range(5))
    of_new = both.cv.right[both.cv.rows % 4 == 0]
    assert both.metrics["cv/accuracy_on_new_groups"] == of_new.mean()
    assert f"On the {len(of_new)} rows of groups" in said(both)
    assert "The folds trained on 50% of the final model's rows" in said(both)


@pytest.mark.parametrize("start", ["2024-03-01", "01/03/2024"])
def test_test_from_holds_out_the_later_rows_and_leaves_out_later_extra_rows(start):
    days = np.datetime64("2024-01-01") + np.arange(600) // 6
    table = {"text": TEXTS, "label": LABELS, "day": [d.item().strftime("%d/%m/%Y") for d in days]}
    cut = corpus(dataset=table, extra=table, time="day", test_from=start)
    assert (cut.n_train, cut.n_extra, cut.n_test) == (360, 360, 240)
    assert cut.texts.tolist(cut.test_rows) == TEXTS[360:]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_from": 3}, "needs dataset.time"),
        ({"time": "day", "test_from": 900}, "no row at or after"),
        ({"time": "day", "test_from": "soon"}, "cannot be read as a time"),
        ({"time": "day", "test_from": 3, "test": (TEXTS, LABELS)}, "cannot go with"),
        ({"time": "day", "cv.repeats": 3}, "cv.repeats has no effect with dataset.time"),
        ({"validation": (TEXTS, LABELS), "cv.repeats": 3}, "cv.repeats has no effect"),
        ({"model": "auto", "model.encoder": "folder"}, "without model.embeddings=true"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_setting_that_cannot_work_or_would_do_nothing_is_refused(settings, message):
    with pytest.raises(TextclfError, match=message):
        outcome(dataset={"text": TEXTS, "label": LABELS, "day": range(600)}, **settings)


def test_the_audit_judges_a_rare_class_by_its_own_threshold():
    random = np.random.default_rng(0)
    is_rare = random.random(3000) < 0.25
    cues = random.random((3000, 4)) < np.where(is_rare, 0.45, 0.25)[:, None]
    texts = [
        " ".join([*(f"cue{n}" for n in np.flatnonzero(row)), filler])
        for row, filler in zip(cues, short_texts(3000, random), strict=True)
    ]
    listed = textclf.audit((texts, np.where(is_rare, "rare", "common").tolist())).tables["suspects"]
    assert 0 < np.sum(listed.label == "rare") < 0.45 * is_rare.sum()


@pytest.mark.slow
@pytest.mark.parametrize("scenario", fresh_rows.SCENARIOS.values(), ids=lambda s: s.__name__)
def test_on_real_data(data, scenario):
    found = fresh_rows.judged(scenario, 2, **fresh_rows.BY_PROBABILITY)
    assert found.excess < 0.015 and abs(found.overconfidence) < 0.06
    assert not found[["missed", "cost", "drift_in_training", "drift_in_fresh"]].any()
    assert found.coverage > 0.7 * found.exact_coverage
    if scenario is fresh_rows.natural_repeats:
        assert found.excess > -0.015

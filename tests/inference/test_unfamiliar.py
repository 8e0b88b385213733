"""Unfamiliar texts, and drift."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import textclf
from tests.helpers import outcome, runs, tickets, write_csv
from textclf.monitoring.drift import Tally, drift_checks

OFF_TOPIC = [
    "Wo ist der Bahnhof, und wann geht der letzte Zug?",
    "sautéed mushrooms, garlic, thyme, risotto",
    "qwrtp zxcvb mnbvc",
    "?",
    "a",
]


def generated(seed, rows, vocabulary="w"):
    """Three classes. Words follow Zipf's law, so new texts have some new words."""
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=rows)
    texts = [
        " ".join(
            [
                f"c{k}x{random.integers(20)}",
                *(f"{vocabulary}{n}" for n in random.zipf(1.3, random.integers(5, 15))),
            ]
        )
        for k in codes
    ]
    return texts, list(codes)


@cache
def model():
    return outcome(dataset=generated(0, 2000)).predictor


def test_off_topic_texts_are_flagged_and_abstain_at_any_precision():
    router = outcome(model="svm").predictor
    assert all(router.predict_table(OFF_TOPIC).flag)
    assert router.predict(OFF_TOPIC, precision=0.2) == [None] * len(OFF_TOPIC)
    assert None not in router.predict(OFF_TOPIC) + router.predict(tickets()[0][:5], precision=0.2)


@pytest.mark.parametrize("vectorizer", ["tfidf", "word_char"])
def test_a_text_with_no_known_word_has_its_classs_share(vectorizer):
    texts = ["?", "", *["zrefundz passwordq"] * (vectorizer == "tfidf")]
    table = outcome(vectorizer=vectorizer).predictor.predict_table(texts)
    shares = [tickets()[1].count(label) / 600 for label in table.prediction]
    np.testing.assert_allclose(table.confidence, shares)


@pytest.mark.parametrize("rule", [{"recall": 0.99}, {"precision": 0.9}], ids=str)
def test_misspelt_words_keep_the_confidence_and_the_label_that_their_characters_give(rule):
    model = outcome(vectorizer="word_char", model="svm").predictor
    texts = ["passwrod resett", "invoise chargged twise", "parcell deliverry"]
    table = model.predict_table(texts)
    assert table.confidence.min() > 0.6 and len(set(table.prediction)) == 3
    for positive in model.classes:
        assert model.predict(texts, positive=positive, **rule) == table.prediction.tolist()
    assert model.predict(texts, precision=0.5) == [None] * 3


def test_a_class_of_codes_keeps_the_confidence_that_it_earned():
    codes = [f"sku{n}x{n * 7919}" for n in range(210)]
    rows = tickets()[0] + codes[:200], tickets()[1] + ["code"] * 200
    table = outcome(dataset=rows, vectorizer="word_char").predictor.predict_table(codes[200:])
    assert set(table.prediction) == {"code"} and table.confidence.min() > 0.8


def test_a_short_text_on_topic_is_not_doubted():
    table = outcome(model="svm").predictor.predict_table(["my parcel never arrived"])
    assert table.flag[0] == "" and table.confidence[0] > 0.8


def test_familiarity_is_a_share_of_ordinary_texts():
    table = model().predict_table(generated(1, 4000)[0])
    assert 0.02 < (table.flag == "unfamiliar").mean() <= 0.055
    np.testing.assert_allclose(
        np.quantile(table.familiarity, [0.2, 0.5, 0.8]), [0.2, 0.5, 0.8], atol=0.06
    )


def test_sharing_the_words_changes_no_probability():
    texts, settings = (
        tickets()[0],
        {"vectorizer.min_df": 2, "vectorizer.stop_words": ["my"], "vectorizer.ngram_max": 2},
    )
    fitted = outcome(dataset__limit=300, calibrate=False, **settings).predictor
    assert np.array_equal(
        fitted.predict_proba(texts), fitted.without_familiarity.predict_proba(texts)
    )


@pytest.mark.slow
def test_500_rows_seldom_alarm_and_a_tenth_off_topic_is_found():
    alarms = np.zeros(2)
    for seed in range(1, 41):
        texts, others = generated(seed, 500)[0], generated(seed, 50, "z")[0]
        alarms += [textclf.drift(model(), rows).drifted for rows in (texts, texts[50:] + others)]
    assert alarms[0] <= 2 and alarms[1] >= 38


def test_a_million_rows_do_not_make_a_small_change_an_alarm():
    profile = model().drift_profile
    before = profile.expected

    def drifted(unfamiliar, mix):
        sums = 500 * before.rarity, 500 * before.rarity_squares
        found = Tally(
            10**6, int(unfamiliar * 10**6), 0, *sums, before.labels * mix, 500 * before.lengths
        )
        return [check.name for check in drift_checks(profile, found, True) if check.has_drifted]

    share = before.unfamiliar / before.rows
    assert drifted(share + 0.01, [520, 500, 480]) == []
    assert drifted(share + 0.05, [900, 400, 200]) == ["unfamiliar share", "change in the class mix"]


def test_the_command_names_what_changed_and_predict_says_so(command):
    model().save("model")
    texts = generated(1, 400)[0]
    write_csv("same.csv", [("text",), *zip(texts)])
    write_csv("new.csv", [("text",), *zip(texts + [f"<b>outage</b> z{n} q{n}" for n in range(80)])])
    assert command("drift", "model", "same.csv")[0] == 0
    assert "drifted" not in command("predict", "model", "same.csv")[2]
    code, output, _ = command("drift", "model", "new.csv", "--log")
    assert code == 3 and "outage" in output.partition("New terms:")[2]
    assert "&lt;b&gt;outage" in Path("new-drift/drift.html").read_text()
    assert runs("drift")[0].data.metrics["drift/drifted"] == 1
    assert command("predict", "model", "new.csv")[2].count("have drifted") == 1


@pytest.mark.slow
def test_the_later_newsgroup_posts_have_drifted(data):
    result = outcome(dataset="newsgroups", model="cnb")
    assert textclf.drift(
        result.predictor, result.corpus.texts.tolist(result.corpus.test_rows)
    ).drifted


def test_blank_texts_are_drift_unless_training_had_as_many(command):
    texts, labels = generated(1, 400)
    blanked = [text if n % 5 == 0 else " " for n, text in enumerate(texts)]
    write_csv("new.csv", [("id", "text"), *enumerate(blanked), ("", "")])
    model().save("model")
    code, output, _ = command("drift", "model", "new.csv")
    assert code == 3 and "Blank texts: 320." in output and output.count("DRIFTED") == 1
    assert "(blank share)" in command("predict", "model", "new.csv")[2]
    assert textclf.drift(model(), [""] * 40).drifted
    assert not textclf.drift(outcome(dataset=(blanked, labels)).predictor, blanked).drifted


def test_unlike_extra_rows_are_no_part_of_what_drift_expects():
    train = generated(0, 1000)
    fitted = outcome(dataset=train, extra=generated(1, 3000, "z")).predictor
    assert not textclf.drift(fitted, train[0]).drifted
    assert textclf.drift(fitted, generated(2, 500, "z")[0]).drifted


def test_new_groups_are_no_drift():
    def by_writers(seed, writers):
        texts, labels = generated(seed, 40 * writers)
        habits = np.random.default_rng(seed).integers(100, size=(writers, 3))
        texts = [f"{text} h{habits[n // 40, n % 3]}" for n, text in enumerate(texts)]
        return {"text": texts, "label": labels, "who": np.arange(len(texts)) // 40}

    fresh = [by_writers(seed, 10)["text"] for seed in range(1, 6)]
    for group, alarms in ("who", 0), (None, 5):
        fitted = outcome(dataset=by_writers(0, 60), group=group).predictor
        assert sum(textclf.drift(fitted, texts).drifted for texts in fresh) == alarms
    fitted = outcome(dataset=by_writers(0, 60), group="who").predictor
    assert textclf.drift(fitted, generated(9, 400, "z")[0]).drifted


def test_neither_oversampling_nor_empty_lines_are_drift(command):
    texts, labels = generated(0, 1500)
    model = outcome(dataset=(texts + texts[:150] * 8, labels + labels[:150] * 8)).predictor
    model.save("model")
    Path("new.txt").write_text("\n\n".join(generated(1, 1500)[0]))
    assert command("drift", "model", "new.txt")[0] == 0
    assert "drifted" not in command("predict", "model", "new.txt")[2]

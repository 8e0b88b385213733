"""Labels from several voters, and extra rows from a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import textclf
from tests.helpers import corpus, opinions, outcome, tickets
from textclf import TextclfError

TRAIN, NEW = opinions(800), opinions(3000, seed=1)
SHARES = TRAIN[["no", "yes"]].to_numpy() / 5


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({}, {"votes": "votes"}),
        ({"votes": TRAIN.votes.map(json.dumps)}, {"votes": "votes"}),
        ({"votes": TRAIN.votes.map(lambda votes: str(np.array(votes)))}, {"votes": "votes"}),
        (
            {"votes": TRAIN.votes.map(lambda v: "; ".join([v[0].upper(), *v[1:], ""]))},
            {"votes": "votes", "label_separator": ";"},
        ),
        ({"votes": TRAIN[["yes", "no"]].to_dict("records")}, {"votes": "votes"}),
        ({"votes": [str({"yes": n / 5, "no": 1 - n / 5}) for n in TRAIN.yes]}, {"votes": "votes"}),
        ({}, {"votes": ["yes", "no"]}),
        (
            {
                "yes": (20 * TRAIN.yes).map("{}%".format),
                "no": (TRAIN.no / 5).astype(str).str.replace(".", ","),
            },
            {"votes": ["yes", "no"]},
        ),
    ],
    ids=range(8),
)
def test_every_spelling_gives_the_same_shares(columns, settings):
    found = corpus(dataset=TRAIN.drop(columns="label").assign(**columns), **settings)
    assert found.labels == ("no", "yes") and not found.multilabel
    np.testing.assert_allclose(found.targets.shares, SHARES, atol=1e-6)
    assert (found.targets.codes == (TRAIN.label == "yes")).all()


def test_the_fit_is_scikit_learns_on_the_weighted_rows():
    exact = {"calibrate": False, "optimizer.tol": 1e-9, "optimizer": "lbfgs", "cv.folds": 0}
    ours = outcome(dataset=TRAIN, votes="votes", **exact).predictor
    vectorizer = TfidfVectorizer().fit(TRAIN.text)
    theirs = LogisticRegression(tol=1e-9).fit(
        vectorizer.transform([*TRAIN.text] * 2), np.repeat([0, 1], 800), SHARES.T.ravel()
    )
    expected = theirs.predict_proba(vectorizer.transform(NEW.text))
    np.testing.assert_allclose(ours.predict_proba(NEW.text), expected, atol=2e-3)


def test_probabilities_are_of_a_vote_and_the_confidence_of_the_majority():
    result = outcome(dataset=TRAIN, test=NEW, votes="votes")
    result.predictor.save("model")
    model, shares = textclf.load("model"), NEW[["no", "yes"]].to_numpy() / 5
    chances, table = model.predict_proba(NEW), model.predict_table(NEW)
    loss = -(shares * np.log(chances)).sum(axis=1).mean()
    assert result.test.values["log_loss"] == pytest.approx(loss, abs=1e-4)
    assert abs(table.confidence.mean() - (table.prediction == NEW.label).mean()) < 0.025
    assert (
        abs(chances.max(axis=1).mean() - shares[np.arange(3000), chances.argmax(axis=1)].mean())
        < 0.02
    )
    of_majority = outcome(dataset=TRAIN).predictor
    assert textclf.evaluate(model, NEW, against=of_majority, metric="log_loss").verdict == "better"
    on_labels = textclf.evaluate(model, NEW[["text", "label"]]).scores.model
    assert on_labels["accuracy"] == result.test.values["accuracy"]


def test_several_labels_a_row():
    table = TRAIN.assign(other=opinions(800, seed=2).votes)
    ballots = [
        [
            ["a"] * (first == "yes") + ["b"] * (second == "yes")
            for first, second in zip(*pair, strict=True)
        ]
        for pair in zip(table.votes, table.other, strict=True)
    ]
    as_shares = table.assign(
        a=table.yes / 5, b=table.other.map(lambda votes: votes.count("yes") / 5)
    )
    result = outcome(dataset=table.assign(votes=ballots), votes="votes", model__C=10)
    assert np.allclose(
        corpus(dataset=as_shares, votes=["a", "b"]).targets.shares, result.corpus.targets.shares
    )
    rows, labels = result.corpus.targets.as_weighted_rows(is_exclusive=False)
    np.testing.assert_allclose(
        pd.DataFrame(labels.dense() * labels.weights[:, None]).groupby(rows).sum(),
        as_shares[["a", "b"]],
        atol=1e-6,
    )
    assert result.corpus.multilabel and result.cv.by_class["auroc"][0] > 0.85


def test_the_summary_gives_the_agreement():
    table = {
        "text": list("abcd"),
        "votes": [["x"] * 3, ["y"] * 3, ["x", "x", "y"], ["y", "x", "z"]],
    }
    found = corpus(dataset=table, votes="votes")
    assert found.labels == ("x", "y", "z")  # though z may win no majority
    # Pairs: 1, 1, 1/3 and 0. Against the others: 1, 1, 2/3 of a tie, and 0.
    assert "50.0% of the rows are unanimous. Two voters agree 58.3%" in found.notes[0]
    assert "others 58.3% of the time" in found.notes[0]


def test_label_studios_annotations_are_votes():
    def task(text, votes):
        results = [[{"from_name": "tone", "value": {"choices": [vote]}}] for vote in votes]
        return {"data": {"text": text}, "annotations": [{"result": result} for result in results]}

    Path("export.json").write_text(
        json.dumps(list(map(task, TRAIN.text, TRAIN.votes, strict=True)))
    )
    for settings in {}, {"label": "tone"}, {"votes": "tone"}:
        np.testing.assert_allclose(corpus(dataset="export.json", **settings).targets.shares, SHARES)


def test_the_audit_sets_disputed_rows_apart():
    table = TRAIN.copy()
    surest = table.index[table.yes == 5][:8]
    table.loc[surest, ["yes", "no"]] = [0, 5]
    tables = textclf.audit(table, votes=["yes", "no"]).tables
    agreed, disputed = (
        table.yes.iloc[tables[name].row.astype(int) - 1] for name in ("suspects", "disputed")
    )
    assert agreed.isin([0, 5]).all() and disputed.between(1, 4).all() and len(disputed)
    assert len(set(surest) & set(agreed.index)) >= 4


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TRAIN.assign(yes="many"), {"votes": ["yes", "no"]}, "row 1: 'many' is no count"),
        (TRAIN.assign(yes=-1), {"votes": ["yes", "no"]}, "'-1' is no count"),
        (TRAIN, {"votes": "ballots"}, "no column 'ballots'"),
        (TRAIN, {"votes": "votes", "model": "knn"}, "cannot weigh"),
        (
            TRAIN.melt("text", ["yes", "no"], "label", "n").query("n > 0"),
            {"weight": "n"},
            "dataset.votes",
        ),
    ],
    ids=range(5),
)
def test_mistakes_are_named(table, settings, message):
    with pytest.raises(TextclfError, match=message):
        outcome(dataset=table, **settings)


def test_the_extra_rows_weight_scales_their_weights():
    texts, labels = tickets()
    table = pd.DataFrame({"text": texts, "label": labels, "w": [1] * 200 + [0.3] * 400})
    settings = {"dataset": table[:200], "extra": table[200:], "model": "mnb"}
    scaled, weighted = (
        outcome(**settings, dataset__extra_weight=0.3),
        outcome(**settings, weight="w"),
    )
    assert scaled.cv.values == pytest.approx(weighted.cv.values)
    assert (
        outcome(**settings, dataset__extra_weight=0).cv.values
        == outcome(dataset=table[:200], model="mnb").cv.values
    )


@pytest.mark.slow
def test_auto_uses_good_extra_rows_and_not_random_ones():
    texts, labels = tickets()
    settings = {"dataset": (texts[:150], labels[:150]), "model": "auto", "model.budget": 4}
    good = outcome(**settings, extra=(texts[150:], labels[150:]))
    assert "Each extra row weighs" in good.remarks[0]
    noise = outcome(
        **settings, extra=(texts[150:], np.random.default_rng(0).permutation(labels[150:]))
    )
    assert "did not help" in noise.remarks[0]
    names = [name.replace("+extra_0", "") for name in noise.trial.auto.candidates]
    assert outcome(**settings, model__candidates=names).cv.values == noise.cv.values


def test_a_column_for_each_voter_gives_the_shares_of_a_list():
    table = opinions(50)
    voters = pd.DataFrame(table.votes.tolist(), columns=list("abcde")).assign(f="", text=table.text)
    by_voter, listed = (
        corpus(dataset=voters, votes=list("abcdef")),
        corpus(dataset=table, votes="votes"),
    )
    assert by_voter.classes == listed.classes
    assert np.array_equal(by_voter.targets.shares, listed.targets.shares)

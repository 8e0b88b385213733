"""Class shares of unlabelled rows."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import textclf
from tests.helpers import ROOT, opinions, outcome, tagged_tickets, tickets
from textclf import TextclfError
from textclf.commands import shares as streaming

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
POOL = opinions(6000, seed=1)


@cache
def model(**settings):
    return outcome(dataset=opinions(1500), **settings).predictor


def mixed(share, pool=POOL):
    """500 rows, of which this share is yes."""
    sizes, random = (
        {"yes": round(share * 500), "no": 500 - round(share * 500)},
        np.random.default_rng(round(share * 500)),
    )
    return pd.concat(
        [pool[pool.label == k].sample(n, random_state=random) for k, n in sizes.items()]
    )


def test_it_is_the_maximum_likelihood_estimate():
    rows, train = mixed(0.8), opinions(1500)
    ratios = (
        model().predict_proba(rows)
        / train.label.value_counts(normalize=True)[["no", "yes"]].to_numpy()
    )
    best = minimize_scalar(
        lambda share: -np.log(ratios @ [1 - share, share]).sum(), bounds=(0, 1)
    ).x
    found = textclf.shares(model(), rows)
    assert list(found) == ["label", "share", "low", "high"] and found.share.sum() == pytest.approx(
        1
    )
    assert found.share[1] == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(
    "settings",
    [{}, {"votes": "votes"}, {"model__class_weight": "balanced", "decision__by": "probability"}],
    ids=str,
)
def test_it_halves_the_error_of_counting_and_its_intervals_cover(settings):
    """Over several models, since one model's estimates all share the error of its calibration."""
    truth, tables = np.linspace(0.1, 0.9, 5), []
    for seed in range(10):
        trained, pool = (
            outcome(dataset=opinions(1000, seed), **settings).predictor,
            opinions(3000, 50 + seed),
        )
        rows = pd.concat([mixed(share, pool).assign(month=n) for n, share in enumerate(truth)])
        counted = (np.array(trained.predict(rows)) == "yes").reshape(5, -1).mean(axis=1)
        found = textclf.shares(trained, rows, by="month").query("label == 'yes'")
        tables.append(found.assign(truth=truth, counted=counted))
    found = pd.concat(tables)
    assert (found.share - found.truth).abs().mean() < (found.counted - found.truth).abs().mean() / 2
    assert found.truth.between(found.low, found.high).mean() >= 0.9
    assert (found.high - found.low).mean() < 0.12


def test_the_interval_allows_for_the_calibrations_own_error():
    small = outcome(dataset=opinions(150)).predictor
    widths = [
        (found.high - found.low)[0] for found in (textclf.shares(m, POOL) for m in (small, model()))
    ]
    assert widths[0] > 2 * widths[1]


def test_a_long_file_is_sampled_and_the_interval_says_so(monkeypatch):
    whole = textclf.shares(model(), POOL)
    monkeypatch.setattr(streaming, "_SAMPLE_CELLS", 0)
    monkeypatch.setattr(streaming, "_FEWEST_SAMPLED", 400)
    sampled = textclf.shares(model(), POOL.sort_values("label"))
    assert sampled.low[0] < whole.low[0] < whole.high[0] < sampled.high[0]


def test_other_drift_is_said():
    with pytest.warns(UserWarning, match="more than their class mix"):
        textclf.shares(model(), (POOL.text[:300].str[:12] + " something else").tolist())


def test_several_labels_a_row_have_a_share_each():
    texts, labels = tagged_tickets()
    found = textclf.shares(
        outcome(dataset=(texts[:400], labels[:400])).predictor, texts[400:]
    ).set_index("label")
    truth = pd.Series(labels[400:]).explode().value_counts() / 200
    assert (found.share - truth).abs().max() < 0.06 and found.share.sum() > 1.1


def test_the_command_writes_a_table_and_a_plot_by_month(command):
    model().save("model")
    days = ["15.02.2024"] * 500 + ["31.01.2024"] * 499 + ["01.01.2024"]
    pd.concat([mixed(0.7), mixed(0.2)]).assign(day=days).to_csv("inbox.csv", index=False)
    assert command("shares", "model", "inbox.csv", "--by", "day", "-o", "shares.csv")[0] == 0
    table = pd.read_csv("shares.csv").query("label == 'yes'")
    assert table.day.tolist() == ["2024-01", "2024-02"] and table.rows.tolist() == [500, 500]
    assert table.share.tolist() == [textclf.shares(model(), mixed(s)).share[1] for s in (0.2, 0.7)]
    assert "image/svg" in Path("shares.html").read_text("utf-8")
    assert "no column 'week'" in command("shares", "model", "inbox.csv", "--by", "week")[2]


def test_a_model_without_held_out_scores_is_refused():
    for given in outcome(cv__folds=0).predictor, ROOT / "tests/fixtures/format-4/linear":
        with pytest.raises(TextclfError, match="Train it again"):
            textclf.shares(given, tickets()[0])


def test_rare_classes_do_not_take_over(data):
    rows = pd.read_csv(data / "injuries" / "train.csv.gz", dtype=str).dropna()[["text", "label"]]
    rows = rows.sample(5000, random_state=0)
    trained, new = outcome(dataset=rows[:3000]).predictor, rows[3000:]
    truth = new.label.value_counts(normalize=True)
    found = textclf.shares(trained, new).set_index("label").share
    counted = pd.Series(trained.predict(new)).value_counts(normalize=True)
    errors = [shares.sub(truth, fill_value=0).abs().sum() for shares in (found, counted)]
    assert errors[0] < errors[1] / 2

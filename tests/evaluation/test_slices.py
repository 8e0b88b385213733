"""Scores by slice: right, and quiet where nothing is wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import textclf
from tests.helpers import opinions, outcome
from textclf.evaluation.slices import score_slices, slices_of, slices_that_got_worse
from textclf.reporting.verdict import for_terminal


def with_departments(table, spoilt=""):
    """Half of the `spoilt` department's labels are flipped."""
    table = table.assign(department=np.array(["Sales", "Legal", "IT", "HR"])[table.index % 4])
    is_flipped = (table.department == spoilt) & (table.index % 8 < 4)
    return table.assign(
        label=table.label.where(~is_flipped, table.label.map({"yes": "no", "no": "yes"}))
    )


TRAIN, NEW = with_departments(opinions(1200)), with_departments(opinions(2000, seed=1))


def test_a_run_scores_each_slice_and_names_the_one_that_is_worse():
    table = with_departments(opinions(1200), "Legal")
    table = table.assign(
        age=table.index % 70, day=pd.date_range("2024-01-01", periods=1200, freq="3h").astype(str)
    )
    result = outcome(
        dataset=table,
        slices=["department", "age", "day"],
        metric="f1_macro",
        decision__precision=0.8,
    )
    found = {str(each.slice): each for each in result.slice_scores}
    assert [name for name, each in found.items() if each.is_worse] == ["department = legal"]
    assert {"age = 0 to 17", "day = 2024-03"} <= set(found) and any(
        "text length" in name for name in found
    )
    is_legal = table.department.iloc[result.cv.rows].to_numpy() == "Legal"
    truth, predictions = result.cv.labels.codes[is_legal], result.cv.predictions.take(is_legal)
    legal, given = found["department = legal"], ~predictions.withheld
    assert legal.score.value == pytest.approx(f1_score(truth, predictions.best, average="macro"))
    assert legal.under_rule.estimates["coverage"].value == given.mean()
    assert (
        legal.under_rule.estimates["precision"].value == (truth == predictions.best)[given].mean()
    )
    assert "significantly worse for department = legal" in for_terminal(result)[-1]


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro", "log_loss", "auroc"])
def test_at_most_one_report_in_twenty_names_a_slice_by_chance(metric):
    result, other = outcome(dataset=TRAIN), outcome(dataset=TRAIN, model="mnb")
    random, task, named, gated = np.random.default_rng(0), result.corpus.task, [], []
    better, worse = sorted(
        [result.cv, other.cv], key=lambda cv: cv.values[metric], reverse=metric != "log_loss"
    )
    for _ in range(100):
        groups = {"g": random.geometric(0.15, 1200).astype(str)}
        slices = [
            s for s in slices_of(result.cv.rows, groups, result.corpus.texts) if s.column == "g"
        ]
        named.append(
            any(s.is_worse for s in score_slices(result.cv, slices, task, metric, None, 1))
        )
        gated.append(bool(slices_that_got_worse(better, worse, slices, metric)))
    assert np.mean(named) <= 0.05 and np.mean(gated) <= 0.05


def test_the_gate_fails_on_a_slice_that_got_worse_though_the_whole_got_better(command):
    def marked(table):
        is_marked = table.index % 20 == 0
        return table.assign(
            text=table.text.where(~is_marked, table.text + " legal"), is_legal=is_marked
        )

    train = marked(opinions(4000))
    outcome(dataset=train.assign(label=train.label.where(~train.is_legal, "yes"))).predictor.save(
        "new"
    )
    outcome(dataset=train[:60]).predictor.save("old")
    marked(opinions(6000, seed=1)).to_csv("new.csv", index=False)
    gate = "evaluate", "new", "new.csv", "--against", "old", "--fail-if", "worse"
    assert command(*gate)[0] == 0
    code, output, _ = command(*gate, "--by", "is_legal")
    assert code == 3 and "worse than the baseline for is_legal = true" in output
    slices = textclf.evaluate("new", "new.csv", by="is_legal").slices.set_index("value")
    assert slices.rows["true"] == 300 and slices.verdict["true"] == "worse"
    assert "no column 'team'" in command("evaluate", "new", "new.csv", "--by", "team")[2]

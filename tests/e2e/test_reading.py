"""What a newcomer is shown: the terminal, the reports, and the runs' descriptions."""

import re

import numpy as np
import pytest

import textclf
from tests.helpers import artifacts, history, outcome, read_csv, runs, tickets, write_csv
from textclf.comparison.learning_curve import LearningCurve
from textclf.reporting.advice import next_step
from textclf.reporting.losses import loss_panel

SCREEN = 24


def description(run):
    return run.data.tags["mlflow.note.content"]


def test_a_run_prints_one_screen_and_the_report_has_the_rest(trained, here):
    output = here("train", "model=mnb")
    assert len(output.splitlines()) < SCREEN and output.count("Next:") == 1
    report = (artifacts(runs()[-1]) / "report.html").read_text("utf-8")
    for rest in "log_loss", "At a precision of":
        assert rest in report and rest not in output
    assert report.index("Worst errors") < report.index("<h2>Classes")


def test_a_rules_verdict_comes_before_any_score(trained, here):
    output = here("train", "decision.precision=0.9")
    assert output.index("Under its rule") < output.index("±")
    assert len(output.splitlines()) < SCREEN


def test_the_next_step_is_never_one_already_taken():
    assert "decision.by=probability" in next_step(outcome(model="mnb"))
    assert "model=auto" in next_step(outcome(model="mnb", decision__by="probability"))
    assert "embeddings" in next_step(outcome(model="auto", model__candidates=["cnb_words"]))


def test_nor_is_it_one_that_an_earlier_run_on_the_same_folds_took(trained, here):
    assert "Next: decision.by" in here("train", "model=mnb")
    here("train", "decision.by=probability")
    assert "Next: try model=auto" in here("train", "model=mnb")


def test_numbered_classes_are_in_order_and_evaluate_prints_only_some(trained, here):
    texts = tickets()[0]
    rows = [("text", "label"), *((text, place % 12 - 1) for place, text in enumerate(texts))]
    textclf.train(dataset=write_csv("numbers.csv", rows), model="mnb", output="numbers")
    listed = [row["class"] for row in read_csv(artifacts(runs()[-1]) / "per_class.csv")]
    assert listed == list(map(str, range(-1, 11)))
    output = here("evaluate", "numbers", "numbers.csv")
    assert "and 4 more" in output and "add -o" in output and len(output.splitlines()) < SCREEN
    here("evaluate", "numbers", "numbers.csv", "-o", "all.html")
    assert len(read_csv("all-per_class.csv")) == 12


def test_a_diverged_trial_has_its_curve_and_a_swinging_one_is_told_to_slow_down(trained, here):
    output = here("sweep", "optimizer=adam", "optimizer.lr=0.03,10,1000", code=1)
    assert re.search(r"lr=10 did not converge.* lower optimizer.lr", output)
    (failed,) = (run for run in runs("trial") if run.info.status == "FAILED")
    losses = history().curves(failed.info.run_id, ["train/loss"])["train/loss"]
    assert losses[-1] > 1000 * losses[0] and "too large" in description(failed)
    plot = (artifacts(runs("sweep")[0]) / "figures" / "convergence.svg").read_text()
    assert "diverged: lr=1000" in plot


def test_a_swinging_loss_leaves_the_plot():
    calm, wild = ("calm", [1.0, 0.5]), ("wild", [1.0, 900.0])
    assert loss_panel("", [calm]).y_top is loss_panel("", [wild]).y_top is None
    assert loss_panel("", [calm, wild]).y_top == 2


def test_a_sweep_lists_every_tie_and_its_winner_explains_its_two_scores(trained):
    result = textclf.sweep(model="cnb", model__alpha=np.linspace(0.3, 0.8, 12).tolist())
    assert result.leaderboard.tied_with_best.all()
    assert len(re.findall(r"\| (best|tie)", description(runs("sweep")[0]))) == 12
    winner = history().find(result.leaderboard.run_id[0])
    assert f"own cv/accuracy is {winner.data.metrics['cv/accuracy']:.4f}" in description(winner)


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_a_power_law_is_extended_exactly(metric):
    def law(rows):
        return 2 * rows**-0.3 if metric == "log_loss" else 1 - 2 * rows**-0.3

    rows = np.array([200.0, 400, 600, 800, 1000])
    curve = LearningCurve(metric, rows, law(rows), np.full(5, 0.01))
    assert curve.at(5000).value == pytest.approx(law(5000))
    assert 0.01 < curve.at(2000).error < curve.at(5000).error


def test_a_curve_that_falls_or_is_perfect_promises_nothing_more():
    rows, errors = np.array([100.0, 200, 400]), np.full(3, 0.02)
    falling = LearningCurve("accuracy", rows, np.array([0.53, 0.52, 0.5]), errors)
    assert falling.at(2000).value == pytest.approx(0.5, abs=0.01)
    perfect = LearningCurve("accuracy", rows, np.ones(3), 0 * errors)
    assert perfect.at(2000).value == pytest.approx(1, abs=1e-4)


def test_train_size_answers_the_question_and_ships_the_model_of_all_rows(trained):
    result = textclf.sweep(sweep="train_size", model="majority")
    assert "Winner" not in result.summary and len(result.leaderboard) == 5
    sweep = runs("sweep")[0]
    shipped = history().find(sweep.data.tags["textclf.winner"])
    assert shipped.data.params["dataset.train_fraction"] == "1.0"
    table = read_csv(artifacts(sweep) / "learning_curve.csv")
    assert [row["rows"] for row in table] == ["600", "1200", "3000"]
    assert float(table[-1]["accuracy"]) == pytest.approx(0.2, abs=0.03)


def test_of_two_curves_only_the_ends_compete(trained):
    result = textclf.sweep(model=["mnb", "cnb"], dataset__train_fraction=[0.2, 0.4, 0.5])
    assert "Winner, on the most rows: model=cnb train_fraction=0.5" in result.summary
    rows = read_csv(artifacts(runs("sweep")[0]) / "learning_curve.csv")
    assert [row["rows"] for row in rows] == ["600", "1200", "3000"] * 2


def test_fractions_that_come_to_the_same_rows_give_no_curve(trained):
    rows = tickets()[0][:100], [f"class {place % 20}" for place in range(100)]
    result = textclf.sweep(dataset=rows, model="mnb", dataset__train_fraction=[0.05, 0.1, 0.2])
    assert "A learning curve takes" in result.summary and "twice" not in result.summary

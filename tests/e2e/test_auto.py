import threading
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import textclf
from tests.helpers import (
    artifacts,
    corpus,
    opinions,
    outcome,
    request,
    runs,
    tickets,
    trial,
    wait_until,
)
from textclf.base.jobs import CancelledError, check_cancelled
from textclf.driver import auto
from textclf.driver.candidates import Candidate, entries_for
from textclf.experiment import jobs, runner
from textclf.experiment.budget import forecast
from textclf.experiment.budget.clock import SearchClock
from textclf.models.logreg import LogisticRegression

UNHURRIED = {"model": "auto", "model.budget": 1e6}  # the machine's speed then decides nothing


@pytest.mark.slow
def test_auto_logs_its_candidates_and_its_config_rebuilds_it(trained, here):
    result = textclf.train(**UNHURRIED)
    parent, candidates = runs("trial")[-1], runs("candidate")
    assert len(candidates) > 10 and {run.data.tags["mlflow.parentRunId"] for run in candidates} == {
        result.run_id
    }
    assert 1 < len(result.model.members) < len(candidates)
    assert result.metrics["cv/log_loss"] < min(
        run.data.metrics["cv/log_loss"] for run in candidates
    )
    here("train", "--config-path", artifacts(parent), "model.budget=0.001", "output=rebuilt")
    assert runs("trial")[-1].data.metrics["cv/accuracy"] == result.metrics["cv/accuracy"]
    assert np.array_equal(
        textclf.load("rebuilt").predict_proba(tickets()[0]),
        result.model.predict_proba(tickets()[0]),
    )


@pytest.mark.slow
def test_shuffled_labels_report_chance():
    texts, _ = tickets()
    labels = [np.random.default_rng(seed).permutation(600) % 2 for seed in range(4)]
    accuracies = [
        outcome(dataset=(texts, own), **UNHURRIED).cv.values["accuracy"] for own in labels
    ]
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.03)  # three standard errors


def test_the_test_rows_play_no_part_in_the_blend():
    texts, labels = tickets()
    settings = {"model": "auto", "model.candidates": ["cnb_words", "svm_bigrams", "mnb_words"]}
    one, other = (
        outcome(dataset=(texts[37:], labels[37:]), test=(texts[:37], given), **settings)
        for given in (labels[:37], labels[:37][::-1])
    )
    assert one.shares == other.shares and one.cv.values == other.cv.values
    assert one.test.values["accuracy"] > other.test.values["accuracy"]


def test_the_budget_ends_the_search(monkeypatch):
    clock, original = [0.0], runner.TrialRunner.fit

    def ten_seconds_a_fit(self, *arguments, **options):
        clock[0] += 10
        return original(self, *arguments, **options | {"deadline": None})

    monkeypatch.setattr(runner.TrialRunner, "fit", ten_seconds_a_fit)
    monkeypatch.setattr(auto.time, "time", lambda: clock[0])
    result = outcome(model="auto", model__budget=40)
    assert len(result.trial.auto.candidates) == 4 and "larger model.budget" in result.remarks[-1]


def test_the_budget_holds_by_the_real_clock(monkeypatch):
    budget, wait, original = 4, 30, LogisticRegression.fit
    outcome(model="auto", model__candidates=["cnb_words", "mnb_words"])  # compiles the kernels

    def slow(self, train, context):
        while time.monotonic() < began + wait:
            check_cancelled()
            time.sleep(0.02)
        return original(self, train, context)

    monkeypatch.setattr(LogisticRegression, "fit", slow)
    began = time.monotonic()
    result = outcome(model="auto", model__budget=budget)
    assert time.monotonic() - began < wait / 2
    assert result.trial.auto.candidates == ("cnb_words",)  # logreg_words is the second
    assert "would also try: logreg_words" in result.remarks[-1]


def test_ctrl_c_keeps_the_best_so_far(trained, monkeypatch):
    original = auto.AutoSearch._try

    def interrupted_after_two(self, *arguments):
        if len(self.tried) == 2:
            raise KeyboardInterrupt
        original(self, *arguments)

    monkeypatch.setattr(auto.AutoSearch, "_try", interrupted_after_two)
    result = textclf.train(model="auto")
    assert "best so far" in result.summary and textclf.load(result.run_id).predict(
        ["where is my parcel"]
    ) == ["shipping"]


def test_macro_f1_favours_a_rare_class_more_than_accuracy_does():
    random = np.random.default_rng(0)
    labels = random.random(3000) < 0.08
    words = random.normal(0.5 * labels[:, None], size=(3000, 4)).round().astype(int) + 9
    texts = [f"a{a} b{b} c{c} d{d} id{n}" for n, (a, b, c, d) in enumerate(words)]
    settings = {
        "dataset": (texts, labels),
        "model": "auto",
        "model.candidates": ["mnb_words", "logreg_words"],
    }
    for_f1, for_accuracy = (
        outcome(**settings, metric=name).cv for name in ("f1_macro", "accuracy")
    )
    assert for_f1.by_class["predicted"][1] > for_accuracy.by_class["predicted"][1]
    assert for_f1.values["f1_macro"] > for_accuracy.values["f1_macro"] + 0.03


def test_a_class_that_is_one_group_is_still_predicted():
    texts, queues = tickets()
    labels = ["billing" if queue == "billing" else "other" for queue in queues]
    groups = [label if label == "billing" else str(n) for n, label in enumerate(labels)]
    table = {"text": texts, "label": labels, "who": groups}
    result = outcome(dataset=table, group="who", model="auto", model__candidates=["svm_words"])
    assert np.mean(np.array(result.predictor.predict(texts)) == labels) > 0.95


@pytest.mark.slow
def test_any_budget_gives_a_model(trained, here):
    assert "Tried 1 candidates" in here("train", "model=auto", "model.budget=0.01")


@pytest.mark.slow
def test_a_sweep_over_seeds_has_one_board(trained, command, monkeypatch):
    original = auto.AutoSearch._schedule

    def more_candidates_for_a_later_seed(self):
        return islice(original(self), 1 + self.trial.evaluation.seed)

    monkeypatch.setattr(auto.AutoSearch, "_schedule", more_candidates_for_a_later_seed)
    code, output = command("train", "-m", "model=auto", "seed=0,1", "output=winner")[:2]
    assert code == 0 and output.count("Winner:") == 1


def test_the_deadline_stops_a_fit_that_would_never_end(monkeypatch):
    was_cancelled = threading.Event()

    def never_ends(self, train, context):
        try:
            wait_until(check_cancelled)
        except CancelledError:
            was_cancelled.set()
            raise

    monkeypatch.setattr(LogisticRegression, "fit", never_ends)
    monkeypatch.setattr(SearchClock, "seconds_left", lambda self: 0.2)
    monkeypatch.setattr(
        auto.AutoSearch,
        "_schedule",
        lambda self: [(Candidate("mnb_words"), 1.0), (Candidate("logreg_words"), 1.0)],
    )
    result = outcome(model="auto")
    assert result.trial.auto.candidates == ("mnb_words",) and was_cancelled.wait(30)
    assert result.remarks[-1].endswith("would also try: logreg_words.")


def test_a_forecast_scales_a_samples_cost_to_the_whole(monkeypatch):
    texts, labels = tickets()
    sizes, original = [], jobs.fit_split

    def one_second_a_fit(learner, prepared, *arguments):
        sizes.append(len(prepared.split.train))
        return replace(original(learner, prepared, *arguments), seconds={"fit": 1.0})

    monkeypatch.setattr(runner, "fit_split", one_second_a_fit)
    monkeypatch.setattr(runner, "work_clock", lambda: 0.0)
    plan = request(dataset=(texts * 50, labels * 50), model="mnb", executor__workers=2)
    (trial,) = plan.trials
    with plan.executor.open() as pool:
        forecaster = forecast.Forecaster(runner.TrialRunner(pool), trial)
        cost = forecaster.forecast(trial)
        monkeypatch.setattr(forecast, "memory_bytes", lambda: 10**7)
        assert cost.fits_in_memory and not forecaster.forecast(trial).fits_in_memory
    at_scale = 3 * 30_000 / sizes[0]  # six fits on two workers
    assert sizes[0] < 7_500 and at_scale <= cost.seconds <= 2 * at_scale


def test_a_corpus_too_large_for_the_budget_is_sampled_and_can_be_rebuilt(here, monkeypatch):
    monkeypatch.setattr("textclf.driver.auto_rows._FEWEST_ROWS", 200)
    said = here("train", "model=auto", "model.budget=0.1")
    assert "too short for 600 rows, so 200 are drawn" in said and "200 training rows" in said
    (run,) = runs("trial")
    assert run.data.params["dataset.limit"] == "200"
    rebuilt = outcome(model="auto", model__candidates=["cnb_words"], dataset__limit=200)
    assert run.data.metrics["cv/log_loss"] == rebuilt.metrics["cv/log_loss"]


def test_on_two_classes_nbsvm_comes_second():
    portfolio = trial(model="auto").portfolio
    assert entries_for(corpus(dataset=opinions(50)), portfolio, False)[:2] == [
        "cnb_words",
        "nbsvm_bigrams",
    ]
    assert entries_for(corpus(), portfolio, False)[:2] == ["cnb_words", "logreg_words"]

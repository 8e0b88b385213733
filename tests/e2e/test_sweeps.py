import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import textclf
from tests.helpers import (
    artifacts,
    finish,
    history,
    outcome,
    read_csv,
    runs,
    start,
    trial,
    wait_until,
)
from textclf.config.building import Builder
from textclf.config.planning import make_plan
from textclf.driver.main import execute
from textclf.experiment import runner
from textclf.features import terms
from textclf.tracking.server import free_port
from textclf.tracking.tracker import Host


def children(parent):
    return [run for run in runs() if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]


def scores(parent):
    return {run.info.run_name: run.data.metrics.get("cv/log_loss") for run in children(parent)}


def sweep(grid):
    return execute(make_plan(Builder(), grid, True, "textclf train"), Host(), lambda blocks: None)


def count(condition):
    with closing(sqlite3.connect("mlruns/mlflow.db", timeout=30)) as store:
        return store.execute(f"SELECT count(*) FROM runs WHERE {condition}").fetchone()[0]


def test_a_sweep_logs_each_trial_and_goes_on_past_a_failure(trained, command, here):
    output = here(
        "train",
        "model=logreg,mnb",
        "-m",
        "optimizer=gd",
        "optimizer.lr=1,1e6",
        "model.penalty=l2,l1",
        "output=best",
        code=1,
    )
    assert "FAILED" in output and "lr=1e+06 is too large" in output and output.count("Skipped") == 2
    (parent,) = runs("sweep")
    trials = children(parent)
    assert (parent.info.status, sorted(run.info.status for run in trials)) == (
        "FAILED",
        ["FAILED", "FINISHED", "FINISHED"],
    )
    board = read_csv(artifacts(parent) / "leaderboard.csv")
    with_model = [run.info.run_id for run in trials if (artifacts(run) / "report.html").exists()]
    assert with_model == [board[0]["run_id"]] and len(board) == 2
    assert {
        "convergence.svg",
        "convergence-2.svg",
        "score_by_setting.svg",
        "score_against_time.svg",
    } == {p.name for p in (artifacts(parent) / "figures").iterdir()}
    assert (
        textclf.load(parent.info.run_id).predict_proba(["refund"])
        == textclf.load("best").predict_proba(["refund"])
    ).all()

    rows = json.loads(command("compare", "--format", "json")[1])
    assert [row["cv_score"] for row in rows] == sorted(
        (row["cv_score"] for row in rows), reverse=True
    ) and len(rows) == 3
    assert command("compare", parent.info.run_id[:8], "--format", "markdown")[1].count("\n") == 4
    assert command("compare", "textclf", "--metric", "log_loss", "-o", "board.csv")[0] == 0
    losses = [float(row["cv_score"]) for row in read_csv("board.csv")]
    assert losses == sorted(losses)
    textclf.train(seed=1)
    assert "2 different sets of data or folds" in command("compare")[1]


def test_trials_share_their_work_and_score_as_they_do_alone(trained, monkeypatch):
    calls = []
    for module, name in (terms, "_fresh_tokens"), (runner, "prepare_split"):
        original = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, name=name, call=original: calls.append(name) or call(*a)
        )
    grid = {
        "model": ["logreg", "mnb"],
        "model.C": [10, 0.1, 1],
        "optimizer": ["auto", "newton_cg", "lbfgs"],
    }
    (board,) = sweep(grid | {"executor.workers": [3]}).boards
    # The second tokenising is of the sample that is searched for giveaways.
    assert (
        sorted(calls) == ["_fresh_tokens"] * 2 + ["prepare_split"] * 6
        and len(board.standings) == 10
    )
    for standing in board.standings:
        params, logged = standing.entry.params, standing.entry.metrics
        settings = {
            key: json.loads(params[key]) if "." in key else params[key]
            for key in grid
            if key in params
        }
        alone = outcome(**settings, executor__workers=1).metrics
        assert (logged["cv/accuracy"], logged["cv/log_loss"]) == (
            alone["cv/accuracy"],
            alone["cv/log_loss"],
        )


@pytest.mark.slow
def test_save_all_and_a_finished_sweep_is_not_run_again(trained):
    grid = {"model": ["mnb", "cnb"], "tracking.save_all": [True]}
    first, again = sweep(grid), sweep(grid)
    assert first.run.id == again.run.id and len(runs("trial")) == 3
    assert all(textclf.load(run.info.run_id).classes for run in runs("trial"))
    assert sweep(grid | {"tracking.resume": [False]}).run.id != first.run.id


@pytest.mark.slow
def test_a_search_is_seeded_prunes_and_goes_on_under_a_larger_budget(trained):
    search = {"sweep": ["search"], "sweep.trials": [24]}
    sweep(search | {"executor.workers": [1]})
    sweep(search | {"sweep.trials": [12], "tracking.resume": [False]})
    sweep(search)
    whole, resumed = runs("sweep")
    assert scores(whole) == scores(resumed) and 20 < len(children(resumed)) <= 24
    assert runs("pruned") and not any("cv/accuracy" in run.data.metrics for run in runs("pruned"))
    assert sweep(search | {"sweep.trials": [2]}).run.id not in (
        whole.info.run_id,
        resumed.info.run_id,
    )
    assert whole.data.metrics["cv/accuracy"] > outcome().metrics["cv/accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL", "SIGKILL to both processes"])
def test_an_interrupted_sweep_resumes(trained, gated, here, name):
    process = start(*gated.sweep_of(20))
    wait_until(lambda: count("status = 'FINISHED'") > 2)
    helpers = (driver := psutil.Process(process.pid)).children()
    if "both" in name:
        driver.suspend()  # so that neither sees the other die
        for helper in helpers:
            helper.kill()
    process.send_signal(getattr(signal, name.split()[0]))
    assert "Traceback" not in process.communicate()[0] and process.returncode
    psutil.wait_procs(helpers, 30)
    assert (count("status = 'RUNNING'") > 0) == ("both" in name)
    before = {run.info.run_id for run in runs("trial") if run.info.status == "FINISHED"}
    gated.open_gate()
    assert "Resuming" in here(*gated.sweep_of(20))
    (parent,) = runs("sweep")
    assert len(children(parent)) == 20 and before < {run.info.run_id for run in runs()}
    assert {run.info.status for run in runs()} == {"FINISHED"}
    assert textclf.load(parent.info.run_id).classes


@pytest.mark.slow
def test_hydras_joblib_launcher(trained, here):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    joblib = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "tracking.save_all=true"
    finish("train", "-m", *joblib, "model.C=1,10,100")
    here("train", "-m", "model.C=1,10,100", "tracking.resume=false")
    launched, local = runs("sweep")
    assert scores(launched) == scores(local) and len(scores(local)) == 3
    assert all(textclf.load(run.info.run_id).classes for run in children(launched))
    assert launched.data.tags["textclf.owner"] not in {
        run.data.tags["textclf.owner"] for run in children(launched)
    }


@pytest.mark.slow
def test_dask_gives_the_local_results_though_a_worker_is_killed(trained, gated, here):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    port, common = (
        free_port(0),
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def launch(module, *arguments):
            (folder := Path(f"node-{len(list(Path().iterdir()))}")).mkdir()
            command = [sys.executable, "-m", f"distributed.cli.{module}", *arguments, *common]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        launch("dask_scheduler", "--port", str(port))
        workers = [
            launch("dask_worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)
        ]
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        process = start(*gated.sweep_of(20), "executor=dask", f"executor.address={address}")
        wait_until(lambda: count("status = 'FINISHED'") > 2)
        workers[0].kill()
        gated.open_gate()
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
    here(*gated.sweep_of(20), "tracking.resume=false")
    here(*gated.sweep_of(20), "tracking.resume=false", "executor=dask")
    remote, local, own_cluster = runs("sweep")
    assert scores(remote) == scores(local) == scores(own_cluster) and len(scores(local)) == 20


def test_a_sweeps_own_score_allows_for_the_choice(trained):
    finished = sweep({"model": ["svm"], "model.C": [0.3, 0.5, 1, 2, 4]})
    (board,), logged = finished.boards, finished.run.metrics
    best = max(run.data.metrics["cv/accuracy"] for run in children(runs("sweep")[0]))
    assert board.best.score("accuracy") == best
    assert 0 < logged["sweep/optimism"] == pytest.approx(best - logged["cv/accuracy"])
    assert logged["sweep/margin"] > board.standings[0].margin


def test_a_sweep_over_seeds_gives_one_board_of_means(trained, command):
    (board,) = sweep({"seed": [2, 1, 3], "model": ["mnb", "svm"], "output": ["best"]}).boards
    alone = [outcome(model="svm", seed=seed).metrics["cv/accuracy"] for seed in (1, 2, 3)]
    assert len(board.standings) == 2 and board.best.run_id == board.best.by_seed[0].run_id
    row = json.loads(command("compare", "--format", "json")[1])[0]
    assert (row["cv_score"], row["seed_std"]) == pytest.approx(
        (np.mean(alone), np.std(alone, ddof=1))
    )
    assert textclf.load("best").classes


def test_compare_refuses_a_named_run_that_it_cannot_rank(trained, command):
    ours, client = runs()[0].info, history().client
    foreign = client.create_run(ours.experiment_id).info.run_id
    client.log_metric(foreign, "cv/accuracy", 0.99)
    client.set_terminated(foreign)
    code, _, error = command("compare", ours.run_id, foreign)
    assert code == 1 and f"{foreign} was not logged by textclf" in error
    unscored = textclf.train(cv__folds=0).run_id
    assert "cannot be ranked" in command("compare", ours.run_id, unscored)[2]


USERS_MODEL = """
from dataclasses import dataclass, replace
from textclf.models.naive_bayes import Complement, Multinomial

@dataclass(frozen=True)
class Mine(Multinomial):
    def fit(self, train, context):
        from helper import FACTOR
        return Multinomial(self.alpha * FACTOR).fit(train, context)
"""


@pytest.mark.slow
def test_a_sweep_runs_again_when_the_users_code_changes(trained, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("mine.py").write_text(USERS_MODEL)
    arguments = "sweep", "model=mnb", "model._target_=mine.Mine,mine.Complement"
    outputs = []
    for factor in 1, 1, 0.1:
        Path("helper.py").write_text(f"FACTOR = {factor}")
        outputs.append(finish(*arguments))
    assert ["Resuming" in output for output in outputs] == [False, True, False]
    before, after = map(scores, runs("sweep"))
    assert len(before) == 2 and sum(before[name] == after[name] for name in before) == 1


def test_autos_portfolio_is_part_of_a_trials_key():
    keys = {
        trial(model="auto", **settings).key
        for settings in ({}, {"portfolio_tol": 0.1}, {"portfolio.cnb_words.model": "mnb"})
    }
    assert len(keys) == 3

import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import textclf
from tests.helpers import ROOT, artifacts, finish, history, read_csv, runs, tickets, write_csv


def test_the_main_job_logs_everything(trained):
    (run,) = runs()
    params, metrics, tags = run.data.params, run.data.metrics, run.data.tags
    assert run.info.status == "FINISHED"
    assert (params["model"], params["model.C"], params["optimizer"], params["solver"]) == (
        "logreg",
        "1.0",
        "auto",
        "dual_cd",
    )
    scores = {
        f"cv/{name}{end}"
        for name in ("accuracy", "auroc", "f1_macro", "log_loss", "ece")
        for end in ("", "_std")
    }
    costs = {
        "time/total",
        "time/vectorize",
        "time/fit",
        "time/predict",
        "iterations",
        "n_features",
        "peak_memory_mb",
    }
    assert scores | costs <= set(metrics)
    assert {
        "stop_reason",
        "data_digest",
        "folds_digest",
        "version.textclf",
        "version.numba",
    } <= set(tags)
    assert run.inputs.dataset_inputs[0].dataset.digest == tags["data_digest"]
    curves = history().curves(
        run.info.run_id, ["train/loss", "train/grad_norm", "val/loss", "val/accuracy"]
    )
    assert all(len(curve) > 3 for curve in curves.values())
    files = {path.name for path in artifacts(run).rglob("*")}
    assert {
        "config.yaml",
        "command.txt",
        "per_class.csv",
        "report.html",
        "convergence.svg",
        "roc.svg",
        "confusion.svg",
    } <= files
    rows = pd.read_parquet(artifacts(run) / "out_of_fold.parquet")
    assert [tickets()[1][number - 2] for number in rows["row"]] == rows["label"].tolist()
    by_fold = [accuracy_score(own["label"], own["prediction"]) for _, own in rows.groupby("fold")]
    assert sum(by_fold) / 5 == pytest.approx(metrics["cv/accuracy"])


@pytest.mark.slow
def test_the_logged_command_and_the_logged_config_both_rerun_it(trained, here):
    output = here("train", "model=mnb", "model.alpha=0.25", "vectorizer.stop_words=[the,my]")
    assert "model-written" in output and output.splitlines()[-1].endswith("textclf ui")
    folder = artifacts(runs()[-1])
    here(*shlex.split((folder / "command.txt").read_text())[1:])
    here("train", "--config-path", folder, "--config-name", "config")
    first, *others = runs()[1:]
    assert [(run.data.params, run.data.metrics["cv/log_loss"]) for run in others] == [
        (first.data.params, first.data.metrics["cv/log_loss"])
    ] * 2


def test_awkward_labels_a_test_set_and_a_fit_that_did_not_converge(trained, here):
    names = dict(
        zip(
            sorted(set(tickets()[1])),
            ["C++", "R&D", "हिन्दी", "=1+1", "$a_b$ <i>", "a, (b)"],
            strict=True,
        )
    )
    rows = [(text, names[label]) for text, label in zip(*tickets(), strict=True)]
    paths = (
        write_csv("é (1).csv", [("text", "label"), ("", "C++"), *rows[100:]]),
        write_csv("t.csv", [("text", "label"), *rows[:110]]),
    )
    output = here(
        "train",
        "dataset=file",
        f"dataset.path={paths[0]}",
        f"dataset.test_path={paths[1]}",
        "optimizer=lbfgs",
        "optimizer.max_iter=2",
    )
    assert (
        "did not converge" in output
        and "501 rows read = 500 used + 1 dropped" in output
        and "10 test rows" in output
    )
    run = runs()[-1]
    assert (run.data.tags["converged"], run.data.tags["stop_reason"]) == ("false", "max_iter")
    assert {"test/accuracy", "test/auroc_std"} <= set(run.data.metrics)
    assert {row["class"] for row in read_csv(artifacts(run) / "per_class.csv")} == {
        *names.values(),
        "'=1+1",
    } - {"=1+1"}
    assert read_csv(artifacts(run) / "dropped_rows.csv") == [
        {"part": "train", "row": "2", "reason": "with no text"}
    ]


@pytest.mark.slow
def test_hydras_flags_answer_and_a_mistake_is_one_line():
    script = [sys.executable, ROOT / "train.py"]
    assert "model: auto, bnb" in subprocess.check_output([*script, "--help"], text=True)
    shown = subprocess.check_output(
        [*script, "model=mnb", "--cfg", "job", "model.alpha=0.5"], text=True
    )
    assert "alpha: 0.5" in shown and "vectorizer:" in shown and "optimizer:" not in shown
    assert (
        finish("train", "model.C=-1", code=1)
        == "Error: model.C must be a number of at least 1e-12 and at most 1e+12, not -1.\n"
    )
    assert not list(Path().iterdir())


def test_a_diverged_run_is_marked_failed(trained):
    with pytest.raises(textclf.TextclfError, match=r"optimizer\.lr=1e\+06"):
        textclf.train(optimizer="gd", optimizer__lr=1e6)
    run = runs()[-1]
    assert (run.info.status, run.data.tags["stop_reason"]) == ("FAILED", "diverged")
    assert {name.partition("/")[0] for name in run.data.metrics} == {"train", "val"}


def test_telemetry_is_off_unless_the_user_turns_it_on(monkeypatch):
    program = [
        sys.executable,
        "-c",
        "import textclf, os; print(os.environ['MLFLOW_DISABLE_TELEMETRY'])",
    ]
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")  # MLflow is not imported here
    assert subprocess.check_output(program, text=True) == "false\n"
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    assert subprocess.check_output(program, text=True) == "true\n"


def test_a_server_that_is_down_is_found_before_training(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}"
        )
        output = finish("train", code=1)
    assert "does not answer" in output and "Data:" not in output and "secret" not in output

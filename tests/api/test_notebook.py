"""Sweeps, comparisons, evaluations and audits from Python, and runs among a program's own."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score

import textclf
from tests.helpers import SAMPLE, history, runs, tagged_tickets

pytestmark = pytest.mark.slow
COLUMNS = {"text": "body", "label": "queue"}


@pytest.fixture
def frame():
    table = pd.read_csv(SAMPLE)
    return table.set_index(pd.Index([f"t{n}" for n in range(600)][::-1], name="ticket"))


def test_a_sweep_gives_frames_under_the_callers_index(trained, frame):
    frame.loc["t590", "queue"] = None
    settings = {"dataset": frame, **COLUMNS, "model": ["mnb", "svm"], "model__C": [0.1, 1]}
    result = textclf.sweep(**settings)
    board, predicted = result.leaderboard, result.out_of_fold
    assert len(board) == 3 and board.cv_score.is_monotonic_decreasing
    kept = frame.drop("t590")
    assert predicted.index.equals(kept.index) and predicted.label.equals(kept.queue.rename("label"))
    assert predicted.text.tolist() == kept.body.tolist()
    assert accuracy_score(predicted.label, predicted.prediction) == pytest.approx(board.cv_score[0])
    assert textclf.compare(result).run_id.tolist() == board.run_id.tolist()
    by_sql, by_client = textclf.compare()[1:].reset_index(drop=True), textclf.compare(result)
    pd.testing.assert_frame_equal(by_sql[by_client.columns], by_client, check_dtype=False)
    assert textclf.sweep(**settings).out_of_fold.equals(predicted)  # resumed


def test_a_folder_of_configs_gives_experiments(trained):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/weak.yaml").write_text("# @package _global_\nmodel: {C: 0.25}")
    assert textclf.train({"+experiment": "weak"}, config_dir="mine").params["model.C"] == "0.25"


def test_users_text_stays_text_in_a_notebook_and_in_mlflow(trained, frame):
    frame["queue"] = frame.queue.replace("sales", "<b>[x](y)")
    result = textclf.train(dataset=frame, **COLUMNS, model="majority", vectorizer="count")
    evaluation = textclf.evaluate(result, frame)
    assert "&lt;b&gt;" in evaluation._repr_html_() and "<b>" not in evaluation._repr_html_()
    assert "<table" in result._repr_html_()
    assert "<b>" not in runs()[-1].data.tags["mlflow.note.content"]


def test_another_tools_predictions_meet_the_same_paired_test(trained, frame, command):
    result = textclf.train(dataset=frame[:400], **COLUMNS)
    held = frame[400:]
    ours = result.model.predict(held.body.tolist())
    assert textclf.evaluate(result, held, against=ours).difference == 0
    theirs = np.where(np.arange(200) % 20, held.queue.str.upper(), "sales")
    evaluation = textclf.evaluate(result, held, against=theirs)
    expected = f1_score(held.queue, np.char.lower(theirs.astype(str)), average="macro")
    assert evaluation.scores.baseline["f1_macro"] == pytest.approx(expected)
    assert evaluation.verdict == "worse" and np.isnan(evaluation.scores.baseline["log_loss"])

    held.to_csv("held.csv")
    answers = pd.DataFrame({"row": range(2, 202), "label": held.queue, "prediction": theirs})
    gate = "evaluate", result.run_id, "held.csv", "--against", "llm.csv", "--fail-if", "worse"
    answers[::-1].to_csv("llm.csv", index=False)
    assert command(*gate)[0] == 3
    for broken, message in (
        (answers[::-1].drop(columns="row"), "Keep the rows' order"),
        (answers[1:], "no prediction for row 2"),
        (answers[1:][["prediction"]], "199 predictions for 200"),
        (answers.drop(columns="prediction"), "prediction"),
    ):
        broken.to_csv("llm.csv", index=False)
        code, _, error = command(*gate)
        assert code == 1 and message in error


@pytest.mark.parametrize("metric", ["accuracy", "f1_macro"])
@pytest.mark.parametrize("data", ["sample", tagged_tickets()], ids=["one label", "several"])
def test_a_runs_own_predictions_tie_with_it_exactly(trained, data, metric):
    result = textclf.train(dataset=data, model="svm")
    board = textclf.compare(
        result, predictions={"copy": result.out_of_fold.prediction}, metric=metric
    ).set_index("model")
    assert board.cv_score["copy"] == pytest.approx(result.metrics[f"cv/{metric}"])
    assert board.tied_with_best.all() and board.cheapest_tie["svm"]


def test_an_audit_gives_its_tables(frame):
    frame.loc["t599", "queue"] = "technical" if frame.queue["t599"] != "technical" else "sales"
    audit = textclf.audit(pd.concat([frame, frame[1:2]]), **COLUMNS)
    assert "1" in audit.tables["suspects"].row.tolist()
    assert "2 601" in audit.tables["duplicates"].rows.tolist()
    audit.save("audit.html")
    assert Path("audit-suspects.csv").exists()


def test_a_run_takes_a_name_a_note_and_tags(trained, command):
    settings = "tracking.name=base, 1.10", "tracking.note=**why**", "+tracking.tags.version=1.10"
    assert command("train", "model=mnb", *settings)[0] == 0
    run = runs()[-1]
    assert (run.info.run_name, run.data.tags["version"]) == ("base, 1.10", "1.10")
    assert run.data.tags["mlflow.note.content"].startswith("**why**\n\naccuracy: 0.")
    for bad in "+tracking.tags.metric=x", "+tracking.tags.a&b=x":
        assert command("train", bad)[0] == 1


def test_names_tell_runs_and_models_apart(trained):
    for folder in "a", "b":
        Path(folder).mkdir()
        pd.read_csv(SAMPLE).to_csv(f"{folder}/train.csv")
        result = textclf.train(
            dataset=f"{folder}/train.csv", **COLUMNS, model="mnb", model__alpha=2
        )
    names = [run.info.run_name for run in runs()[-2:]]
    assert names == ["mnb alpha=2 on a/train.csv (queue)", "mnb alpha=2 on b/train.csv (queue)"]
    client = history().client
    model = client.get_logged_model(client.get_run(result.run_id).outputs.model_outputs[0].model_id)
    assert (
        model.name == "mnb alpha=2 on b_train_csv (queue)" and model.params["model.alpha"] == "2.0"
    )
    assert {m.key: m.value for m in model.metrics}["cv/accuracy"] == result.metrics["cv/accuracy"]
    assert len(client.get_metric_history(result.run_id, "cv/accuracy")) == 1


def test_a_mistake_leaves_no_new_store(command):
    for mistake in ["dataset=file", "dataset.path=missing.csv"], ["metric=f1_micro"]:
        assert command("train", *mistake)[0] == 1 and not Path("mlruns").exists()
    assert "dataset=file" in command("train", "dataset.weight=w")[2]


def test_a_resumed_sweep_shows_the_time_worked(trained):
    first = textclf.sweep(model=["mnb", "cnb"])
    with closing(sqlite3.connect("mlruns/mlflow.db")) as store, store:
        store.execute("UPDATE runs SET start_time = start_time - 600000")
    again = textclf.sweep(model=["mnb", "cnb"])
    info = runs("sweep")[-1].info
    assert first.metrics["time/total"] < again.metrics["time/total"] < 300
    assert (info.end_time - info.start_time) / 1000 == pytest.approx(
        again.metrics["time/total"], abs=0.01
    )


AMONG_OTHERS = """
import os, mlflow, textclf
os.environ["MLFLOW_EXPERIMENT_NAME"] = "from the variable"
assert len(textclf.compare("from the variable", textclf.train(model="mnb"))) == 1
del os.environ["MLFLOW_EXPERIMENT_NAME"]
experiment = mlflow.set_experiment("theirs").experiment_id
assert mlflow.get_run(textclf.train(model="mnb").run_id).info.experiment_id == experiment
with mlflow.start_run() as theirs:
    result = textclf.train(model="cnb")
    assert mlflow.active_run().info.run_id == theirs.info.run_id
assert mlflow.get_parent_run(result.run_id).info.run_id == theirs.info.run_id
version = mlflow.register_model(f"runs:/{result.run_id}/model", "router").version
mlflow.MlflowClient().set_registered_model_alias("router", "live", version)
assert textclf.load("models:/router@live").predict(["where is my parcel"]) == ["shipping"]
"""


def test_runs_follow_mlflows_experiment_and_active_run():
    subprocess.run([sys.executable, "-c", AMONG_OTHERS], check=True)


def test_a_notebook_shows_progress_and_html(trained):
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel()
    messages = []
    try:
        client.execute_interactive(
            "import textclf; textclf.train(model='mnb')", output_hook=messages.append, timeout=200
        )
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    shown = [message["content"].get("data", {}).get("text/html", "") for message in messages]
    shown = [html for html in shown if html]
    assert '<progress value="6.0" max="6">' in shown[-2] and "<table" in shown[-1]

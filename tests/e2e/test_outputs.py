"""What the commands write is never lost, leaked or misread."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import textclf
from tests.helpers import (
    corpus,
    finish,
    outcome,
    read_csv,
    runs,
    start,
    tickets,
    wait_until,
    write_csv,
)
from textclf.base import cache
from textclf.base.cells import csv_safe, from_csv_safe
from textclf.base.errors import ModelError
from textclf.base.files import locked, published, scratch_folder
from textclf.inference import estimators
from textclf.tracking.location import shown_uri, without_secrets

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


class Mine(RidgeClassifier):
    pass


sys.modules["users_module"], Mine.__module__ = sys.modules[__name__], "users_module"


def test_a_closed_pipe_loses_neither_the_model_nor_the_run(trained):
    process = start("train", "model=mnb", "output=wanted")
    process.stdout.close()
    assert process.wait() == 0
    assert textclf.load("wanted").classes and runs()[-1].data.params["model"] == "mnb"


def test_a_model_that_could_not_load_is_refused_before_training(trained):
    before = textclf.load("model").predict_proba(["refund"])
    settings = {"model": "sklearn", "model._target_": "users_module.Mine"}
    with pytest.raises(ModelError, match=r"users_module\.Mine.*Leave out output"):
        textclf.train(settings, output="model")
    assert len(runs()) == 1 and (textclf.load("model").predict_proba(["refund"]) == before).all()
    result = textclf.train(settings)
    assert "No model is logged" in result.summary and result.metrics["cv/accuracy"] > 0.8
    with pytest.raises(ModelError):
        result.model.save("model")
    assert (textclf.load("model").predict_proba(["refund"]) == before).all()


def test_a_saved_estimator_may_name_only_what_computes():
    import numpy as np
    import skops.io
    from sklearn.datasets import load_files

    for function in np.load, load_files:
        packed = skops.io.dumps(make_pipeline(FunctionTransformer(function), RidgeClassifier()))
        with pytest.raises(ModelError, match="runs no code"):
            estimators.loads(packed)


@pytest.mark.parametrize(
    "name",
    [
        "ensemble.RandomForestClassifier",
        "calibration.CalibratedClassifierCV",
        "linear_model.SGDClassifier",
    ],
)
def test_scikit_learns_own_estimators_still_load(name):
    rows = tuple(column[:120] for column in tickets())
    model = outcome(
        dataset=rows, model="sklearn", cv__folds=0, **{"model._target_": f"sklearn.{name}"}
    ).predictor
    model.save("saved")
    assert textclf.load("saved").predict(rows[0]) == model.predict(rows[0])


def test_telemetry_is_off_unless_the_user_has_chosen():
    names = "MLFLOW_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"
    program = f"import os, textclf; print(*map(os.environ.get, {names}))"
    unset = {key: value for key, value in os.environ.items() if key not in names}
    for chosen, expected in ({}, "true 1 1"), ({names[1]: "0"}, "true 0 1"):
        output = subprocess.check_output(
            [sys.executable, "-c", program], env=unset | chosen, text=True
        )
        assert output.strip() == expected


@pytest.mark.parametrize("password", ["sEc@rEt", "sEc/rEt", "sEc#r@Et", "sEc%40rEt", "sEc rEt"])
def test_no_part_of_a_password_is_shown(password):
    uri = f"postgresql://user:{password}@host:5432/db"
    message = f'{uri} failed: no host "{password.partition("@")[2]}@host"'
    shown = without_secrets(message, uri) + shown_uri(uri)
    assert "sEc" not in shown and "Et" not in shown and "postgresql://host:5432/db" in shown


@posix
def test_an_output_keeps_its_permissions_and_is_written_through_a_link_or_a_pipe(trained, command):
    Path("in.txt").write_text("where is my parcel")
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    command("predict", "model", "in.txt", "-o", "link.csv")
    assert Path("link.csv").is_symlink() and Path("private.csv").stat().st_mode & 0o777 == 0o600
    assert read_csv("private.csv")[0]["prediction"] == "shipping"
    os.mkfifo("pipe.csv")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(read_csv, "pipe.csv")
        command("predict", "model", "in.txt", "-o", "pipe.csv")
    assert received.result()[0]["prediction"] == "shipping" and Path("pipe.csv").is_fifo()


def test_a_workbook_is_never_cut_and_takes_a_lone_surrogate(trained, command):
    Path("in.txt").write_text("refund " + "📦" * 17_000, "utf-8")
    code, _, error = command("predict", "model", "in.txt", "-o", "out.xlsx")
    assert code == 1 and "Excel's limit" in error and not Path("out.xlsx").exists()
    Path("in.jsonl").write_text(json.dumps({"text": "refund \ud83d", "\ud83d": ["\ud83d"]}))
    for suffix in "csv", "parquet", "jsonl", "xlsx":
        assert command("predict", "model", "in.jsonl", "-o", f"out.{suffix}")[0] == 0
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == "refund ?"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("kind", ["xlsx", "csv", "parquet"])
def test_a_full_disk_is_one_message(trained, kind):
    Path("in.txt").write_text("where is my parcel")
    output = finish("predict", "model", "in.txt", "-o", "/dev/full", "--to", kind, code=1)
    (message,) = (line for line in output.splitlines() if not line.startswith("Compiling"))
    assert "No space left" in message


@posix
def test_escape_sequences_reach_a_pipe_and_not_a_terminal(trained):
    import pty

    Path("in.txt").write_text("refund \x1b]0;title\x07 \x9b2J", "utf-8")
    assert "\x1b]0;title\x07" in finish("predict", "model", "in.txt")
    reader, terminal = pty.openpty()
    start("predict", "model", "in.txt", stdout=terminal).wait()
    assert r"refund \x1b]0;title\x07 \x9b2J" in os.read(reader, 10_000).decode()


@posix
def test_what_a_killed_command_leaves_is_removed_by_the_next(trained, monkeypatch):
    (temporary := Path("temporary").resolve()).mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    Path("in.txt").write_text("where is my parcel")

    def leftovers():
        return [*Path().glob(".*.partial"), *temporary.iterdir()]

    with start("predict", "model", "-o", "out.xlsx", stdin=subprocess.PIPE) as process:
        wait_until(lambda: len(leftovers()) == 2)
        finish("predict", "model", "in.txt", "-o", "other.xlsx")
        assert len(leftovers()) == 2
        process.send_signal(signal.SIGKILL)
    finish("predict", "model", "in.txt", "-o", "other.xlsx")
    assert not leftovers()


@given(st.text("'=-+@ 1a\t", max_size=5))
def test_the_apostrophe_is_undone_exactly(cell):
    assert from_csv_safe(csv_safe(cell)) == cell


def test_our_own_output_reads_back_as_it_was_meant(command):
    texts, queues = tickets()
    labels = ["-ve" if queue == "billing" else "+ve" for queue in queues]
    outcome(dataset=(texts, labels), model="svm").predictor.save("model")
    write_csv("in.csv", [("text",), *([f"- {text}"] for text in texts)])
    for name in "out.csv", "out.tsv", "out.xlsx":
        command("predict", "model", "in.csv", "-o", name)
        loaded = corpus(dataset=name, label="prediction")
        assert loaded.classes == ("+ve", "-ve") and loaded.texts[0] == f"- {texts[0]}"


@pytest.mark.parametrize("columns", [{"text": "body", "label": "queue"}, {"text": 1, "label": 0}])
def test_a_column_named_text_stands_in_for_the_training_columns(command, columns):
    header = [("queue", "body")] if columns["text"] == "body" else []
    rows = [*header, *zip(*tickets()[::-1], strict=True)]
    outcome(dataset=write_csv("train.csv", rows), **columns).predictor.save("model")
    write_csv("in.csv", [("text", "id"), ("where is my parcel", 1)])
    assert command("predict", "model", "in.csv", "-o", "out.csv")[0] == 0
    assert [row["prediction"] for row in read_csv("out.csv")] == ["shipping"]
    assert textclf.load("model").predict(pd.read_csv("in.csv")[["text", "id"]]) == ["shipping"]


def test_a_full_temporary_folder_is_not_used(monkeypatch, tmp_path):
    (full := tmp_path / "full").mkdir()
    usage = shutil.disk_usage
    monkeypatch.setattr(tempfile, "tempdir", str(full))
    monkeypatch.setattr(
        shutil,
        "disk_usage",
        lambda path: usage(path)._replace(free=0) if path == full else usage(path),
    )
    with scratch_folder() as scratch:
        assert scratch.parent == Path.cwd()


def test_a_full_output_disk_is_named_and_mlflow_still_has_the_model(trained, command, monkeypatch):
    copy = shutil.copyfile

    def until_full(source, target, **options):
        return copy(source, "/dev/full" if "elsewhere" in str(target) else target, **options)

    monkeypatch.setattr(shutil, "copyfile", until_full)
    with pytest.raises(textclf.TextclfError, match="saved in elsewhere: No space left") as failure:
        textclf.train(model="mnb", output="elsewhere")
    _, *export = str(failure.value).split("`")[1].split()
    assert command(*export)[0] == 0 and textclf.load("FOLDER").about["model"] == "mnb"
    assert runs()[-1].info.status == "FINISHED"


def test_a_file_is_not_locked_while_it_is_written():
    with published(Path("file")) as scratch, locked(scratch) as is_free:
        assert is_free


def test_only_its_owner_can_read_the_cache():
    cache.write_entry("key", {"values": np.arange(3)})
    for folder in cache.cache_folder(), cache.derived_folder():
        assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("uri", ["databricks://profile", "sqlite:///other.db"])
def test_any_store_that_cannot_take_the_run_is_refused_before_the_work(uri, monkeypatch):
    from mlflow import MlflowClient

    def unsupported(*arguments, **options):
        raise NotImplementedError

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setattr(MlflowClient, "search_logged_models", unsupported)
    monkeypatch.delattr("textclf.driver.main._load_data")
    with pytest.raises(textclf.TextclfError, match=r"/Shared/textclf|no logged-model API"):
        textclf.train()

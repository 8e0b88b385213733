import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pytest

import textclf
from tests.helpers import ROOT, artifacts, finish, history, runs, start, wait_until
from textclf.base import cache
from textclf.tracking import server, store
from textclf.tracking.location import sqlite_uri

SIGNALS = ["SIGINT", "SIGTERM", "SIGKILL"]


def test_a_moved_folder_with_an_awkward_name_keeps_its_runs(trained, monkeypatch):
    moved = trained / "été 100% #1 (copy)"
    moved.mkdir()
    shutil.move("mlruns", moved)
    monkeypatch.chdir(moved)
    textclf.train(model="mnb")
    assert not (trained / "mlruns").exists() and len(runs()) == 2
    for run in runs():
        assert (artifacts(run) / "report.html").is_relative_to(moved) and (
            artifacts(run) / "report.html"
        ).exists()
        assert textclf.load(run.info.run_id).classes


def test_a_deleted_experiment_frees_its_name_and_stays_restorable(trained):
    old = runs()[0]
    history().client.delete_experiment(old.info.experiment_id)
    assert [run.info.run_id for run in [*runs()]] == [] and textclf.train(
        model="mnb"
    ).run_id == runs()[0].info.run_id
    assert history().client.get_run(old.info.run_id).info.lifecycle_stage == "deleted"


def disk_full(*arguments, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_store_loses_neither_scores_nor_model(trained, monkeypatch):
    monkeypatch.setattr(store, "write_artifacts", disk_full)
    with pytest.raises(textclf.TextclfError, match=r"No space left.*kept in textclf-rescued"):
        textclf.train(output="wanted")
    (folder,) = Path().glob("textclf-rescued-*")
    assert json.loads((folder / "runs.json").read_text())[0]["metrics"]["cv/accuracy"] > 0.8
    assert textclf.load(folder / "model").classes == textclf.load("wanted").classes
    assert runs()[-1].info.status == "FAILED"


def test_a_full_disk_spoils_neither_a_saved_model_nor_a_run_that_caches(trained, monkeypatch):
    model, before = textclf.load("model"), sorted(Path().iterdir())
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        model.save("model")
    assert textclf.load("model").classes and sorted(Path().iterdir()) == before
    assert cache.cached("key", lambda: {"a": np.ones(1)})["a"] == 1 and not list(
        cache.derived_folder().iterdir()
    )


def test_an_unusable_store_or_output_is_found_before_training():
    Path("mlruns").write_text("a file")
    assert "Data:" not in finish("train", code=1)
    assert "not just a textclf model" in finish("train", "output=mlruns", code=1)


@pytest.mark.slow
def test_four_processes_on_a_new_store_and_an_empty_cache(data):
    processes = [
        start("train", "dataset=newsgroups4", "model=mnb", f"model.alpha={n + 1}") for n in range(4)
    ]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    assert [run.info.status for run in runs()] == ["FINISHED"] * 4


@pytest.mark.slow
def test_signals_at_random_moments_of_a_whole_run(data, here):
    """The moments span creating the store, writing the cache, logging, and saving the model."""
    arguments, random = ["train", "dataset=newsgroups4", "output=model"], np.random.default_rng(0)
    began = time.monotonic()
    finish(*arguments)
    duration, finished = time.monotonic() - began, set()
    shutil.rmtree("mlruns")
    for moment, name in zip(np.sort(random.uniform(0.15, 1, 6)) * duration, cycle(SIGNALS)):
        shutil.rmtree(cache.cache_folder(), ignore_errors=True)
        process = start(*arguments)
        time.sleep(moment)
        for own in psutil.Process(process.pid).children() if name == "SIGKILL" else ():
            with suppress(psutil.NoSuchProcess):
                own.kill()
        process.send_signal(getattr(signal, name))
        output = process.communicate()[0]
        assert "Traceback" not in output, output
        finished |= {
            line.split()[2] for line in output.splitlines() if line.startswith("Logged run")
        }
        assert textclf.load("model").classes
    here(*arguments)
    statuses = {run.info.run_id: run.info.status for run in runs()}
    assert set(statuses.values()) <= {"FINISHED", "KILLED"} and all(
        statuses[run] == "FINISHED" for run in finished
    )
    assert all(
        textclf.load(run).classes for run, status in statuses.items() if status == "FINISHED"
    )


SWALLOWED = """
import signal, time
from textclf.cli import main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def in_a_finaliser(arguments):
    Finalised()
    for _ in range(600):
        time.sleep(0.05)

def turned_into_an_error(arguments):
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        raise AttributeError

main.run = {}
main.main()
"""


@pytest.mark.parametrize("where", ["in_a_finaliser", "turned_into_an_error"])
def test_a_signal_that_a_library_swallows_still_interrupts(where):
    ended = subprocess.run(
        [sys.executable, "-c", SWALLOWED.format(where)], capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (130, "Interrupted.\n")


WRITER = """
import sys, numpy, textclf
from textclf.base import cache
model = textclf.load("model")
print(flush=True)
while True:
    model.save("model")
    cache.write_entry("entry", {"a": numpy.arange(10**5)})
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", SIGNALS)
def test_signals_in_the_middle_of_saving_and_caching(trained, name):
    for delay in np.random.default_rng(0).uniform(0.05, 0.1, 4):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.send_signal(getattr(signal, name))
        assert textclf.load("model").classes
        entry = cache.read_entry("entry")
        assert entry is None or np.array_equal(entry["a"], np.arange(10**5))


@pytest.mark.slow
def test_a_tracking_server_works_and_its_death_loses_nothing(monkeypatch, gated, here):
    port = server.free_port(0)
    Path("email.py").write_text(
        "raise SystemExit('a file of the user, which the server must not run')"
    )
    with server.serving(sqlite_uri(Path("remote.db").resolve()), port):
        Path("email.py").unlink()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert (
            f"http://127.0.0.1:{port}/#/experiments/" in here("train", "model=mnb").splitlines()[-1]
        )
        assert textclf.load(runs()[0].info.run_id).classes and "viewStateShareKey" in here("ui")
        process = start(*gated.sweep_of(20))
        wait_until(lambda: len(runs()) > 3)
    gated.open_gate()
    output = process.communicate(timeout=120)[0]
    assert (
        process.returncode == 1
        and "kept in textclf-rescued" in output
        and "Traceback" not in output
    ), output
    (folder,) = Path().glob("textclf-rescued-*")
    assert (
        sum("model.C" in run["params"] for run in json.loads((folder / "runs.json").read_text()))
        == 20
    )
    assert textclf.load(folder / "model").classes


@pytest.mark.slow
def test_an_install_and_a_home_that_cannot_be_written(trained, monkeypatch):
    """Files stand where each cache folder would go, which stops even the superuser."""
    for name in "textclf", "conf":
        shutil.copytree(
            ROOT / name, trained / "install" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for folder in [path for path in (trained / "install").rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (trained / "blocked").touch()
    for name in "HOME", "XDG_CACHE_HOME", "TEXTCLF_CACHE":
        monkeypatch.setenv(name, str(trained / "blocked" / "below"))
    monkeypatch.setenv("PYTHONPATH", str(trained / "install"))
    output = finish("train", "model=mnb")
    assert "Compiling" in output and "Logged run" in output

"""Every suite, in this process, on tickets that are laid out as the public data sets are."""

import csv
import io
import math
import os
import re
import runpy
import shutil
import sys
import tarfile
import time
import zipfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import joblib
import pandas as pd
import psutil
import pytest
import yaml

from benchmarks import (
    accuracy,
    corpora,
    encoders,
    fresh_rows,
    harness,
    interfaces,
    jobs,
    labels,
    options,
    stages,
    tables,
)
from benchmarks.__main__ import SUITES, main
from tests.features.encoder_samples import write_encoder
from tests.helpers import tickets, write_csv
from textclf.cli.main import run
from textclf.config import studies
from textclf.config.building import Builder
from textclf.config.composer import Composer
from textclf.config.overrides import parse
from textclf.config.planning import make_plan
from textclf.features.encoders import defaults
from textclf.reporting.render import html
from textclf.tracking.store import Store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("benchmarks")]  # they share kernels
TRAIN, TEST = slice(240), slice(540, None)
BOTH_SCORES = r"accuracy ([\d.]+)%, ([\d.]+)%"
ANY_TIME = r"\| ([\d.e-]+) s \|", 0, math.inf
# A suite's number of rows; a pattern for figures in them, and the bounds of those.
# The commonest of the tickets' six classes has 20% of the rows.
EXPECTED = {
    "jobs": (1, BOTH_SCORES, 45, 65),
    "sweeps": (2, BOTH_SCORES, 70, 90),
    "options": (2, r"accuracy ([\d.]+)%", 35, 75),
    "studies": (1, *ANY_TIME),
    "interfaces": (2, *ANY_TIME),
    "commands": (5, *ANY_TIME),
    "vectorizers": (3, r"([\d,]+) entries, ([\d,]+)", 1000, 25_000),
    "selectors": (5, *ANY_TIME),
    "models": (6, r"accuracy ([\d.]+)%, \1%", 40, 90),  # the same as the peer's
    "peer_solvers": (1, r"([\d.]+)%", 40, 70),
    "solvers": (3, r"(\S+); tol", -1e-3, 1e-3),
    "stochastic": (2, BOTH_SCORES, 55, 95),
    "liblinear": (4, r"objective ([\d.]+); skipped: liblinear is not installed", 100, 10_000),
    "predicting": (5, *ANY_TIME),
    "estimator": (1, BOTH_SCORES, 70, 90),
    "scale": (5, BOTH_SCORES, 90, 100),
    "in_parts": (2, r"log loss ([\d.]+)", 0.3, 0.69),
    "growth": (2, *ANY_TIME),
    "two_workers": (2, *ANY_TIME),
    "sorted_parts": (1, r"accuracy ([\d.]+)%, \1%", 50, 95),
    "breadth": (2, *ANY_TIME),
    "accuracy": (1, r"([\d.]+) in \d+ s", 70, 95),
    "encoders": (1, r"s \| ([\d.]+) \|", 70, 95),
    "cascade": (1, BOTH_SCORES, 70, 95),
    "finetuning": (1, r"([\d.]+); skipped: PEER_PYTHON is not set", 70, 95),
    "embedding": (2, r"([\d.]+); skipped: PEER_PYTHON is not set", 10, 100),  # random weights
    "columns": (1, r"(0\.\d+) in", 0.8, 1),
    "column_checks": (4, r"(0\.\d{4})", 0.35, 0.9),
    "wide_rows": (9, *ANY_TIME),
    "ordered": (3, r"(0\.\d+) in", 0.2, 1),
    "ridge": (1, r"(\S+) above", -1e-4, 1e-3),
    "votes": (2, r"s \| (0\.\d+)", 0.6, 1),
    "llm_labels": (1, r"(0\.\d+)", 0.6, 0.95),
    "shares": (1, r"installed \| ([\d.]+)", 0, 10),
    "labels": (6, r"(?:one fit|whole job) \| ([\d.]+)", 55, 95),
    "production": (7, r"(?:precision|recall) (0\.\d+)", 0.4, 1),
    "exporting": (4, r"within (\S+)", 0, 1e-4),
    "validity": (8, r"(?:CV|Sweep|same \|) ([\d.]+)%", 38, 62),
    "fresh_rows": (8, r"(\d+)%; (\d+)%", 0, 0),  # no drift
    "learning_curves": (2, r"± [\d.]+ \| ([\d.]+)", 55, 90),
}


def write_tar(path, files):
    with tarfile.open(path, "w:gz", format=tarfile.USTAR_FORMAT) as tar:
        for name, text in files.items():
            member, content = tarfile.TarInfo(name), text.encode()
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


@pytest.fixture(scope="module")
def tiny_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    table = pd.DataFrame(
        {"text": [" ".join(t.split()) for t in tickets()[0]], "label": tickets()[1]}
    )
    table = table.assign(is_money=table.label.isin(["billing", "sales", "returns"]))
    for name in *corpora.FILES, *labels.SETS, "sms_spam", "injuries", "switchboard":
        (folder / name).mkdir()
    posts, reviews, tweets = {}, {}, []
    for part, rows in ("train", table[TRAIN]), ("test", table[TEST]):
        pairs = rows[["text", "label"]].to_numpy().tolist()
        for name, column in corpora.FILES.items():
            write_csv(folder / name / f"{part}.csv", [("text", column), *pairs])
        write_csv(folder / "job_titles" / f"{part}.csv", [("vacancyTitle", "conceptUri"), *pairs])
        tagged = rows.assign(label=rows.label + " " + rows.is_money.astype(str))
        tagged[["text", "label"]].to_csv(folder / "yso" / f"{part}.csv.gz", index=False)
        (folder / "cooking" / f"cooking.{part.replace('test', 'valid')}").write_text(
            "".join(
                f"__label__{r.label} __label__{r.is_money} {r.text}\n" for r in rows.itertuples()
            ),
            "utf-8",
        )
        tweets.append(io.StringIO())
        for row, text, label, is_money in rows.itertuples():
            posts[f"20news-bydate-{part}/{label}/{row}"] = f"From: me\n\n{text}"
            rated = f"pos/{row}_9" if is_money else f"neg/{row}_2"
            reviews[f"aclImdb/{part}/{rated}.txt"] = text
            csv.writer(tweets[-1]).writerow([4 * is_money, row, "date", "query", "user", text])
    write_tar(folder / "20news-bydate.tar.gz", posts)
    write_tar(folder / "aclImdb_v1.tar.gz", reviews)
    with zipfile.ZipFile(folder / "trainingandtestdata.zip", "w") as archive:
        archive.writestr("training.1600000.processed.noemoticon.csv", tweets[0].getvalue())
        archive.writestr("testdata.manual.2009.06.14.csv", tweets[1].getvalue())
    (folder / "sms_spam" / "SMSSpamCollection").write_text(
        "".join(f"{'spam' if r.is_money else 'ham'}\t{r.text}\n" for r in table.itertuples()),
        "utf-8",
    )
    dates = pd.date_range("2020-01-01", periods=len(table))
    table = table.assign(conversation=table.index // 2, mine=table.index // 2, date=dates)
    table = table.assign(state=table.index % 3, stars=1 + 3 * table.is_money + table.index % 2)
    for made, label in (tables.MOVIES, table.is_money), (tables.RATED[0], table.stars):
        columns = dict.fromkeys(made.text, table.text) | dict.fromkeys(made.features, table.state)
        (folder / made.name).mkdir()
        for part, rows in ("train", TRAIN), ("test", TEST):
            pd.DataFrame(columns | {made.label: label})[rows].to_csv(
                folder / made.name / f"{part}.csv"
            )
    voted = table.assign(
        label=table.is_money, votes=[str([str(one)] * 3) for one in table.is_money]
    )
    for name, whole in ("md_agreement", voted), ("phrasebank", table.assign(llm_label=table.label)):
        (folder / name).mkdir()
        for part, rows in ("train", TRAIN), ("test", TEST):
            whole[rows].to_csv(folder / name / f"{part}.csv.gz")
    for name in "injuries", "switchboard":
        table.to_csv(folder / name / "train.csv.gz", index=False)
    for name in studies.study_names():  # test_real_data.py runs the whole of each
        study = yaml.safe_load((studies._FOLDER / f"{name}.yaml").read_bytes())
        del study["experiments"][1:]
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder


@pytest.fixture
def tiny(tiny_data, _empty_database, command, monkeypatch):
    """Makes the suites small. Their commands run in this process, and log there by `command`."""
    pytest.importorskip("onnxruntime", reason="needs the embed extra")
    import mlflow

    class InProcess(harness.Workspace):
        def __init__(self, folder):
            self.folder = folder
            (folder / "mlruns").mkdir()
            shutil.copy(_empty_database, folder / "mlruns")

        def compile_kernels(self, *settings):
            pass

        def python(self, _, module, *arguments, cache=False):
            if "model=auto" in arguments:
                second = "kernel_embedding" if "model.embeddings=true" in arguments else "svm_words"
                arguments += (f"model.candidates=[cnb_words,{second}]",)
            began = time.perf_counter()
            with chdir(self.folder), patch.dict(os.environ), redirect_stdout(io.StringIO()):
                if module == "textclf":
                    try:
                        code = run(list(arguments))
                    except SystemExit as stop:  # as --help ends
                        code = stop.code or 0
                    assert code in (0, harness._DRIFTED), arguments
                else:
                    with patch.object(sys, "argv", [module, *arguments]):
                        runpy.run_module(module, run_name="__main__")
            memory = psutil.Process().memory_info().rss / 1e6
            return harness.Process(time.perf_counter() - began, memory)

    cases = {
        name: ([s.replace(f"={corpora.DATA}", f"={tiny_data}") for s in settings], *rest)
        for name, (settings, *rest) in encoders.CASES.items()
    }
    monkeypatch.setattr(encoders, "CASES", cases)
    for module in corpora, encoders, labels:
        monkeypatch.setattr(module, "DATA", tiny_data)
    monkeypatch.setenv("TEXTCLF_DATA", str(tiny_data))
    monkeypatch.setattr(harness, "TINY", True)
    monkeypatch.setattr(harness, "Workspace", InProcess)
    monkeypatch.setattr(studies, "_FOLDER", tiny_data)
    monkeypatch.setattr(accuracy, "ROOT", Path.cwd())
    Path("docs").mkdir()
    encoder = write_encoder(Path("encoder").resolve())
    for name in "_FOR_ENGLISH", "_MULTILINGUAL":
        monkeypatch.setattr(defaults, name, (encoder,))
    monkeypatch.setattr(defaults, "read_vocabulary", lambda model: set())
    monkeypatch.setattr(html, "to_svgs", lambda figure: [])  # most of a small run's time
    # These peers have no tiny size, so they are skipped even where they are installed.
    for peers in "PEER_PYTHON", "TABULAR_PYTHON":
        monkeypatch.delenv(peers, raising=False)
    for peer in "fasttext", "liblinear", "omikuji", "napkinxc", "quapy", "vowpalwabbit", "pyspark":
        monkeypatch.setitem(sys.modules, peer, None)
    # What the peer's job sets for its whole process.
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", None)
    caches = corpora.load, stages.features, fresh_rows._table
    for cached in caches:
        cached.cache_clear()
    with joblib.parallel_config("sequential"):
        yield
    for cached in caches:
        cached.cache_clear()


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_prints_its_table(suite, tiny, capsys, monkeypatch):
    if suite not in ("interfaces", "predicting", "wide_rows"):  # which load the MLflow model
        monkeypatch.setattr(Store, "log_model", lambda *arguments: None)
    main([suite])
    header, _, *rows = re.findall(r"^\|.*", capsys.readouterr().out, re.MULTILINE)
    n_rows, pattern, lowest, highest = EXPECTED[suite]
    table = "\n".join(rows)
    assert [row.count("|") for row in rows] == [header.count("|")] * n_rows, table
    assert not re.search(r"\b(nan|inf|None)\b", table), table
    figures = [float(n.replace(",", "")) for m in re.finditer(pattern, table) for n in m.groups()]
    assert figures and all(lowest <= figure <= highest for figure in figures), table
    if suite == "accuracy":
        assert Path("docs/accuracy.svg").read_text("utf-8").count("<svg") == 1 + n_rows


def test_the_settings_of_every_case_are_valid(tiny):
    """Most are not run above."""
    cases = [case[2] for case in jobs._JOBS]
    cases += [*options._OPTIONS, *options._AS_THE_PEER, *interfaces._MODELS]
    for settings in [*map(str.split, cases), *(case[0] for case in encoders.CASES.values())]:
        assert make_plan(Builder(), parse(settings, False, Composer().options), False, "").trials


def test_a_real_process_is_measured_and_its_failure_is_shown(monkeypatch):
    monkeypatch.setattr(harness.Workspace, "textclf", lambda *arguments: None)
    with harness.workspace() as space:
        assert space.python("-c", "import benchmarks").seconds > 0
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            space.python("-c", "1 / 0")

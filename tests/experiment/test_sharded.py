"""A corpus in parts gives what the same rows give in memory."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import outcome, request, runs, tagged_tickets, ticket_table, tickets, write_parts
from textclf.base.errors import DataError, IncompatibleError
from textclf.data import files, shards
from textclf.data.tables.reader import read_tables
from textclf.data.tables.table import ReadOptions, Wanted
from textclf.experiment import sharded_fitter
from textclf.optim.objective.parts import Parts
from textclf.sharded import loading


def fit(path, sharded=True, **settings):
    return outcome(dataset="file", **{"dataset.path": path, "dataset.sharded": sharded}, **settings)


TIGHT = {"optimizer.tol": 1e-6}


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "mnb", "vectorizer": "count"},
        {"model": "cnb", "vectorizer.ngram_max": 3, "vectorizer.min_df": 2},
        {"model": "bnb", "vectorizer.max_features": 300},
        {"model": "logreg", **TIGHT},
        {"model": "logreg", "model.class_weight": {"sales": 3}, **TIGHT},
        {"model": "svm", "vectorizer": "word_char", **TIGHT},
        {"model": "nbsvm", "vectorizer.ngram_max": 2, **TIGHT},
    ],
    ids=str,
)
def test_parts_sorted_by_class_give_the_model_of_the_whole(settings):
    folder, settings = write_parts(ticket_table()), {**settings, "cv.folds": 0}
    whole, parted = (fit(folder, sharded, **settings).predictor for sharded in (False, True))
    texts = [*tickets()[0][::7], "words that no ticket has"]
    assert parted.predict_proba(texts) == pytest.approx(whole.predict_proba(texts), abs=3e-3)


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv.gz"])
def test_each_format_and_multilabel_rows(ending):
    texts, labels = tagged_tickets()
    table = pd.DataFrame({"text": texts, "label": ["|".join(row) for row in labels]})
    settings = {"dataset.label_separator": "|", "cv.folds": 0, **TIGHT}
    table.to_csv("whole.csv", index=False)
    whole = fit("whole.csv", False, **settings).predictor
    parted = fit(f"{write_parts(table, ending)}/*.{ending}", **settings).predictor
    assert parted.predict_proba(texts) == pytest.approx(whole.predict_proba(texts), abs=3e-3)


def test_a_lone_file_is_cut_between_rows(monkeypatch):
    monkeypatch.setattr(shards, "_LEAST_BYTES", 1000)
    table = ticket_table()  # most texts have a line break
    Path("rows.csv").write_text("Tickets\n\n" + table.to_csv(index=False), "utf-8")
    table.to_json("rows.jsonl", orient="records", lines=True)
    table.to_parquet("rows.parquet", row_group_size=20)
    wanted, options = Wanted.of(("text",), ()), ReadOptions()
    for path in "rows.csv", "rows.jsonl", "rows.parquet":
        cut = shards.shards_of(path, wanted, options)
        tables = [one for shard in cut for one in read_tables(shard, wanted, options)]
        assert len(cut) >= 4
        assert [t for one in tables for t in one.columns[0].to_pylist()] == list(table.text)


def test_copies_of_held_out_rows_train_in_no_part():
    """The labels are random, so only a leak can score above chance."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in row) for row in random.integers(9999, size=(1500, 25))]
    table = pd.DataFrame({"text": texts, "label": random.choice(["a", "b"], len(texts))})
    Path("parts").mkdir()
    table.to_csv("parts/0.csv", index=False)
    table.assign(text=table.text + " thanks").to_csv("parts/1.csv", index=False)
    assert fit("parts").metrics["cv/accuracy"] == pytest.approx(0.5, abs=0.1)
    assert fit("parts", **{"cv.near_duplicates": "ignore"}).metrics["cv/accuracy"] > 0.85


def test_the_model_knows_every_row_that_it_was_trained_on(monkeypatch):
    monkeypatch.setattr(loading, "_MOST_SAMPLED", 100)
    folder = write_parts(ticket_table())
    tested = {"dataset.test_path": "parts/part-0.csv"}
    whole, parted = (fit(folder, sharded, **tested) for sharded in (False, True))
    assert parted.corpus.n_train < 150
    assert np.array_equal(parted.predictor.training_texts, whole.predictor.training_texts)
    assert "150 test rows (100.0%) have a text that is also in training." in parted.corpus.notes


def test_only_the_rarest_terms_are_dropped(monkeypatch):
    monkeypatch.setattr(sharded_fitter, "MOST_TERMS", 500)
    folder = write_parts(ticket_table(), n_parts=8)
    whole, bounded = (fit(folder, sharded, **{"cv.folds": 0}) for sharded in (False, True))
    assert 300 < bounded.metrics["n_features"] <= 500 < whole.metrics["n_features"] / 2
    given = [fitted.predictor.predict_table(tickets()[0]).prediction for fitted in (whole, bounded)]
    assert np.mean(given[0] == given[1]) > 0.9


def test_a_corpus_too_large_for_memory_stays_in_parts_and_says_so(command, monkeypatch):
    monkeypatch.setattr(files, "_HARMLESS_BYTES", 0)
    monkeypatch.setattr(files, "memory_bytes", lambda: 100_000)
    data = "dataset=file", f"dataset.path={write_parts(ticket_table())}"
    said = command("train", *data, "output=model")[1]
    assert "stays in parts (4), since it would not fit in memory" in said
    assert "600 training rows" in said
    assert {"cv/accuracy", "train/loss", "val/loss"} <= set(runs()[-1].data.metrics)
    assert "confidence" in command("predict", "model", "parts/part-0.csv")[1]
    assert "model.C" in command("sweep", *data, "model.C=1,10")[1]
    assert "100 training rows" in command("train", *data, "model=knn", "dataset.limit=100")[1]


@pytest.mark.parametrize(
    "setting",
    ["model=knn", "model=auto", "selector=chi2", "optimizer=sgd", "dataset.group=label"],
)
def test_what_needs_the_whole_corpus_is_refused_before_any_work(setting):
    key, value = setting.split("=")
    settings = {"dataset.path": "never-read.csv", "dataset.sharded": True, key: value}
    with pytest.raises(IncompatibleError, match=f"{setting} needs.*dataset.limit"):
        request(dataset="file", **settings)


def test_an_empty_part_is_skipped_and_a_faulty_one_is_named():
    folder = write_parts(ticket_table())
    Path(folder, "part-8.csv").write_text("text,label\n", "utf-8")
    assert fit(folder).metrics["n_rows_given"] == 600
    Path(folder, "part-9.csv").write_text("body,label\nhello,sales\n", "utf-8")
    with pytest.raises(DataError, match=r"part-9\.csv"):
        fit(folder)


@pytest.mark.slow
def test_workers_with_too_little_memory_spill_and_a_killed_one_changes_nothing(monkeypatch):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    import dask.config
    import psutil

    folder = str(Path(write_parts(pd.concat([ticket_table()] * 5), n_parts=8)).resolve())
    settings = {"cv.near_duplicates": "ignore", "optimizer.tol": 0.01}
    expected = fit(folder, **settings)
    # Python and its libraries take far more than this corpus, so only the data counts.
    limits = {"target": 0.5, "spill": False, "pause": False, "terminate": False}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set({f"distributed.worker.memory.{k}": v for k, v in limits.items()}),
        distributed.LocalCluster(n_workers=2, memory_limit="200kB", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as operator,
    ):
        summed, spilled = Parts.sum, []

        def killing(parts, *arguments):
            if len(spilled) == 4:
                psutil.Process(min(operator.run(os.getpid).values())).kill()
                spilled.append(0)
            elif len(spilled) < 4:
                on_disk = operator.run(lambda dask_worker: len(dask_worker.data.slow))
                spilled.append(min(on_disk.values()))
            return summed(parts, *arguments)

        monkeypatch.setattr(Parts, "sum", killing)
        address = {"executor": "dask", "executor.address": cluster.scheduler_address}
        result = fit(folder, **settings, **address)
    assert len(spilled) == 5 and spilled[3] > 0
    assert result.metrics["cv/log_loss"] == expected.metrics["cv/log_loss"]
    probabilities = [each.predictor.predict_proba(tickets()[0]) for each in (result, expected)]
    assert np.array_equal(*probabilities)

"""A corpus that stays in parts, beside Vowpal Wabbit and Spark. The large ones are generated."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import textclf
from benchmarks import corpora
from benchmarks.harness import Process, Row, cases_of, missing, sized, workspace
from benchmarks.scale import generate_tweets
from benchmarks.tables import fit

_IN_PARTS = "dataset=file", "dataset.sharded=true", "vectorizer.ngram_max=2"
_TUNED = "model.C=3", "optimizer.tol=0.1"  # the quickest that is as good as the peers
_FLIPPED = 0.1  # of the labels, or the generated rows could all be learnt by heart
PEERS = {"vowpalwabbit": ("Vowpal Wabbit", 3), "pyspark": ("Spark ML", 1)}  # with their runs


def write_tweets(folder: Path, n_parts: int, seed: int = 0) -> None:
    folder.mkdir(exist_ok=True)
    for place in range(seed, seed + n_parts):
        texts, labels = generate_tweets(sized(250_000, 300), seed=place)
        is_flipped = np.random.default_rng(place).random(len(texts)) < _FLIPPED
        is_first = (np.array(labels) == min(labels)) ^ is_flipped
        table = pd.DataFrame({"text": texts, "label": np.where(is_first, "a", "b")})
        table.to_csv(folder / f"part-{place}.csv", index=False)


def _memory(run: Process) -> str:
    return f"{run.peak_mb / 1000:.1f} GB"


def _log_loss(chance_of_b: np.ndarray, labels: pd.Series) -> float:
    return float(-np.log(np.where(labels == "b", chance_of_b, 1 - chance_of_b)).mean())


def against_peers() -> Iterator[Row]:
    """One logistic fit from raw text to a saved model. Other rows chose each tool's settings."""
    with workspace() as space:
        write_tweets(space.folder / "rows", sized(8, 2))
        write_tweets(space.folder / "held", 1, seed=1000)
        held = pd.read_csv(space.folder / "held" / "part-1000.csv")
        one_fit = "train", *_IN_PARTS, "dataset.path=rows", "cv.folds=0", "output=model", *_TUNED
        space.textclf(*one_fit)  # which also compiles the kernels
        chances = textclf.load(space.folder / "model").predict_proba(held.text)[:, 1]
        loss = _log_loss(chances, held.label)
        for module, (name, repeats) in PEERS.items():
            if why := missing(module):
                seconds = space.textclf(*one_fit).seconds
                yield Row(name, seconds, quality=f"log loss {loss:.3f}; {why}")
                continue
            peer_job = "-m", "benchmarks.sharded_peers", module
            turns = [(space.textclf(*one_fit), space.python(*peer_job)) for _ in range(repeats)]
            ours, peer = (Process.median_of(list(runs)) for runs in zip(*turns, strict=True))
            space.python(*peer_job, "held/part-1000.csv")
            peer_loss = _log_loss(np.load(space.folder / "peer.npy"), held.label)
            quality = f"log loss {loss:.3f}, {peer_loss:.3f}; {_memory(ours)}, {_memory(peer)}"
            yield Row(name, ours.seconds, peer.seconds, quality=quality)


def growth() -> Iterator[Row]:
    """The whole job: a held-out fit, calibration, the final fit and logging."""
    with workspace() as space:
        write_tweets(space.folder / "rows", sized(8, 2))
        job = "train", *_IN_PARTS, "dataset.path=rows", "output=model"
        space.compile_kernels(*_IN_PARTS, "dataset.path=rows/part-0.csv")
        small = space.textclf(*job)
        yield Row("Two million rows, the whole job", small.seconds, quality=_memory(small))
        write_tweets(space.folder / "rows", sized(72, 2), seed=sized(8, 2))
        large = space.textclf(*job)
        quality = f"{_memory(large)}; {large.seconds / small.seconds:.1f}x the time"
        yield Row("Twenty million rows", large.seconds, quality=quality)


def two_workers() -> Iterator[Row]:
    """One fit on two million rows, and their predictions. The peer is one worker."""
    with workspace() as space:
        write_tweets(space.folder / "rows", sized(8, 2))
        fitting = *_IN_PARTS, "cv.folds=0", "output=model"
        space.compile_kernels(*fitting, "dataset.path=rows/part-0.csv")
        for executor in cases_of(["local", "dask"]):
            train = "train", *fitting, "dataset.path=rows", f"executor={executor}"
            two, one = (space.textclf(*train, f"executor.workers={n}") for n in "21")
            yield Row(f"Training, {executor}", two.seconds, one.seconds, quality=_memory(two))
            predict = "predict", "model", "rows", "--executor", executor, "--workers"
            two, one = (space.textclf(*predict, n, "-o", f"{executor}{n}/") for n in "21")
            yield Row(f"Predicting, {executor}", two.seconds, one.seconds, quality=_memory(two))


def sorted_parts() -> Iterator[Row]:
    """Real data in eight parts that are sorted by class. The peer is the whole in memory."""
    with workspace() as space:
        for name in cases_of(["imdb", "newsgroups", "injuries"]):
            train, test = _split(name)
            (folder := space.folder / name).mkdir()
            train = train.sort_values("label", kind="stable")
            for place, rows in enumerate(np.array_split(np.arange(len(train)), 8)):
                train.iloc[rows].to_parquet(folder / f"part-{place}.parquet", index=False)
            test.to_parquet(tested := space.folder / "rows.parquet", index=False)
            data = {"dataset": "file", "dataset.path": folder, "dataset.test_path": tested}
            parted, whole = (
                fit(**data, **{"dataset.sharded": sharded, "cv.folds": 0}).metrics
                for sharded in (True, False)
            )
            quality = f"accuracy {parted['test/accuracy']:.2%}, {whole['test/accuracy']:.2%}"
            seconds = parted["time/total"], whole["time/total"]
            yield Row(name, *seconds, quality=quality)


def _split(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    if name == "injuries":
        train, test = (
            pd.read_csv(corpora.DATA / name / f"{part}.csv.gz") for part in ("train", "test")
        )
        return train[["text", "label"]], test[["text", "label"]]
    data = corpora.load(name)
    return (
        pd.DataFrame({"text": data.texts, "label": data.labels}),
        pd.DataFrame({"text": data.test_texts, "label": data.test_labels}),
    )

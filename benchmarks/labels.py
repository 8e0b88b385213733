"""model=tree and model=auto on many labels, beside Omikuji and napkinXC on the same features."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

import textclf
from benchmarks.corpora import DATA, write_csv
from benchmarks.harness import cases_of, missing, sized, workspace
from textclf.api.settings import plan_for
from textclf.base.machine import core_count
from textclf.data.corpus import Corpus
from textclf.features.terms import TermCounter
from textclf.features.vectorizers import Encoded

HEADER = (
    "| Set | Tool | P@1 | P@5, or top 5 | Time | Peak memory | Model | Texts a second |\n"
    "|---|---|---:|---:|---:|---:|---:|---:|"
)
SETS = {
    "cooking": ("cooking/cooking.train", "cooking/cooking.valid", {}),
    "job_titles": (
        "job_titles/train.csv",
        "job_titles/test.csv",
        {"dataset.text": "vacancyTitle", "dataset.label": "conceptUri"},
    ),
    "yso": ("yso/train.csv.gz", "yso/test.csv.gz", {"dataset.label_separator": "space"}),
}


def many_labels() -> Iterator[str]:
    yield from peers()
    yield from ours()


def peers() -> Iterator[str]:
    """Time is the fit's. They are handed our features, and timed without making them."""
    with workspace() as space:
        for name in cases_of(SETS):
            corpus = _write_features(name, space.folder)
            for peer in "Omikuji", "napkinXC":
                if reason := missing(peer.lower()):
                    yield f"| {name} | {peer} | | | {reason} | | | |"
                    continue
                run = space.python("-m", "benchmarks.label_peers", peer, ".", str(core_count()))
                fit, predict = json.loads((space.folder / "seconds.json").read_text())
                best, model = np.load(space.folder / "best.npy"), space.folder / "model"
                yield _row(name, peer, corpus, best, fit, run.peak_mb, model, predict)
                shutil.rmtree(model)


def ours() -> Iterator[str]:
    """Time is the fit's, or for a whole job the command's. Prediction starts from the texts."""
    cases = [(name, "one fit", "model=tree", "cv.folds=0") for name in SETS]
    cases += [(name, "whole job", "model=auto") for name in ("cooking", "job_titles")]
    cases += [("yso", "whole job", "model=tree")]
    with workspace() as space:
        space.compile_kernels(*_overrides("job_titles"), "model=tree")
        for name, kind, *settings in sized(cases, cases[1:4:2]):
            run = space.textclf("train", *_overrides(name), *settings, "output=ours")
            seconds = space.latest("time/refit")[0] if kind == "one fit" else run.seconds
            corpus, model = _trial(name).dataset.load(), textclf.load(space.folder / "ours")
            texts = corpus.texts.tolist(corpus.test_rows)
            model.predict(texts[:10], top_k=5)
            began = time.perf_counter()
            names = model.predict(texts, top_k=5)
            predict = time.perf_counter() - began
            numbers = {label: k for k, label in enumerate(corpus.labels)}
            best = np.array([[numbers[label] for label in row] for row in names])
            tool = f"`{settings[0]}`, {kind}"
            yield _row(
                name, tool, corpus, best, seconds, run.peak_mb, space.folder / "ours", predict
            )
        tenth = space.textclf("train", *_overrides("yso"), "model=tree", "dataset.limit=62020")
        costs = f"{tenth.seconds:.0f} s | {tenth.peak_mb:,.0f} MB"
        yield f"| A tenth of yso | `model=tree`, whole job | | | {costs} | | |"
    yield from generated()


def generated() -> Iterator[str]:
    """3,000 classes of five rows. Each class has four words of its own among 8,000."""
    random = np.random.default_rng(0)
    rows = sized(15_000, 100)
    of_class, classes = random.integers(8000, size=(rows // 5, 4)), np.arange(rows) % (rows // 5)
    words = np.c_[of_class[classes][:, :2], of_class[classes, random.integers(2, 4, rows)]]
    words = np.c_[words, random.integers(8000, size=(rows, 3))]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    for model in cases_of(["tree", "logreg"]):
        with workspace() as space:
            write_csv(space.folder / "rows.csv", texts, [f"c{k}" for k in classes])
            write_csv(space.folder / "new.csv", texts * 10, [""] * 10 * rows)
            before = _megabytes(space.folder / "mlruns")
            settings = "dataset=file", "dataset.path=rows.csv", f"model={model}", "output=ours"
            run = space.textclf("train", *settings)
            logged = _megabytes(space.folder / "mlruns") - before
            used = space.textclf("predict", "ours", "new.csv", "-o", "out.csv", "--top-k", "5")
            yield (
                f"| 3,000 classes, generated | `model={model}`, whole job | | "
                f"| {run.seconds:.0f} s | {run.peak_mb:,.0f} MB | {logged:,.0f} MB logged "
                f"| {10 * rows / used.seconds:,.0f}, in {used.peak_mb:,.0f} MB |"
            )


def _settings(name: str) -> dict[str, str]:
    train, test, others = SETS[name]
    paths = {"dataset.path": str(DATA / train), "dataset.test_path": str(DATA / test)}
    return {"dataset": "file", **paths, **others}


def _overrides(name: str) -> list[str]:
    return [f"{key}={value}" for key, value in _settings(name).items()]


def _trial(name: str):
    return plan_for(_settings(name) | {"model": "tree"}).trials[0]


def _write_features(name: str, folder: Path) -> Corpus:
    trial = _trial(name)
    corpus, vectorizer = trial.dataset.load(), trial.learner.vectorizer
    encoded = Encoded(*TermCounter(corpus.texts).count(vectorizer.encoding))
    weighting = vectorizer.fit(encoded, np.arange(corpus.n_train))
    features = sparse.csr_matrix(weighting(encoded.matrix).to_scipy()).sorted_indices()
    train, labels = features[: corpus.n_train], corpus.class_targets
    flags = sparse.csr_matrix((np.ones(len(labels.codes), "f4"), labels.codes, labels.offsets))
    for part, matrix in {
        "train": train,
        "test": features[corpus.n_train :],
        "labels": flags,
    }.items():
        sparse.save_npz(folder / f"{part}.npz", matrix, compressed=False)
    cells = [
        f"{k}:{v:.5f}" for k, v in zip(train.indices.tolist(), train.data.tolist(), strict=True)
    ]
    with (folder / "train.txt").open("w") as file:
        print(*train.shape, corpus.n_classes, file=file)
        for row in range(corpus.n_train):
            entries = cells[train.indptr[row] : train.indptr[row + 1]]
            print(",".join(map(str, labels.of_row(row))), *entries, file=file)
    return corpus


def _row(
    name: str,
    tool: str,
    corpus: Corpus,
    best: np.ndarray,
    seconds: float,
    peak_mb: float,
    model: Path,
    predict_seconds: float,
) -> str:
    hits = 100 * corpus.targets.take(corpus.test_rows).has(best)
    at_5 = hits.mean() if corpus.task.is_multilabel else hits.max(axis=1).mean()
    return (
        f"| {name} | {tool} | {hits[:, 0].mean():.1f} | {at_5:.1f} | {seconds:.3g} s "
        f"| {peak_mb:,.0f} MB | {_megabytes(model):,.0f} MB | {len(best) / predict_seconds:,.0f} |"
    )


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6

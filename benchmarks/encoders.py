"""model=auto with embeddings: its accuracy, and its time beside fine-tuning and SetFit.

transformers needs an older `tokenizers` than textclf, so PEER_PYTHON names another environment.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import corpora
from benchmarks.corpora import DATA
from benchmarks.harness import ROOT, Row, Workspace, cases_of, in_turn, sized, workspace
from textclf.api.settings import plan_for
from textclf.base.strings import Strings
from textclf.driver.main import fit_unlogged

HEADER = "| Set | Budget | Took | Score |\n|---|---:|---:|---:|"
_GOEMOTIONS = [
    "dataset=file",
    f"dataset.path={DATA / 'goemotions' / 'train.tsv'}",
    f"dataset.test_path={DATA / 'goemotions' / 'test.tsv'}",
    *["dataset.text=0", "dataset.label=1", "dataset.header=false", "dataset.label_separator=comma"],
]
_BLENDED = ["logreg_chars", "kernel_embedding", "kernel_second", "mnb_bigrams", "mnb_chars"]


def _few(name: str, rows: int, unlabelled: bool = False) -> list[str]:
    settings = corpora.overrides(name)
    settings[1] = f"dataset.path={DATA / name / f'train_{rows}.csv'}"
    if unlabelled:
        settings.append(f"dataset.unlabelled_path={DATA / name / 'train.csv'}")
    return settings


# Each has its settings, its budget and its metric.
CASES = {
    "TREC": (corpora.overrides("trec"), 120, "test/accuracy"),
    "Banking77": (corpora.overrides("banking77"), 120, "test/accuracy"),
    "HWU64": (corpora.overrides("hwu64"), 120, "test/accuracy"),
    "Sentiment140, 10,000 rows, CV": (["dataset=sentiment140"], 120, "cv/accuracy"),
    "Waimai": (corpora.overrides("waimai"), 120, "test/accuracy"),
    "Banking77, 5 rows a class": (_few("banking77", 5), 120, "test/accuracy"),
    "Banking77, 10 rows a class": (_few("banking77", 10), 120, "test/accuracy"),
    "HWU64, 5 rows a class": (_few("hwu64", 5), 120, "test/accuracy"),
    "HWU64, 10 rows a class": (_few("hwu64", 10), 120, "test/accuracy"),
    "HWU64, 5 and unlabelled": (_few("hwu64", 5, True), 120, "test/accuracy"),
    "HWU64, 10 and unlabelled": (_few("hwu64", 10, True), 120, "test/accuracy"),
    "GoEmotions, macro-F1": (_GOEMOTIONS, 600, "test/f1_macro"),
    "IMDB": (["dataset=imdb"], 300, "test/accuracy"),
}


def accuracy(names: list[str] | None = None) -> Iterator[str]:
    with workspace() as space:
        for name in names or cases_of(CASES):
            _, budget, _ = CASES[name]
            score, seconds = _run(space, name)
            yield f"| {name} | {budget} s | {seconds:.0f} s | {score:.1f} |"


def cascade() -> Iterator[Row]:
    """Predicting the test rows. The peer is the blend of the same candidates with no cascade."""
    data = corpora.load("banking77")
    settings = {"dataset": (data.texts, data.labels), "model": "auto"}
    settings["model.candidates"] = sized(_BLENDED, _BLENDED[:2])
    models = [
        fit_unlogged(plan_for(settings | {"model.cascade": is_on})).predictor
        for is_on in (True, False)
    ]
    ours, whole = in_turn(*(partial(m.predict, data.test_texts) for m in models), repeats=1)
    scores = [np.mean(np.array(timed.result) == data.test_labels) for timed in (ours, whole)]
    yield Row(
        "Banking77", ours.seconds, whole.seconds, f"accuracy {scores[0]:.1%}, {scores[1]:.1%}"
    )


def against_training() -> Iterator[Row]:
    """Whole processes. Ours cross-validates, and the peers fit once."""
    races = [
        ("TREC", "fine_tune", "fine-tuning DistilBERT", "trec/train.csv"),
        ("HWU64, 5 rows a class", "setfit", "SetFit", "hwu64/train_5.csv"),
    ]
    with workspace() as space:
        for name, peer, title, file in cases_of(races):
            score, seconds = _run(space, name)
            if reason := _missing_peers():
                yield Row(f"{name}; {title}", seconds, quality=f"{score:.1f}; {reason}")
                continue
            began = time.perf_counter()
            theirs = 100 * _peer(peer, DATA / file, (DATA / file).with_name("test.csv"))
            elapsed = time.perf_counter() - began
            yield Row(f"{name}; {title}", seconds, elapsed, f"{score:.1f}, {theirs:.1f}")


def embedding() -> Iterator[Row]:
    """e5-small beside sentence-transformers. Quality is the same ridge's CV accuracy on each."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import cross_val_score

    def accuracy_on(vectors: np.ndarray, labels: list[str]) -> str:
        return f"{100 * cross_val_score(RidgeClassifier(0.1), vectors, labels).mean():.1f}"

    vectorizer = plan_for({"vectorizer": "embedding"}).trials[0].learner.vectorizer
    with workspace() as space:
        for name, count in ("banking77", 3000), ("imdb", 500):
            data = corpora.load(name)
            rows = np.random.default_rng(0).permutation(len(data.texts))[:count]
            texts, labels = ([column[row] for row in rows] for column in data[:2])
            case, encoder = f"{count:,} texts of {name}", vectorizer.encoder_for(texts)
            began = time.perf_counter()
            ours = encoder.count(Strings.pack(texts)).values
            seconds = time.perf_counter() - began
            ours = np.hsplit(ours, len(encoder.layers) or 1)[-1]  # the model's own vector
            if reason := _missing_peers():
                yield Row(case, seconds, quality=f"{accuracy_on(ours, labels)}; {reason}")
                continue
            corpora.write_csv(space.folder / "texts.csv", texts, labels)
            peer = _peer("embed", space.folder / "texts.csv", space.folder / "theirs.npy")
            theirs = np.load(space.folder / "theirs.npy")
            quality = f"{accuracy_on(ours, labels)}, {accuracy_on(theirs, labels)}"
            yield Row(case, seconds, peer, quality)


def _run(space: Workspace, name: str) -> tuple[float, float]:
    settings, budget, metric = CASES[name]
    auto = "model=auto", "model.embeddings=true", f"model.budget={budget}"
    run = space.textclf("train", *settings, *auto)
    return 100 * space.latest(metric)[0], run.seconds


def _missing_peers() -> str:
    return "" if os.environ.get("PEER_PYTHON") else "skipped: PEER_PYTHON is not set"


def _peer(*arguments: object) -> float:
    script = ROOT / "benchmarks" / "transformer_peers.py"
    command = [os.environ["PEER_PYTHON"], str(script), *map(str, arguments)]
    return float(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split()[-1])

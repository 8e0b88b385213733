"""Whole processes: read, five folds, the refit, the test set, and logging."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import corpora
from benchmarks.harness import Process, Row, Workspace, cases_of, sized, workspace

_CS = "0.01", "0.1", "1", "10", "100"
_FOLDS = "folds.npy"
# The case, the data, our settings, and the peer's features and model.
_JOBS = [
    ("Newsgroups, multinomial NB", "newsgroups", "model=mnb", "tfidf mnb"),
    ("IMDB, multinomial NB", "imdb", "model=mnb", "tfidf mnb"),
    ("Newsgroups, softmax, C=10", "newsgroups", "model.C=10", "tfidf sag:10"),
    ("IMDB, bigrams, C=10", "imdb", "model.C=10 vectorizer.ngram_max=2", "bigrams dual:10"),
    ("Banking77 from CSV, softmax, C=10", "banking77", "model.C=10", "tfidf lbfgs:10"),
    ("TREC from CSV, multinomial NB", "trec", "model=mnb", "tfidf mnb"),
]


def side_by_side(
    space: Workspace, data: str, settings: str, peer: str, repeats: int = 3
) -> tuple[Process, Process, str]:
    """The medians of our job and the peer's, which take turns on the same folds; and their scores.

    `peer` names its features, then a model for each trial.
    """
    trials, ours, theirs = len(peer.split()) - 1, [], []
    for _ in range(sized(repeats, 1)):
        ours.append(space.textclf("train", *corpora.overrides(data), *settings.split()))
        our_score = max(space.latest("cv/accuracy", trials))
        _save_folds(space, data)
        theirs.append(space.python("-m", "benchmarks.peer_job", data, _FOLDS, *peer.split()))
    quality = f"CV accuracy {our_score:.1%}, {max(space.latest('cv/accuracy', trials)):.1%}"
    return Process.median_of(ours), Process.median_of(theirs), quality


def _save_folds(space: Workspace, data: str) -> None:
    """Each row's fold in our latest run; 0 for a row that it dropped."""
    held = pd.read_parquet(space.newest_artifact("out_of_fold.parquet"), columns=["row", "fold"])
    first_row = 1 if data in ("newsgroups", "imdb") else 2  # a file's header is its row 1
    folds = np.zeros(held["row"].max() + 1 - first_row, np.int64)
    folds[held["row"] - first_row] = held["fold"]
    np.save(space.folder / _FOLDS, folds)


def single_runs() -> Iterator[Row]:
    with workspace() as space:
        for case, data, settings, peer in cases_of(_JOBS):
            space.compile_kernels(*settings.split())
            ours, theirs, quality = side_by_side(space, data, settings, peer)
            yield Row(case, ours.seconds, theirs.seconds, quality)


def sweeps() -> Iterator[Row]:
    strengths, further = sized(_CS, _CS[-2:]), sized(200, 1)
    by_c = f"-m tracking.resume=false model.C={','.join(strengths)}"
    by_solver = f"{by_c} optimizer=newton_cg,lbfgs,liblinear"
    cases = [
        ("Newsgroups, five values of C", by_c, ["sag"]),
        # The study's own grid, with its two folds.
        (
            "The same by three solvers",
            f"{by_solver} cv.folds=2",
            ["newton-cg", "lbfgs", "liblinear"],
        ),
    ]
    with workspace() as space:
        space.compile_kernels(*by_solver.split())
        for case, settings, solvers in cases_of(cases):
            peer = " ".join(["tfidf", *(f"{solver}:{c}" for solver in solvers for c in strengths)])
            ours, theirs, quality = side_by_side(space, "newsgroups", settings, peer)
            yield Row(case, ours.seconds, theirs.seconds, quality)
        few, many = (
            space.textclf("sweep", "tracking.resume=false", f"model.C=range(1,{trials + 1})")
            for trials in (sized(20, 1), sized(20, 1) + further)
        )
        each = 1000 * (many.seconds - few.seconds) / further
        memory = f"{few.peak_mb:.0f} MB for 20 trials, {many.peak_mb:.0f} MB for 220"
        yield Row("Each further trial on the sample", each, quality=memory, unit="ms")


def studies() -> Iterator[Row]:
    with workspace() as space:
        for study in cases_of(["naive-bayes", "gradient-descent"]):
            yield Row(f"`reproduce {study}`", space.textclf("reproduce", study).seconds)

"""Whole processes: read, five folds, the refit, the test set, and logging."""

from collections.abc import Iterator

from benchmarks import corpora
from benchmarks.harness import Row, Workspace, workspace

_CS = "0.01", "0.1", "1", "10", "100"


def compare(
    space: Workspace, case: str, goal: float | None, data: str, ours: str, peer: list[str]
) -> Row:
    trials = len(peer) - 1
    timed = space.fastest("-m", "textclf", "train", *corpora.overrides(data), *ours.split())
    own_score = max(space.latest("cv/accuracy", trials))
    other = space.fastest("-m", "benchmarks.peer_job", data, *peer, repeats=1)
    quality = f"CV accuracy {own_score:.2%}, {max(space.latest('cv/accuracy', trials)):.2%}"
    return Row(case, timed.seconds, other.seconds, goal, quality)


def single_runs() -> Iterator[Row]:
    with workspace() as space:
        yield compare(
            space,
            "Newsgroups, tf-idf, multinomial NB",
            2,
            "newsgroups",
            "model=mnb",
            ["tfidf", "mnb"],
        )
        yield compare(space, "IMDB, the same", 3, "imdb", "model=mnb", ["tfidf", "mnb"])
        yield compare(
            space,
            "Newsgroups, softmax, C=10",
            4,
            "newsgroups",
            "model.C=10",
            ["tfidf", "newton-cg:10"],
        )
        yield compare(
            space,
            "IMDB, bigrams, logistic, C=10",
            8,
            "imdb",
            "model.C=10 vectorizer.ngram_max=2",
            ["bigrams", "dual:10"],
        )
        yield compare(
            space,
            "Banking77 from CSV, softmax, C=10",
            None,
            "banking77",
            "model.C=10",
            ["tfidf", "newton-cg:10"],
        )
        yield compare(
            space, "TREC from CSV, multinomial NB", None, "trec", "model=mnb", ["tfidf", "mnb"]
        )


def sweeps() -> Iterator[Row]:
    grid = f"-m tracking.resume=false model.C={','.join(_CS)}"
    with workspace() as space:
        peer = ["tfidf", *(f"newton-cg:{c}" for c in _CS)]
        yield compare(space, "Newsgroups, five values of C", 7, "newsgroups", grid, peer)
        peer += [f"{solver}:{c}" for solver in ("lbfgs", "liblinear") for c in _CS]
        solvers = f"{grid} optimizer=newton_cg,lbfgs,liblinear"
        yield compare(space, "The same by three solvers", 5, "newsgroups", solvers, peer)
        few, many = (
            space.fastest(
                "-m",
                "textclf",
                "sweep",
                "tracking.resume=false",
                f"model.C=range(1,{n + 1})",
                repeats=2,
            )
            for n in (20, 220)
        )
        memory = f"{few.peak_mb:.0f} MB for 20 trials, {many.peak_mb:.0f} MB for 220"
        yield Row(
            "Each further trial on the sample (goal: 50 ms)",
            5 * (many.seconds - few.seconds),
            quality=memory,
            unit="ms",
        )


def commands() -> Iterator[Row]:
    with workspace() as space:
        for name in "trec", "tweets":
            data = corpora.load(name)
            corpora.write_csv(space.folder / "data.csv", data.texts, data.labels)
            space.textclf("train", *corpora.overrides("data.csv"), "output=model")
            for command in (
                "predict model data.csv -o out.csv",
                "evaluate model data.csv",
                "audit data.csv",
            ):
                seconds = space.fastest("-m", "textclf", *command.split()).seconds
                yield Row(f"`{command.split()[0]}`, {len(data.texts):,} rows", seconds)
        for command in "explain model sad", "compare", "train --help":
            yield Row(f"`{command}`", space.fastest("-m", "textclf", *command.split()).seconds)
        for study in "naive-bayes", "gradient-descent":
            yield Row(
                f"`reproduce {study}` (goal: 180 s)", space.textclf("reproduce", study).seconds
            )
